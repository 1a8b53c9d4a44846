package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/site/config"
)

// verdict is the outcome of choosing nodes for a job.
type verdict struct {
	handle uintptr
	// nodes is nil if cons_tres is to choose, and cause then says why.
	nodes *bitset.BitSet
	cause history.Cause
	// decision is nil unless the nodes were chosen on the fabric.
	decision *place.Decision
	// held is set if the job waits for its floor instead.
	held bool
}

// Plan returns false if cons_tres is to decide alone.
func (e *Engine) Plan(q *Query) (plan Plan, planned bool) {
	e.locked(func() {
		began := time.Now()
		if q.Question == RunNow {
			e.last = verdict{handle: q.Handle, cause: history.Fault}
		}
		terms := e.terms(&q.Job)
		switch {
		case terms.Mode == config.Off || e.breaker.open():
			return
		case terms.Mode == config.Shadow && q.Question == RunNow:
			e.last = e.choose(q, q.Offers, terms)
		case terms.Mode == config.Shadow:
			return
		case q.Question == Ever:
			plan, planned = e.planEver(q, terms), true
			return
		default:
			plan, planned = e.plan(q, terms), true
		}
		e.status.Decisions.Observe(time.Since(began))
		e.called = true
	})
	return plan, planned
}

// plan proposes the best free nodes, and behind them all that the job may have,
// so that it starts whenever stock Slurm would start it.
func (e *Engine) plan(q *Query, terms terms) Plan {
	// sbatch --test-only would take no answer for "never", so it is told to try all
	// nodes later. Backfill is not: it would reserve nodes that the job may not have.
	var unheld []Attempt
	if q.Question == When && !q.Backfill {
		unheld = e.anywhere(q, q.Offers, false)
	}
	open, why := e.unbarred(q, terms)
	anywhere := e.anywhere(q, open, why != "")
	wait, waits := e.floorWait(q, open, terms)
	if waits {
		open = wait.fast
	}
	v := e.choose(q, open, terms)
	v.held = waits && v.cause != history.Fault && (v.decision == nil || !place.Meets(v.decision.Chosen.Gbps, terms.floorGbps))
	if q.Question == RunNow {
		e.last = v
	}
	if v.held {
		return e.planWait(q, wait, v, anywhere)
	}
	if v.nodes != nil {
		return Plan{Attempts: slices.Insert(anywhere, 0, Attempt{Nodes: v.nodes, NoPreemption: true})}
	}
	if why != "" {
		retry := time.Now().Add(time.Minute)
		e.holdUntil(retry)
		anywhere = append(anywhere, later(unheld, retry, false)...)
	}
	return Plan{anywhere, why}
}

// unbarred drops the nodes that a threshold or slots= keeps from the job, and says why.
func (e *Engine) unbarred(q *Query, terms terms) (open []Offer, why string) {
	held, running := e.view.Held(), e.ledger.slots[family{q.User, q.Name}]
	if held == nil && terms.Slots == 0 {
		return q.Offers, ""
	}
	var anyHeld, anyFull bool
	open = slices.DeleteFunc(q.Offers, func(o Offer) bool {
		// A sleeping node has no heartbeat, and would never be woken.
		isHeld := held != nil && held.Test(uint(o.Node)) && (!o.Asleep || e.view.Alive(int(o.Node)))
		isFull := terms.Slots > 0 && running[o.Node] >= terms.Slots
		anyHeld, anyFull = anyHeld || isHeld, anyFull || isFull
		return isHeld || isFull
	})
	capSlots(open, terms, running)
	switch {
	case anyHeld:
		why = "waits for nodes; " + e.view.Why()
	case anyFull:
		why = fmt.Sprintf("waits for a node that runs fewer than %d jobs of this name", terms.Slots)
	}
	return open, why
}

// choose places a job on the fabric if it can, and else by load or packing alone.
func (e *Engine) choose(q *Query, offers []Offer, terms terms) verdict {
	v := verdict{handle: q.Handle, cause: history.NoFabric}
	if q.LeastLoaded {
		terms.Pack = cmp.Or(terms.Pack, config.Spread)
	}
	costs := e.view.Costs(terms.Uses, terms.Profile)
	picky := costs != nil || terms.Pack != "" && !q.LeastLoaded
	if e.fabric == nil && !picky {
		return v
	}
	if v.cause = history.OwnLayout; q.OwnLayout {
		return v
	}
	ways := shapes(q, offers, terms.Pack)
	if v.cause = history.NoFreeSet; ways == nil {
		return v
	}
	var err error
	if v.cause = history.UnknownNodes; e.fabric != nil && (!picky || ways[0].nodes > 1 || e.fabric.knowsAll(ways[0].offers)) {
		e.placer()
		v.decision, v.nodes, err = e.chooseIn(e.fabric, q, ways, terms, costs)
	}
	if err == nil && v.nodes == nil && picky && (ways[0].nodes == 1 || !e.split()) {
		terms.floorGbps = 0
		_, v.nodes, err = e.chooseIn(e.flatArena(), q, ways, terms, costs)
	}
	if err != nil {
		e.fault(err)
		v.cause = history.Fault
	}
	return v
}

func (e *Engine) chooseIn(a *arena, q *Query, ways []shape, terms terms, costs []float32) (*place.Decision, *bitset.BitSet, error) {
	var requests []place.Request
	costs = a.hostCosts(costs)
	for _, way := range ways {
		if r, ok := a.request(way); ok {
			r.Job, r.HostCost, r.FloorGbps = terms.job, costs, terms.floorGbps
			requests = append(requests, r)
		}
	}
	d, err := search{q.Name, a, requests}.within(time.Duration(e.inputs.config.Budget))
	if err != nil || d.Hosts == nil {
		return nil, nil, err
	}
	return &d, a.nodes(d.Hosts), nil
}

// planEver spares cons_tres a search of all nodes at each submission and after
// each failed start. Any set that would hold the job answers the question.
func (e *Engine) planEver(q *Query, terms terms) Plan {
	e.noteIfHopeless(q, terms)
	attempts := e.anywhere(q, q.Offers, false)
	if e.fabric == nil || e.split() || q.OwnLayout {
		return Plan{Attempts: attempts}
	}
	ways := shapes(q, q.Offers, "")
	if ways == nil {
		return Plan{Attempts: attempts}
	}
	way, nodes := ways[0], e.nodeSet(nil)
	for i, left := 0, way.nodes; left > 0; i++ {
		if way.admits(way.offers[i]) {
			nodes.Set(uint(way.offers[i].Node))
			left--
		}
	}
	return Plan{Attempts: slices.Insert(attempts, 0, Attempt{Nodes: nodes, NoPreemption: true})}
}

func (e *Engine) nodeSet(offers []Offer) *bitset.BitSet {
	nodes := bitset.New(uint(len(e.inputs.nodes.names)))
	for _, o := range offers {
		nodes.Set(uint(o.Node))
	}
	return nodes
}
