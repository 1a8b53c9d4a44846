package policy

import (
	"math"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/place"
)

// size is that many nodes of the job on a set of hosts, which have some room.
func (c *choice) size(nodes int, hosts *bitset.BitSet, room []float32) place.Size {
	size := place.Size{Nodes: max(nodes, 1), MaxNodes: max(c.q.Max, nodes, 1)}
	if room == nil {
		return size
	}
	for h := range hosts.EachSet() {
		if room[h]*float32(size.Nodes) < 1 {
			size.Room = room
			break
		}
	}
	return size
}

// fitsIn reports whether the job's fewest nodes fit some hosts, in one fabric.
func (c *choice) fitsIn(hosts *bitset.BitSet, room []float32) bool {
	if c.q.Required != nil && !hosts.IsSuperSet(c.q.Required) {
		return false
	}
	return slices.ContainsFunc(c.byFabric(hosts), func(part *bitset.BitSet) bool {
		return int(part.Count()) >= c.q.Min && c.size(c.q.Min, part, room).FitsIn(part)
	})
}

// mostNodes is how many of some hosts the job would take, as far as one fabric has them.
func (c *choice) mostNodes(hosts *bitset.BitSet) (most int) {
	for _, part := range c.byFabric(hosts) {
		most = max(most, int(part.Count()))
	}
	return min(most, max(c.q.Want, c.q.Min))
}

// nodes estimates the job's count of nodes, which its tasks may set.
func (c *choice) nodes() int {
	if h, found := c.q.Offered.NextSet(0); found && c.q.EmptyRoom != nil && c.q.EmptyRoom[h] > 0 {
		const rounding = 1e-4
		return max(c.q.Min, min(c.q.Max, int(math.Ceil(1/float64(c.q.EmptyRoom[h])-rounding))), 1)
	}
	return max(c.q.Min, 1)
}

// byFabric splits hosts by the fabrics that no cable joins, since no job may span
// two. It leaves them whole for a job of one node, and for one that names nodes of several.
func (c *choice) byFabric(hosts *bitset.BitSet) []*bitset.BitSet {
	if len(c.fabric.parts) == 1 || c.q.Max == 1 {
		return []*bitset.BitSet{hosts}
	}
	var parts []*bitset.BitSet
	for _, part := range c.fabric.parts {
		if c.q.Required == nil || part.IsSuperSet(c.q.Required) {
			parts = append(parts, part.Intersection(hosts))
		}
	}
	if parts == nil {
		return []*bitset.BitSet{hosts}
	}
	return parts
}
