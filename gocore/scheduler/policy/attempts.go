package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/scheduler/place"
)

// Attempt is one set of hosts on which cons_tres is tried.
type Attempt struct {
	// Hosts is nil for all that Slurm offered.
	Hosts   *bitset.BitSet
	Preempt Preemption
	// Start, if set, is when the job can start there. cons_tres then only confirms that
	// the hosts hold it when they are empty, and later attempts are not tried.
	Start time.Time
	// NotBefore delays the start that cons_tres finds.
	NotBefore time.Time
}

// Preemption says which running jobs an attempt may end. cbridge/sfabric.h has the same values.
type Preemption int

const (
	// NoVictims is for attempts that only a gain in bandwidth speaks for.
	NoVictims Preemption = iota
	// NoWorseVictims allows as many nodes' jobs, of as high a priority, as the last attempt ends.
	NoWorseVictims
	// AnyVictims leaves it to Slurm.
	AnyVictims
)

var leftToStock = Attempt{Preempt: AnyVictims}

// mostDoubtfulFabrics is how many fabrics are tried although the job seems not to fit.
const mostDoubtfulFabrics = 4

// startAnywhere tries the best hosts first and ends with all that the job may have,
// so that it starts whenever stock Slurm would start it.
func (c *choice) startAnywhere(proposal *place.Decision) (attempts []Attempt, wait *Wait) {
	startable := c.startable()
	switch {
	case proposal != nil:
		attempts = []Attempt{{Hosts: c.fabric.NewSet(proposal.Hosts...)}}
	case c.canPlan(c.open):
		attempts, wait = c.plan([]*bitset.BitSet{c.open}, c.now), c.barred
	default:
		attempts, wait = c.preferences(startable), c.barred
	}
	attempts = append(attempts, c.attemptsOn(startable, AnyVictims)...)
	if wait != nil && c.q.Question != RunNow {
		later := c.open
		if c.q.Question == When { // sbatch --test-only would take no answer for "never"
			later = c.q.Offered
		}
		attempts = append(attempts, notBefore(c.attemptsOn(later, AnyVictims), wait.Until)...)
	}
	if len(c.fabric.parts) > 1 && !c.fitsIn(c.reach(), c.q.EmptyRoom) && int(c.reach().Count()) >= c.q.Min {
		wait = &Wait{Reason: "fits no one fabric, and no cable joins them; see sfabric check", Until: c.now.Add(retryInterval)}
	}
	if wait == nil && proposal == nil {
		wait = c.afterPatience()
	}
	return attempts, wait
}

// preferences is for a job that cons_tres lays out. It is tried on each class of
// hosts, the cheapest first, and then on all sound ones: first as they are, and then
// with preemption.
func (c *choice) preferences(startable *bitset.BitSet) (attempts []Attempt) {
	sound := c.sound(startable)
	var classes []*bitset.BitSet
	// Fast nodes given to one part of a heterogeneous job might be the only ones that suit the next.
	if !c.q.has(Heterogeneous) && c.q.Weight == nil && c.pack() == "" && len(c.machine.Classes) > 1 {
		options := c.options(sound.Intersection(c.fabric.known))
		slices.SortStableFunc(options, c.byFloor)
		most := c.mostNodes(sound.Intersection(c.free))
		for _, o := range options {
			if c.q.Want == c.q.Min || c.mostNodes(o.hosts.Intersection(c.free)) >= most {
				classes = append(classes, o.hosts)
			}
		}
	}
	hasBroken := !sound.Equal(startable)
	for _, hosts := range classes {
		if c.fitsIn(hosts.Intersection(c.free), c.q.Room) {
			attempts = append(attempts, c.attemptsOn(hosts, NoVictims)...)
		}
	}
	if hasBroken {
		attempts = append(attempts, c.attemptsOn(sound, NoVictims)...)
	}
	if !c.q.has(CanPreempt) || c.q.Question != RunNow {
		return attempts
	}
	attempts = append(attempts, c.attemptsOn(startable, NoVictims)...)
	for _, hosts := range classes {
		attempts = append(attempts, c.attemptsOn(hosts, NoWorseVictims)...)
	}
	if hasBroken {
		attempts = append(attempts, c.attemptsOn(sound, AnyVictims)...)
	}
	return attempts
}

func (c *choice) byFloor(a, b option) int {
	short := func(o option) int {
		if place.Meets(o.gbps, c.terms.FloorGbps) {
			return 0
		}
		return 1
	}
	return short(a) - short(b)
}

// startOnClaim starts the job only on hosts that its claim accepts, and has backfill reserve those.
func (c *choice) startOnClaim(claim *claim, d *Decision) (attempts []Attempt, wait *Wait) {
	var claimed []*bitset.BitSet
	for _, o := range claim.options {
		if hosts := o.hosts.Intersection(c.open); int(hosts.Count()) >= c.q.Min {
			claimed = append(claimed, hosts)
		}
	}
	// Weight or live load may have drawn the proposal away from hosts that the claim accepts.
	var nearest *place.Decision
	first := d.Proposal
	for _, hosts := range claimed {
		if d.Proposal != nil && !c.accepts(claim, d.Proposal) {
			if other, _ := c.proposeAmong(hosts.Intersection(c.free)); other != nil {
				d.Proposal, nearest = other, other
			}
		}
	}
	switch {
	case nearest != nil && claim.floorGbps == 0 && c.weightComesFirst():
		d.Proposal = first
		return c.startAnywhere(first)
	case c.accepts(claim, d.Proposal):
		attempts = []Attempt{{Hosts: c.fabric.NewSet(d.Proposal.Hosts...)}}
	case nearest != nil: // its hosts are free, but their links are crowded
		d.Proposal, claimed = nil, nil
		wait = c.describe(claim, fmt.Sprintf("the best set now gives %.0f, bottleneck %s", nearest.Chosen.Gbps, nearest.Chosen.Bottleneck))
	default:
		d.Proposal, d.Cause = nil, cmp.Or(d.Cause, history.NoFreeSet)
		if claimed != nil && c.canPlan(c.open) {
			attempts = c.plan(claimed, claim.until)
		}
	}
	// Backfill also asks about later starts, so hosts that are free now may not be the job's yet.
	if wait == nil && (d.Proposal == nil || c.q.Question == Reserve) {
		wait = c.describe(claim, "")
	}
	startable, victims := c.startable(), NoVictims
	if claim.floorGbps > 0 {
		victims = AnyVictims
	}
	for _, hosts := range claimed {
		attempts = append(attempts, c.attemptsOn(hosts.Intersection(startable), victims)...)
	}
	if c.q.Question == When {
		attempts = append(attempts, notBefore(c.attemptsOn(c.q.Offered, AnyVictims), claim.until)...)
	}
	return attempts, wait
}

// ever answers on any set that holds the job, which spares cons_tres a search of all
// nodes. A refusal would give a queued job priority 0 for good, so only a job that
// has just been submitted is refused for being larger than every fabric.
func (c *choice) ever() (attempts []Attempt) {
	if !c.q.has(OwnLayout) && c.q.Required == nil {
		for _, part := range c.byFabric(c.q.Offered) {
			if hosts := c.firstThatHold(part); hosts != nil {
				attempts = append(attempts, Attempt{Hosts: hosts})
				break
			}
		}
	}
	const submission = 2 * time.Second
	if c.q.Submitted.After(c.since) && c.now.Sub(c.q.Submitted) < submission {
		return append(attempts, c.attemptsOn(c.q.Offered, AnyVictims)...)
	}
	return append(attempts, leftToStock)
}

func (c *choice) firstThatHold(hosts *bitset.BitSet) *bitset.BitSet {
	size := place.Size{Nodes: max(c.q.Want, c.q.Min, 1), Room: c.q.EmptyRoom}
	if size.Room == nil && size.Nodes <= int(hosts.Count()) {
		return hosts.Intersection(c.fabric.NewSet().FlipRange(0, hosts.Select(uint(size.Nodes-1))+1))
	}
	first, count, room := c.fabric.NewSet(), 0, 0.0
	for h := range hosts.EachSet() {
		if here := size.RoomIn(int(h)); here > 0 && count < c.q.Max {
			first.Set(h)
			if count, room = count+1, room+here; size.Holds(count, room) {
				return first
			}
		}
	}
	return nil
}

// attemptsOn lets cons_tres search some hosts itself, one fabric at a time: first
// those where the job fits now, and then those where it would if they were empty.
func (c *choice) attemptsOn(hosts *bitset.BitSet, victims Preemption) []Attempt {
	parts := c.byFabric(hosts)
	if len(parts) == 1 && parts[0].Equal(c.q.Offered) {
		return []Attempt{{Preempt: victims}}
	}
	var now, later, doubtful []Attempt
	for _, part := range parts {
		switch a := (Attempt{Hosts: part, Preempt: victims}); {
		case int(part.Count()) < c.q.Min:
		case len(parts) == 1 || c.fitsIn(part.Intersection(c.q.Free), c.q.Room):
			now = append(now, a)
		case c.fitsIn(part, c.q.EmptyRoom):
			later = append(later, a)
		case len(doubtful) < mostDoubtfulFabrics:
			doubtful = append(doubtful, a)
		}
	}
	return slices.Concat(now, later, doubtful)
}

func notBefore(attempts []Attempt, t time.Time) []Attempt {
	for i := range attempts {
		attempts[i].NotBefore = t
	}
	return attempts
}
