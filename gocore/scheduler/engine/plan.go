package engine

import (
	"time"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/scheduler/policy"
)

// Query is a policy.Query whose hosts are still Slurm's nodes.
type Query struct {
	policy.Query
	// Handle stays the same from test to start, which an array task's ID does not.
	Handle uintptr
	Offers []Offer
}

// Plan is a policy.Decision for Slurm.
type Plan struct {
	Attempts []Attempt
	Wait     *policy.Wait
}

// Attempt is a policy.Attempt with its hosts as Slurm's nodes.
type Attempt struct {
	policy.Attempt
	Nodes []uint32
}

// lastDecision is the last answer to RunNow. If the job then starts, it goes into the record.
type lastDecision struct {
	handle uintptr
	policy.Decision
}

// Plan answers a question at Slurm's time. It returns false if cons_tres is to decide alone.
func (e *Engine) Plan(q *Query, now time.Time) (plan Plan, planned bool) {
	e.locked(func() {
		began := time.Now()
		if q.Question == policy.RunNow {
			e.last = lastDecision{q.Handle, policy.Decision{Cause: history.Fault}}
		}
		if e.breaker.open() {
			return
		}
		e.nodes.fill(&q.Query, q.Offers)
		d, err := decideWithin(time.Duration(e.state.Config().Budget), e.state, q.Query, now)
		if err != nil {
			e.fault(err)
			return
		}
		e.state.Note(&d)
		if q.Question == policy.RunNow {
			e.last.Decision = d
		}
		if plan.Wait = d.Wait; d.Wait != nil {
			e.wakeIn(d.Wait.Until.Sub(now))
		}
		for _, attempt := range d.Attempts {
			plan.Attempts = append(plan.Attempts, Attempt{Attempt: attempt})
			if attempt.Hosts != nil {
				plan.Attempts[len(plan.Attempts)-1].Nodes = e.nodes.nodes(attempt.Hosts)
			}
		}
		if planned = true; q.Question != policy.Ever {
			e.status.Decisions.Observe(time.Since(began))
			e.called = true
		}
	})
	return plan, planned
}

// Survey takes in Slurm's jobs, and the nodes that it gives to no job.
func (e *Engine) Survey(survey policy.Survey, down []uint32, now time.Time) {
	e.lockedWithinBudget(func() {
		survey.Down = e.nodes.hosts(down)
		e.state.Take(survey, now)
	})
}

// wakeIn notes that a job is held back, so that Slurm is woken for it.
func (e *Engine) wakeIn(wait time.Duration) {
	if at := time.Now().Add(wait); e.wakeAt.IsZero() || at.Before(e.wakeAt) {
		e.wakeAt = at
	}
}

// wakeIfHeld is called when something has changed that may let a held job start.
func (e *Engine) wakeIfHeld() {
	if !e.wakeAt.IsZero() {
		e.wakeAt = time.Now()
	}
}

// wake saves held jobs the wait for Slurm's next periodic pass.
func (e *Engine) wake() {
	due := false
	e.locked(func() {
		if due = !e.wakeAt.IsZero() && !time.Now().Before(e.wakeAt); due {
			e.wakeAt = time.Time{}
		}
	})
	if due {
		e.setup.WakeScheduler()
	}
}
