// Package replay runs a job log in virtual time. A scheduler picks the hosts and
// the flow model of package place says how fast each job then runs, so every
// figure that comes from here is modelled.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/place"
	"sfabric/topology"
)

// backfillDepth is how many queued jobs one pass looks at, as in bf_max_job_test.
const backfillDepth = 500

// Scheduler picks hosts for jobs that the replay's queue has chosen to start.
type Scheduler interface {
	// Allocate answers with job.Nodes of the free hosts, or with a time to wait.
	// It must not change free, which holds enough hosts. The job was submitted
	// waited seconds ago.
	Allocate(id uint32, job *Job, free *bitset.BitSet, waited float64) (Answer, error)
	Release(id uint32) error
}

// Answer starts a job on Hosts or, if there are none, holds it back. A held job is
// offered again whenever a job ends, and at the latest after Patience seconds.
type Answer struct {
	Hosts    []int
	Patience float64
}

// Outcome is what became of one job, in seconds from the start of the log.
type Outcome struct {
	Start, End float64
	Held       float64 // time for which the scheduler held it back
}

type active struct {
	index  int
	left   float64 // seconds of work
	hosts  []int
	talker *place.Talker
}

func (a *active) remaining() float64 { return a.left * a.talker.Stretch() }

type queued struct {
	index     int
	heldSince float64
	heldUntil float64 // 0 if it was never held
	askedAt   int     // run.ended when it was last held
}

type run struct {
	jobs      []Job
	scheduler Scheduler
	network   *place.Network
	free      *bitset.BitSet
	freeHosts int
	now       float64
	queue     []queued
	running   []active
	ended     int
	outcomes  []Outcome
	releases  []release
}

// Machine is the hosts that a replay uses: the tree's largest fabric.
func Machine(tree *topology.Tree) (largest topology.Group) {
	for _, root := range tree.Roots {
		if g := tree.Groups[root]; g.End-g.First > largest.End-largest.First {
			largest = g
		}
	}
	return largest
}

// Run replays jobs, which are in order of submission, on whole hosts: first come
// first served, with EASY backfill by node count. A job's id is its index plus 1.
// If progress is not nil, Run calls it as each job ends.
func Run(ctx context.Context, tree *topology.Tree, jobs []Job, scheduler Scheduler, progress func()) ([]Outcome, error) {
	machine := Machine(tree)
	r := run{
		jobs: jobs, scheduler: scheduler, network: place.NewNetwork(tree), outcomes: make([]Outcome, len(jobs)),
		free:      bitset.New(uint(len(tree.Hosts))).FlipRange(uint(machine.First), uint(machine.End)),
		freeHosts: machine.End - machine.First,
	}
	for arrived := 0; r.ended < len(jobs); {
		next := math.Inf(1)
		if arrived < len(jobs) {
			next = jobs[arrived].Submit
		}
		if err := cmp.Or(ctx.Err(), r.advance(next, progress)); err != nil {
			return nil, err
		}
		for ; arrived < len(jobs) && jobs[arrived].Submit <= r.now; arrived++ {
			r.queue = append(r.queue, queued{index: arrived})
		}
		if err := r.schedule(); err != nil {
			return nil, err
		}
	}
	return r.outcomes, nil
}

// advance moves to the next arrival, end of a job or end of a hold.
func (r *run) advance(next float64, progress func()) error {
	for _, q := range r.queue[:min(len(r.queue), backfillDepth)] {
		if q.heldUntil > r.now {
			next = min(next, q.heldUntil)
		}
	}
	step := next - r.now
	for i := range r.running {
		if remaining := r.running[i].remaining(); remaining < step {
			step, next = remaining, r.now+remaining
		}
	}
	if math.IsInf(step, 1) {
		job := r.queue[0].index
		return fmt.Errorf("job %d, of %d nodes, cannot start on an idle machine of %d", job+1, r.jobs[job].Nodes, r.freeHosts)
	}
	r.now = next
	for i := range r.running {
		r.running[i].left -= step / r.running[i].talker.Stretch()
	}
	var err error
	r.running = slices.DeleteFunc(r.running, func(a active) bool {
		if a.left > 1e-6 {
			return false
		}
		err = cmp.Or(err, r.finish(a))
		if progress != nil {
			progress()
		}
		return true
	})
	return err
}

func (r *run) finish(a active) error {
	r.network.Remove(a.talker)
	for _, h := range a.hosts {
		r.free.Set(uint(h))
	}
	r.freeHosts += len(a.hosts)
	r.outcomes[a.index].End = r.now
	r.ended++
	return r.scheduler.Release(uint32(a.index + 1))
}

// offer asks the scheduler to start a job and reports whether it did.
func (r *run) offer(q *queued) (bool, error) {
	if q.heldUntil == 0 {
		q.heldSince = r.now
	} else if q.askedAt == r.ended && r.now < q.heldUntil {
		return false, nil
	}
	job := &r.jobs[q.index]
	answer, err := r.scheduler.Allocate(uint32(q.index+1), job, r.free, r.now-job.Submit)
	if err != nil {
		return false, err
	}
	if len(answer.Hosts) == 0 && answer.Patience > 0 {
		q.heldUntil, q.askedAt = r.now+max(answer.Patience, 1e-3), r.ended
		return false, nil
	}
	for _, h := range answer.Hosts {
		if !r.free.Test(uint(h)) {
			return false, fmt.Errorf("job %d was given host %d, which is not free", q.index+1, h)
		}
		r.free.Clear(uint(h))
	}
	if len(answer.Hosts) != job.Nodes {
		return false, fmt.Errorf("job %d asked for %d nodes and was given %d", q.index+1, job.Nodes, len(answer.Hosts))
	}
	r.freeHosts -= job.Nodes
	r.outcomes[q.index] = Outcome{Start: r.now, Held: r.now - q.heldSince}
	r.running = append(r.running, active{q.index, job.Work, answer.Hosts, r.network.Add(job.Traffic, job.Share, answer.Hosts)})
	return true, nil
}
