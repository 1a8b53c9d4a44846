package engine

import (
	"iter"
	"maps"
	"slices"
	"time"

	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/site/config"
)

// ledger is the running jobs, in Slurm's terms. It outlives fabrics and placers.
type ledger struct {
	jobs  map[uint32]running
	slots slotCounts
}

type running struct {
	place.Job
	nodes  []uint32
	family *family // nil without slots=
}

func newLedger() ledger { return ledger{map[uint32]running{}, slotCounts{}} }

// inOrder makes a rebuilt placer the same every time.
func (l ledger) inOrder() iter.Seq2[uint32, running] {
	return func(yield func(uint32, running) bool) {
		for _, id := range slices.Sorted(maps.Keys(l.jobs)) {
			if !yield(id, l.jobs[id]) {
				return
			}
		}
	}
}

func (l ledger) add(id uint32, job running) {
	l.remove(id)
	if l.jobs[id] = job; job.family != nil {
		l.slots.add(*job.family, job.nodes, 1)
	}
}

func (l ledger) remove(id uint32) {
	if job := l.jobs[id]; job.family != nil {
		l.slots.add(*job.family, job.nodes, -1)
	}
	delete(l.jobs, id)
}

// Run notes that a job runs on these nodes, in place of any earlier ones. If it
// has just started, Run records the placement and returns the job's comment.
func (e *Engine) Run(job *Job, shares []Share, started bool) (comment string) {
	e.locked(func() {
		terms := e.terms(job)
		r := running{Job: terms.job, nodes: make([]uint32, len(shares))}
		for i, share := range shares {
			r.nodes[i] = share.Node
		}
		if terms.Slots > 0 {
			r.family = &family{job.User, job.Name}
		}
		// Deferred, so that the job is priced without itself, and is booked even if that fails.
		defer e.book(job.ID, r)
		if started && terms.Mode != config.Off {
			now := time.Now()
			for _, share := range shares {
				e.view.Charge(job.ID, int(share.Node), terms.Uses, share.CPU, share.Memory, now)
			}
			comment = e.record(job, terms, r.nodes)
		}
	})
	return comment
}

func (e *Engine) book(id uint32, job running) {
	e.ledger.add(id, job)
	e.called = true
	if e.fabric != nil && e.fabric.placer != nil {
		e.fabric.placer.Begin(id, job.Job, e.fabric.hosts(job.nodes))
	}
}

// End notes that a job has ended or is suspended.
func (e *Engine) End(id uint32) {
	e.locked(func() {
		e.ledger.remove(id)
		e.view.Release(id)
		e.called = true
		if e.fabric != nil && e.fabric.placer != nil {
			e.fabric.placer.End(id)
		}
	})
}
