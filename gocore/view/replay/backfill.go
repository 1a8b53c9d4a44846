package replay

import (
	"cmp"
	"math"
	"slices"
)

// release is hosts that come free in some seconds.
type release struct {
	in    float64
	hosts int
}

// schedule starts jobs in order. The first that does not fit gets a reservation,
// and later ones may start if they end before it or use hosts that it leaves over.
// A job that the scheduler holds back reserves nothing.
func (r *run) schedule() error {
	window := r.queue[:min(len(r.queue), backfillDepth)]
	reserved := release{in: math.Inf(1)}
	blocked, planned := -1, false
	for i := 0; i < len(window) && r.freeHosts > 0; i++ {
		job := &r.jobs[window[i].index]
		if job.Nodes > r.freeHosts {
			if blocked < 0 {
				blocked = job.Nodes
			}
			continue
		}
		if blocked >= 0 && !planned {
			reserved, planned = r.reserve(blocked), true
		}
		outlasts := job.Work > reserved.in
		if outlasts && job.Nodes > reserved.hosts {
			continue
		}
		started, err := r.offer(&window[i])
		if err != nil {
			return err
		}
		if started {
			window[i].index = -1
			if outlasts {
				reserved.hosts -= job.Nodes
			}
		}
	}
	// Close the gaps toward the back, so that a long queue is not moved.
	keep := len(window)
	for _, q := range slices.Backward(window) {
		if q.index >= 0 {
			keep--
			window[keep] = q
		}
	}
	r.queue = r.queue[keep:]
	return nil
}

// reserve returns when that many hosts will be free, and how many more with them.
func (r *run) reserve(hosts int) release {
	r.releases = r.releases[:0]
	for i := range r.running {
		a := &r.running[i]
		in := a.remaining()
		if r.outcomes[a.index].Start == r.now {
			in = a.left // its pace is not known before it has run
		}
		r.releases = append(r.releases, release{in, len(a.hosts)})
	}
	slices.SortFunc(r.releases, func(a, b release) int { return cmp.Compare(a.in, b.in) })
	reserved := release{hosts: r.freeHosts - hosts}
	for _, next := range r.releases {
		if reserved = (release{next.in, reserved.hosts + next.hosts}); reserved.hosts >= 0 {
			break
		}
	}
	return reserved
}
