package policy

import (
	"math"
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/flow"
	"sfabric/gocore/scheduler/place"
)

// elsewhereWait is how long a job passes up one partition or feature for another
// that has better nodes free. Slurm tries them all within one pass.
const elsewhereWait = 2 * time.Second

// claim is the hosts for which a job passes up others, and for how long.
type claim struct {
	// options are those that it accepts, the cheapest first.
	options []option
	// It accepts a set that costs no more than mostCost and reaches floorGbps.
	mostCost, floorGbps float64
	until               time.Time
	elsewhere           bool
	// onlyOptions is set if it accepts every set within an option, and no other.
	onlyOptions bool
	// wants has the classes that suit the job. It may accept others, which nobody else wants.
	wants classSet
}

// claim returns nil if the job should take the first hosts that it can get.
func (c *choice) claim() *claim {
	if c.q.has(Interactive|Heterogeneous|InPieces) || c.fabric.known.None() {
		return nil
	}
	if !c.terms.FloorUntil.IsZero() && c.nodes() > 1 {
		if !c.canWait(c.terms.FloorUntil, c.terms.FloorUntil.Sub(c.q.Eligible)) {
			return nil
		}
		if claim := c.floorClaim(); claim != nil {
			return claim
		}
	}
	if c.config.Patience == 0 || c.q.Required != nil || c.fabric.isUniform() {
		return nil
	}
	// A job that preempts would end others sooner or later for what it passes up now,
	// one in a reservation would leave it idle, and one that needs only part of a host
	// fills what others leave.
	if c.full && !c.q.has(CanPreempt|InReservation) && c.q.Portion == 0 {
		return c.queueClaim()
	}
	return c.elsewhereClaim()
}

// canWait reports whether a wait is not over, and leaves a job with a deadline as
// long again to find other nodes.
func (c *choice) canWait(until time.Time, longest time.Duration) bool {
	return c.now.Before(until) && (c.q.LatestStart.IsZero() || c.q.LatestStart.After(until.Add(longest)))
}

// floorClaim returns nil for a job that could not have its floor on an idle machine.
// Nodes that are down count, since they may be back in time.
func (c *choice) floorClaim() *claim {
	fast, wants := c.fabric.NewSet(), classSet(0)
	for i, class := range c.machine.Classes {
		if place.Meets(class.Gbps, c.terms.FloorGbps) {
			fast.InPlaceUnion(class.Hosts)
			wants |= 1 << i
		}
	}
	fast = c.sound(fast.Intersection(c.fabric.known).Intersection(c.reach()))
	if !c.fitsIn(fast, c.q.EmptyRoom) || !c.floorIsPossible(fast) {
		return nil
	}
	return &claim{options: []option{{hosts: fast}}, mostCost: math.Inf(1), floorGbps: c.terms.FloorGbps, until: c.terms.FloorUntil, wants: wants}
}

// floorIsPossible searches an idle machine, and remembers the answer with the fabric.
func (c *choice) floorIsPossible(among *bitset.BitSet) bool {
	type question struct {
		nodes        int
		traffic      flow.Traffic
		first, hosts uint // stand for the set
	}
	first, _ := among.NextSet(0)
	key := question{c.nodes(), c.terms.Traffic, first, among.Count()}
	gbps, known := c.fabric.idleGbps.Load(key)
	if !known {
		const onlySpeedCounts = 1e6
		job := place.Job{Traffic: key.traffic, Share: 1, Weight: onlySpeedCounts}
		d, _ := c.machine.Idle().Place(&place.Request{Job: job, Size: place.Size{Nodes: key.nodes, MaxNodes: key.nodes}, Free: among})
		gbps = d.Chosen.Gbps
		c.fabric.idleGbps.Store(key, gbps)
	}
	return place.Meets(gbps.(float64), c.terms.FloorGbps)
}

// queueClaim is for a full machine, where other jobs will take what this one passes
// up. It accepts the options that cost little more than the best.
func (c *choice) queueClaim() *claim {
	patience := time.Duration(c.config.Patience)
	start := c.stockStart
	if start.IsZero() {
		start = c.now // Slurm would not start it yet, so its patience has not begun
	}
	if !c.canWait(start.Add(patience), patience) {
		return nil
	}
	options := c.options(c.usable())
	if options == nil {
		return nil
	}
	margin := baseMargin + smallMargin/float64(c.nodes()) + shortMargin/c.q.limit().Hours()
	claim := &claim{mostCost: options[0].cost * (1 + margin), until: start.Add(patience), wants: allClasses}
	claim.onlyOptions = margin < min(podsCost, brokenCost)
	for _, o := range options {
		if o.cost > claim.mostCost {
			claim.wants &^= 1 << o.class
		}
		if o.cost <= claim.mostCost || c.isUnwanted(o.class) {
			claim.options = append(claim.options, o)
		}
	}
	return claim
}

// isUnwanted reports whether the idle hosts of a class would hold the job even after
// all the queued jobs that it suits. Such hosts would stand idle if it passed them up.
func (c *choice) isUnwanted(class int) bool {
	return float64(c.machine.Classes[class].Hosts.IntersectionCardinality(c.idle)) >= c.rivals.byClass[class]+float64(c.nodes())
}

// inService is the hosts of the job's reach that Slurm is giving out.
func (c *choice) inService() *bitset.BitSet {
	hosts := c.reach().Difference(c.down)
	hosts.InPlaceUnion(c.open) // a reservation's own jobs are offered its nodes
	return hosts
}

// usable is the sound hosts in service. Those that the fabric lacks count as its slowest.
func (c *choice) usable() *bitset.BitSet {
	hosts := c.inService()
	hosts.InPlaceDifference(c.fabric.broken)
	return hosts
}

// elsewhereClaim is for a job that has better nodes idle in another of its
// partitions, or under another of its features. It passes up these ones once.
func (c *choice) elsewhereClaim() *claim {
	if !c.q.has(Alternatives) || !c.fitsIn(c.free, c.q.Room) {
		return nil
	}
	since := c.queue.jobs[c.q.ID].passedOn
	if since.IsZero() {
		since = c.now
	}
	here, anywhere := c.options(c.free), c.options(c.usable().Difference(c.busy))
	if !c.canWait(since.Add(elsewhereWait), retryInterval) || here == nil || anywhere == nil || here[0].cost <= anywhere[0].cost*(1+elsewhereMargin) {
		return nil
	}
	return &claim{options: anywhere[:1], mostCost: anywhere[0].cost, until: since.Add(elsewhereWait), elsewhere: true}
}

// accepts reports whether a claim lets the job start on a set.
func (c *choice) accepts(claim *claim, d *place.Decision) bool {
	if d == nil || !place.Meets(d.Chosen.Gbps, claim.floorGbps) {
		return false
	}
	hosts := c.fabric.NewSet(d.Hosts...)
	if slices.ContainsFunc(claim.options, func(o option) bool { return o.hosts.IsSuperSet(hosts) }) {
		return true
	}
	if claim.onlyOptions {
		return false
	}
	cost := c.costOf(d.Hosts)
	if c.fabric.broken.IntersectionCardinality(hosts) > 0 {
		cost *= 1 + brokenCost
	}
	if d.Chosen.Pods > 1 {
		cost *= 1 + podsCost
	}
	return cost <= claim.mostCost
}
