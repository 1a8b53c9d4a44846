package replay

import (
	"math"
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// backfillDepth is how many queued jobs one pass looks at, as in bf_max_job_test.
const backfillDepth = 500

// reservation keeps hosts for a queued job. Times are in seconds.
type reservation struct {
	hosts      *bitset.BitSet
	start, end float64
}

// schedule follows Slurm. Its main scheduler starts jobs in order until one cannot
// start. Backfill then reserves hosts for each job in turn, and starts those that
// delay no reservation.
func (r *run) schedule() error {
	for len(r.queue) > 0 {
		if started, err := r.offer(r.queue[0], r.free); err != nil {
			return err
		} else if !started {
			break
		}
		r.queue = r.queue[1:]
	}
	planner, plans := r.scheduler.(Planner)
	if !plans {
		return nil
	}
	window := r.queue[:min(len(r.queue), backfillDepth)]
	planner.BeginPass(window, r.now)
	var reserved []reservation
	for i, index := range window {
		// Reservations matter only to the jobs behind them, and only if those could start.
		if !slices.ContainsFunc(window[i:], func(j int) bool { return r.jobs[j].Nodes <= r.freeHosts }) {
			break
		}
		started, err := r.backfill(planner, index, &reserved)
		if err != nil {
			return err
		} else if started {
			window[i] = -1
		}
	}
	// Close the gaps toward the back, so that a long queue is not moved.
	keep := len(window)
	for _, index := range slices.Backward(window) {
		if index >= 0 {
			keep--
			window[keep] = index
		}
	}
	r.queue = r.queue[keep:]
	return nil
}

// backfill asks about a start now and then at the end of each reservation, each time
// with the hosts that no reservation needs before the job's limit.
func (r *run) backfill(planner Planner, index int, reserved *[]reservation) (started bool, err error) {
	job := &r.jobs[index]
	for from := r.now; !math.IsInf(from, 1); {
		offered, next := r.machine.Clone(), math.Inf(1)
		for _, other := range *reserved {
			if other.end > from && other.start <= from+job.limit() {
				offered.InPlaceDifference(other.hosts)
				next = min(next, other.end)
			}
		}
		if int(offered.Count()) >= job.Nodes {
			hosts, start := planner.Plan(idOf(index), job, offered, r.view(), from)
			if start = max(start, from); hosts != nil && start <= r.now {
				return r.offer(index, offered.Intersection(r.free))
			}
			overlaps := func(other reservation) bool {
				return other.end > start && other.start < start+job.limit() && other.hosts.IntersectionCardinality(hosts) > 0
			}
			if hosts != nil && start <= next && slices.ContainsFunc(*reserved, overlaps) {
				next = start
			} else if hosts != nil && start <= next {
				*reserved = append(*reserved, reservation{hosts, start, start + job.limit()})
				return false, nil
			}
		}
		from = next
	}
	return false, nil
}
