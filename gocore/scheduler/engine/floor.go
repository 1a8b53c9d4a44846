package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/site/config"
)

// terms is a job's config.Terms on this fabric.
type terms struct {
	config.Terms
	job       place.Job
	floorGbps float64
	deadline  time.Time // for the floor
}

func (e *Engine) terms(job *Job) terms {
	c := e.inputs.config
	t := terms{Terms: c.Terms(job.Submission)}
	if t.Bandwidth > 0 && e.fabric != nil {
		t.Level = c.LevelWithin(t.Level, e.fabric.rates.LevelFor(float64(t.Bandwidth)))
	}
	floor := c.Levels.Of(t.Level)
	t.job = place.Job{Level: t.Level, Traffic: t.Traffic, Limit: job.Limit}
	t.floorGbps, t.deadline = float64(floor.Gbps), job.Eligible.Add(time.Duration(floor.Wait))
	return t
}

// wait is a job's claim to its floor.
type wait struct {
	terms
	nodes int
	fast  []Offer // those whose own cables reach the floor
}

// floorWait reports whether a job would rather wait than go below its floor.
func (e *Engine) floorWait(q *Query, offers []Offer, t terms) (w wait, waits bool) {
	if _, hopeless := e.hopeless[q.ID]; hopeless || t.floorGbps == 0 || e.fabric == nil || q.OwnLayout ||
		!time.Now().Before(t.deadline) || t.deadline.Equal(q.Eligible) {
		return w, false
	}
	w = wait{terms: t, nodes: fewestNodes(q, offers)}
	for _, o := range offers {
		if place.Meets(e.fabric.cableGbps(o.Node), t.floorGbps) {
			w.fast = append(w.fast, o)
		} else if o.Required {
			return w, false
		}
	}
	return w, w.nodes > 1 && place.Meets(e.idleGbps(w.nodes, t.Traffic), t.floorGbps)
}

// idleGbps is the most that such a job could ever get on this fabric.
func (e *Engine) idleGbps(nodes int, traffic place.Traffic) float64 {
	key := idleKey{nodes, traffic}
	gbps, known := e.fabric.idleGbps[key]
	if !known {
		gbps = e.placer().IdleGbps(nodes, traffic, nil)
		e.fabric.idleGbps[key] = gbps
	}
	return gbps
}

type idleKey struct {
	nodes   int
	traffic place.Traffic
}

func fewestNodes(q *Query, offers []Offer) int {
	var roomiest Offer
	for _, o := range offers {
		roomiest.Room = max(roomiest.Room, o.Room)
	}
	if roomiest.Room == 0 {
		return q.Min
	}
	return min(max(q.Min, demand{room: 1}.nodes(roomiest)), q.Max)
}

// planWait holds a job back. It may not preempt meanwhile, because Slurm picks its
// victims with no regard to the floor. Backfill is told to plan it on fast nodes,
// if too few are free now, and else on any nodes at the deadline.
func (e *Engine) planWait(q *Query, w wait, best verdict, anywhere []Attempt) (plan Plan) {
	if q.Question == When {
		if best.decision == nil {
			plan.Attempts = later(e.anywhere(q, w.fast, true), time.Now().Add(time.Second), true)
		}
		plan.Attempts = append(plan.Attempts, later(anywhere, w.deadline, false)...)
	}
	if best.decision == nil {
		free := slices.DeleteFunc(w.fast, func(o Offer) bool { return o.Room == 0 })
		plan.Comment = fmt.Sprintf("%d such nodes are free", len(free))
	} else {
		plan.Comment = fmt.Sprintf("the best set now gives %.0f, bottleneck %s", best.decision.Chosen.Gbps, best.decision.Chosen.Bottleneck)
	}
	plan.Comment = fmt.Sprintf("level %d waits for %.0f Gb/s on %d nodes, until %s at most; %s",
		w.Level, w.floorGbps, w.nodes, w.deadline.Format("2006-01-02T15:04:05"), plan.Comment)
	e.holdUntil(w.deadline)
	return plan
}

func later(attempts []Attempt, notBefore time.Time, noPreemption bool) []Attempt {
	for i := range attempts {
		attempts[i].NotBefore, attempts[i].NoPreemption = notBefore, noPreemption
	}
	return attempts
}

// noteIfHopeless ends the wait of a job that would miss its floor on all the nodes
// that its partition and constraints allow. Slurm offers those, busy or not, only
// in the Ever that follows a failed start.
func (e *Engine) noteIfHopeless(q *Query, t terms) {
	if e.last.handle != q.Handle || !e.last.held {
		return
	}
	e.last.held = false
	w, waits := e.floorWait(q, q.Offers, t)
	if !waits {
		return
	}
	for _, way := range shapes(q, w.fast, "") {
		if r, ok := e.fabric.request(way); ok && place.Meets(e.placer().IdleGbps(r.Nodes, t.Traffic, r.Free), t.floorGbps) {
			return
		}
	}
	e.hopeless[q.ID] = t.deadline
	e.wakeIfHeld()
}

// holdUntil notes that a job is held back, so that Slurm is woken for it.
func (e *Engine) holdUntil(t time.Time) {
	if e.wakeAt.IsZero() || t.Before(e.wakeAt) {
		e.wakeAt = t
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
	due, now := false, time.Now()
	e.locked(func() {
		if due = !e.wakeAt.IsZero() && !now.Before(e.wakeAt); due {
			e.wakeAt = time.Time{}
		}
		maps.DeleteFunc(e.hopeless, func(_ uint32, deadline time.Time) bool { return now.After(deadline) })
	})
	if due {
		e.setup.WakeScheduler()
	}
}
