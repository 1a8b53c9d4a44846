package engine

import (
	"fmt"
	"time"

	"sfabric/gocore/scheduler/policy"
)

// The end-to-end tests change these to cause faults.
var (
	beforeDecision = func(*policy.Query) {}
	// Below this many hosts, handing a decision to another thread costs as much as the
	// decision does, so an overrun is noticed only when it ends.
	handOverHosts = 4096
)

// decideWithin is policy.Decide within a time. A decision that it gives up on keeps
// the state and the query to itself.
func decideWithin(budget time.Duration, state *policy.State, q policy.Query, now time.Time) (policy.Decision, error) {
	var d policy.Decision
	began, done := time.Now(), make(chan error, 1)
	decide := func() {
		done <- catch(func() {
			beforeDecision(&q)
			d = policy.Decide(state, &q, now)
		})
	}
	var expired <-chan time.Time
	if len(state.Fabric().Hosts) < handOverHosts {
		decide()
	} else {
		timer := time.NewTimer(budget)
		defer timer.Stop()
		expired = timer.C
		go decide()
	}
	select {
	case err := <-done:
		if err != nil || time.Since(began) <= budget {
			return d, err
		}
	case <-expired:
	}
	return policy.Decision{}, overrun(budget)
}

func overrun(budget time.Duration) error {
	return fmt.Errorf("a decision overran its budget of %v", budget)
}

// lockedWithinBudget is for work that changes the state, and so cannot be abandoned.
// An overrun counts as a fault when it ends.
func (e *Engine) lockedWithinBudget(f func()) {
	e.locked(func() {
		began, budget := time.Now(), time.Duration(e.state.Config().Budget)
		if f(); time.Since(began) > budget {
			e.fault(overrun(budget))
		}
	})
}
