package engine

import (
	"time"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/scheduler/policy"
	"sfabric/gocore/site/config"
)

// maxUnwritten bounds the starts and ends that wait for a slow or broken disk.
const maxUnwritten = 20_000

// Share is a running job's part of one node. cbridge/sfabric.h has the same layout.
type Share struct {
	Node        uint32
	CPU, Memory float32
}

func (e *Engine) hostsOf(shares []Share) []int {
	hosts := e.state.Fabric().NewSet()
	for _, share := range shares {
		hosts.Set(uint(e.nodes.hostOf[share.Node]))
	}
	return place.Members(hosts)
}

// Start records a job that has just started, and returns its comment. usesSlots is
// set if it has slots=, so that others of its family may be worth a try.
func (e *Engine) Start(job *policy.Job, handle uintptr, shares []Share, now time.Time) (comment string, usesSlots bool) {
	e.lockedWithinBudget(func() {
		hosts, terms, last := e.hostsOf(shares), e.state.Terms(job), e.last
		if e.last, e.called = (lastDecision{}), true; last.handle != handle {
			last.Decision = policy.Decision{Cause: history.NoFreeSet}
		}
		// Deferred, so that the job is priced without itself, and is booked even if that fails.
		defer e.state.Begin(job, hosts, now)
		if usesSlots = terms.Slots > 0; terms.Mode == config.Off {
			return
		}
		for _, share := range shares {
			e.state.Load.Charge(job.ID, int(e.nodes.hostOf[share.Node]), terms.Uses, share.CPU, share.Memory, time.Now())
		}
		record := e.state.Record(job, hosts, last.Decision, now)
		record.Share, record.Learned = terms.Job.Share, terms.Learned
		record.Eligible, record.LimitSeconds = job.Eligible, int(job.Limit.Seconds())
		for _, share := range shares {
			record.CPUShare += share.CPU / float32(len(shares))
		}
		e.keep(record)
		comment = record.Summary()
	})
	return comment, usesSlots
}

// keep counts a record and queues it for the history.
func (e *Engine) keep(r history.Record) {
	if e.status.Count(&r); !e.queue(&r) {
		e.status.LostRecords++
	}
}

// queue reports false if too many events wait already. Slurm starts and ends no job
// between Reset and the last Update, so the census that it takes is whole.
func (e *Engine) queue(event history.Event) bool {
	switch {
	case e.state.Config().History.Newest == 0:
		e.censusDue = true
		return true
	case len(e.events) >= maxUnwritten:
		e.censusDue = true
		return false
	case e.censusDue:
		e.events, e.censusDue = append(e.events, e.state.Census()), false
	}
	e.events = append(e.events, event)
	e.noteRecords()
	return true
}

// Update notes that a job that started earlier now holds these nodes.
func (e *Engine) Update(job *policy.Job, shares []Share, suspended bool, now time.Time) {
	e.lockedWithinBudget(func() {
		e.state.Update(job, e.hostsOf(shares), suspended, now)
		if e.called = true; suspended {
			e.state.Load.Release(job.ID)
		}
	})
}

// End notes that a job has ended, and reports whether that has freed a slot of its family.
func (e *Engine) End(id uint32, now time.Time) (freedSlot bool) {
	e.locked(func() {
		e.queue(history.End{Job: id, At: now})
		freedSlot, e.called = e.state.End(id, now), true
		e.state.Load.Release(id)
	})
	return freedSlot
}
