// Package policy decides where and when a job starts. The plugin, the replay,
// sfabric place and the dispatcher all call Decide. It does no I/O and reads no clock.
package policy

import (
	"time"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/site/config"
)

// Decision answers a Query.
type Decision struct {
	Terms Terms
	// Attempts lists the sets of hosts on which to try cons_tres. The first that starts
	// the job now is taken or, if none does, the earliest. With none, the job waits.
	Attempts []Attempt
	// Proposal is the set on which the job should start now. If it is nil, Cause says why.
	Proposal *place.Decision
	Cause    history.Cause
	// ByWeight is set if Slurm's Weight put the proposal before faster hosts.
	ByWeight bool
	// Wait is set if it is sfabric, and not a lack of nodes, that holds the job back.
	Wait *Wait

	// What State.Note keeps.
	pending *pending
	asStock *release
}

// Decide is the whole policy. It leaves the state as it is; give its result to Note.
func Decide(s *State, q *Query, now time.Time) Decision {
	c := choice{State: s, q: q, now: now, terms: s.Terms(&q.Job)}
	d := Decision{Terms: c.terms, Attempts: []Attempt{leftToStock}}
	if c.terms.Mode == config.Off || c.terms.Mode == config.Shadow && q.Question != RunNow {
		return d
	}
	if q.Question == Ever {
		d.Attempts = c.ever()
		return d
	}

	c.filter()       // the hosts that it may have
	c.priceClasses() // what each speed of host is worth to other jobs
	if c.terms.Mode == config.Shadow {
		d.Proposal, d.Cause = c.proposeAmong(c.free)
		return d
	}

	c.timePatience()                       // when Slurm alone would start it
	claim := c.claim()                     // the hosts that are worth waiting for, if any
	d.Proposal, d.Cause = c.propose(claim) // the cheapest set that is free now
	if claim == nil {
		d.Attempts, d.Wait = c.startAnywhere(d.Proposal)
	} else {
		d.Attempts, d.Wait = c.startOnClaim(claim, &d)
	}
	d.pending = c.remember(claim)
	if d.ByWeight = c.byWeight(d.Proposal); d.Proposal == nil && !c.plansForNow(d.Attempts) {
		d.asStock = c.asStock // a job that starts takes its real hosts instead
	}
	return d
}

// choice is what Decide has worked out so far. Each step fills in its own fields.
type choice struct {
	*State
	q     *Query
	now   time.Time
	terms Terms

	// From filter:
	open   *bitset.BitSet // the offered hosts that it may have, now or once their jobs end
	free   *bitset.BitSet // the part of open that it may have now
	barred *Wait          // why those are fewer than Slurm offered, or nil

	// From priceClasses:
	hostPrice func(place.ByClass) float64 // see place.Request
	idle      *bitset.BitSet              // the hosts of its reach that could take a job now
	rivals    queuedDemand                // what other jobs want of its reach
	full      bool                        // whether they want more than is idle

	// From timePatience:
	stockStart time.Time // zero if not known
	asStock    *release  // from planAsStock, if it was called
}
