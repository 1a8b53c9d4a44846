package policy

import (
	"cmp"
	"math"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/site/config"
)

// propose returns the cheapest set that is free now, or why cons_tres must choose.
func (c *choice) propose(claim *claim) (*place.Decision, history.Cause) {
	// Backfill needs only to hear that the job can start, and then asks RunNow. So nothing is
	// priced for it, unless the price decides whether the job starts.
	if c.q.Question == Reserve && (claim == nil || claim.onlyOptions && !c.weightComesFirst()) && c.canPlan(c.open) {
		return nil, history.NoFreeSet
	}
	return c.proposeAmong(c.free)
}

func (c *choice) proposeAmong(free *bitset.BitSet) (*place.Decision, history.Cause) {
	costs := c.Load.Costs(c.terms.Uses, c.terms.Profile)
	choosesByHost := costs != nil || c.terms.Pack != ""
	switch {
	case c.fabric.known.None() && !choosesByHost:
		return nil, history.NoFabric
	case c.q.has(OwnLayout | Heterogeneous):
		return nil, history.OwnLayout
	case !c.fitsIn(free, c.q.Room):
		return nil, history.NoFreeSet
	}
	r := c.request(free, c.q.Room)
	r.HostCost, r.Shared, r.FloorGbps = costs, c.q.Shared, c.terms.FloorGbps
	r.Thorough = c.q.Question == RunNow
	unknown := r.Free.IntersectionCardinality(c.fabric.unknown) > 0
	// Nodes that the fabric lacks compete only where bandwidth has no say.
	if unknown && (!choosesByHost || c.nodes() > 1 && r.Free.IntersectionCardinality(c.fabric.known) > 0) {
		r.Free = r.Free.Intersection(c.fabric.known)
	}
	if r.Required == nil || r.Free.IsSuperSet(r.Required) {
		if d, found := c.machine.Place(r); found {
			return &d, ""
		}
	}
	if unknown {
		return nil, history.UnknownNodes
	}
	return nil, history.NoFreeSet
}

// request keeps to the hosts that come first whatever their bandwidth: sound ones,
// then those of the least Weight, and then those that the packing favours. As in
// stock Slurm, the job must take all of each rank but the last that it needs.
func (c *choice) request(hosts *bitset.BitSet, room []float32) *place.Request {
	if c.fabric.broken.IntersectionCardinality(hosts) > 0 && c.fitsIn(c.sound(hosts), room) {
		hosts = c.sound(hosts)
	}
	r := &place.Request{Job: c.terms.Job, Free: hosts, Required: c.q.Required, HostPrice: c.hostPrice}
	nodes := c.mostNodes(hosts)
	if c.q.Required != nil {
		nodes = max(nodes, int(c.q.Required.Count()))
	}
	r.Size = c.size(nodes, hosts, room)
	if c.q.Weight == nil && c.pack() == "" && c.fabric.broken.IntersectionCardinality(hosts) == 0 {
		return r
	}

	ranked := make([]rank, 0, hosts.Count())
	for h := range hosts.EachSet() {
		ranked = append(ranked, c.rankOf(int(h), room))
	}
	slices.SortFunc(ranked, compareRanks)
	r.Free = c.fabric.NewSet()
	total := 0.0
	for i, next := range ranked {
		if i > 0 && compareRanks(ranked[i-1], next) != 0 {
			if r.Holds(i, total) {
				break
			}
			r.Required = r.Free.Clone()
		}
		r.Free.Set(uint(next.host))
		total += r.RoomIn(next.host)
	}
	if r.Room != nil && r.Required != nil && !r.FitsWith(r.Required, r.Free) { // the first ranks are too small to take all
		r.Free, r.Required = hosts, c.q.Required
	}
	return r
}

// sound takes away the broken hosts, unless the job names them.
func (c *choice) sound(hosts *bitset.BitSet) *bitset.BitSet {
	sound := hosts.Difference(c.fabric.broken)
	if c.q.Required != nil {
		sound.InPlaceUnion(c.q.Required.Intersection(hosts))
	}
	return sound
}

// rank orders hosts, the least first.
type rank struct {
	host     int
	standing int // named, sound or broken
	weight   uint64
	packing  float64
}

func compareRanks(a, b rank) int {
	return cmp.Or(a.standing-b.standing, cmp.Compare(a.weight, b.weight), cmp.Compare(a.packing, b.packing))
}

// siteWeight is the part of a Weight that slurm.conf sets. Above it are Slurm's
// penalties for nodes that must boot.
const siteWeight = 1<<32 - 1

func (c *choice) rankOf(host int, room []float32) rank {
	r := rank{host: host, standing: 1}
	if c.q.Required != nil && c.q.Required.Test(uint(host)) {
		return rank{host: host}
	}
	if c.fabric.broken.Test(uint(host)) {
		r.standing = 2
	}
	if c.q.Weight != nil {
		if r.weight = c.q.Weight[host]; c.config.Placement.NodeWeight == place.IgnoreWeight {
			r.weight &^= siteWeight
		}
	}
	if room != nil {
		r.packing = c.packRank(host, float64(room[host]))
	}
	return r
}

func (c *choice) pack() config.Pack {
	if c.terms.Pack == "" && c.q.has(LeastLoaded) {
		return config.Spread
	}
	return c.terms.Pack
}

// packRank counts a host's idle slots: how many more such jobs it may take.
func (c *choice) packRank(host int, room float64) float64 {
	const rounding = 1e-5
	if c.terms.Slots > 0 {
		room = min(room, float64(c.freeSlots(host)))
	}
	switch idleSlots := math.Floor(room + rounding); {
	case c.pack() == config.Spread && idleSlots > 0:
		return -idleSlots
	case c.pack() == config.Spread:
		return -room
	case c.pack() == config.Fill && idleSlots > 0:
		return idleSlots
	case c.pack() == config.Fill:
		return math.Inf(1)
	}
	return 0
}

// weightComesFirst reports whether the offered hosts differ in a Weight that outranks bandwidth.
func (c *choice) weightComesFirst() bool {
	return c.q.Weight != nil && c.config.Placement.NodeWeight == place.WeightFirst
}

// byWeight reports whether enough faster hosts are free, and all have a higher Weight.
func (c *choice) byWeight(proposal *place.Decision) bool {
	if proposal == nil || len(proposal.Hosts) == 1 || !c.weightComesFirst() {
		return false
	}
	slowest, lightest := 0, uint64(siteWeight)
	for _, h := range proposal.Hosts {
		if class := c.machine.ClassOf(h); class > slowest {
			slowest, lightest = class, siteWeight
		}
		if c.machine.ClassOf(h) == slowest {
			lightest = min(lightest, c.q.Weight[h]&siteWeight)
		}
	}
	faster, heavier := 0, 0
	for h := range c.free.EachSet() {
		if c.machine.ClassOf(int(h)) < slowest {
			if faster++; c.q.Weight[h]&siteWeight > lightest {
				heavier++
			}
		}
	}
	return faster >= len(proposal.Hosts) && faster-heavier < len(proposal.Hosts)
}
