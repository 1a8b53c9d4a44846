// Package replay runs a job log in virtual time. A scheduler picks the hosts and
// the flow model of package flow says how fast each job then runs, so every
// figure that comes from here is modelled.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/flow"
	"sfabric/topology"
)

// Scheduler picks hosts for jobs. Times are in seconds from the start of the log.
type Scheduler interface {
	// Allocate starts a job on job.Nodes of the free hosts, which it must not change,
	// or returns nil to hold it back.
	Allocate(id uint32, job *Job, free *bitset.BitSet, now float64) ([]int, error)
	Release(id uint32, now float64) error
}

// Planner is a Scheduler that answers backfill too. Under any other, jobs start in order.
type Planner interface {
	// BeginPass is given the queued jobs' indexes.
	BeginPass(queue []int, now float64)
	// Plan returns the offered hosts on which a job can start first, and when; or nil.
	// Backfill is asking about a start at from or later.
	Plan(id uint32, job *Job, offered *bitset.BitSet, v View, from float64) (hosts *bitset.BitSet, start float64)
	Waits() Waits
}

// Waits has the jobs that a scheduler holds back, and when each wait ends at the latest.
type Waits map[uint32]float64

// View is what a Planner may know of the hosts.
type View struct {
	Now  float64
	Free *bitset.BitSet
	// Until has, for each busy host, when its job reaches its time limit.
	Until []float64
}

// Outcome is what became of one job, in seconds from the start of the log.
type Outcome struct {
	Start, End float64
	Held       bool // whether the scheduler held it back
}

type active struct {
	index int
	left  float64 // seconds of work
	hosts []int
}

type run struct {
	jobs          []Job
	scheduler     Scheduler
	network       *flow.Network
	machine, free *bitset.BitSet
	freeHosts     int
	until         []float64
	now           float64
	queue         []int // of jobs
	running       []active
	ended         int
	outcomes      []Outcome
}

// idOf is a job's id, from its index.
func idOf(index int) uint32 { return uint32(index + 1) }

func (r *run) view() View { return View{r.now, r.free, r.until} }

// stretch is a running job's run time now over its run time on a perfect network.
func (r *run) stretch(a *active) float64 {
	return 1 + r.jobs[a.index].Share*(r.network.Slowdown(idOf(a.index))-1)
}

func hostsOf(tree *topology.Tree, g topology.Group) *bitset.BitSet {
	return bitset.New(uint(len(tree.Hosts))).FlipRange(uint(g.First), uint(g.End))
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

// Run replays jobs, which are in order of submission, on whole hosts and under Slurm's
// two schedulers. The model says how fast they run. If progress is not nil, Run calls
// it as each job ends.
func Run(ctx context.Context, model *flow.Model, jobs []Job, scheduler Scheduler, progress func()) ([]Outcome, error) {
	tree := model.Tree()
	machine := hostsOf(tree, Machine(tree))
	r := run{
		jobs: jobs, scheduler: scheduler, network: flow.NewNetwork(model), outcomes: make([]Outcome, len(jobs)),
		machine: machine, free: machine.Clone(), freeHosts: int(machine.Count()), until: make([]float64, len(tree.Hosts)),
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
			r.queue = append(r.queue, arrived)
		}
		if err := r.schedule(); err != nil {
			return nil, err
		}
	}
	return r.outcomes, nil
}

// advance moves to the next arrival, end of a job or end of a hold.
func (r *run) advance(next float64, progress func()) error {
	if planner, plans := r.scheduler.(Planner); plans {
		for id, until := range planner.Waits() {
			if r.outcomes[id-1].Held = true; until > r.now {
				next = min(next, until)
			}
		}
	}
	step := next - r.now
	for i := range r.running {
		if remaining := r.running[i].left * r.stretch(&r.running[i]); remaining < step {
			step, next = remaining, r.now+remaining
		}
	}
	if math.IsInf(step, 1) {
		job := r.queue[0]
		return fmt.Errorf("job %d, of %d nodes, cannot start on an idle machine of %d", job+1, r.jobs[job].Nodes, r.freeHosts)
	}
	r.now = next
	for i := range r.running {
		r.running[i].left -= step / r.stretch(&r.running[i])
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
	r.network.Remove(idOf(a.index))
	for _, h := range a.hosts {
		r.free.Set(uint(h))
	}
	r.freeHosts += len(a.hosts)
	r.outcomes[a.index].End = r.now
	r.ended++
	return r.scheduler.Release(idOf(a.index), r.now)
}

// offer asks the scheduler to start a job on some free hosts, and reports whether it did.
func (r *run) offer(index int, free *bitset.BitSet) (bool, error) {
	job := &r.jobs[index]
	if int(free.Count()) < job.Nodes {
		return false, nil
	}
	hosts, err := r.scheduler.Allocate(idOf(index), job, free, r.now)
	if err != nil || hosts == nil {
		return false, err
	}
	for _, h := range hosts {
		if !r.free.Test(uint(h)) {
			return false, fmt.Errorf("job %d was given host %d, which is not free", idOf(index), h)
		}
		r.free.Clear(uint(h))
		r.until[h] = r.now + job.limit()
	}
	if len(hosts) != job.Nodes {
		return false, fmt.Errorf("job %d asked for %d nodes and was given %d", idOf(index), job.Nodes, len(hosts))
	}
	hosts = slices.Sorted(slices.Values(hosts))
	r.freeHosts -= job.Nodes
	r.outcomes[index].Start = r.now
	r.running = append(r.running, active{index, job.Work, hosts})
	r.network.Add(idOf(index), flow.Job{Hosts: hosts, Traffic: job.Traffic, Share: job.Share})
	return true, nil
}
