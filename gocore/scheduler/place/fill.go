package place

import (
	"cmp"
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// filler lays a job out on some free hosts.
type filler struct {
	*Machine
	r *Request
	// The job takes nodes hosts: all that are required, listed in taken, and the rest from among.
	nodes           int
	among, required *bitset.BitSet
	taken           []int
	cableSlowdown   float64
	// byRoutes is set if the load on the routes picks among a leaf's hosts.
	byRoutes bool
}

func (m *Machine) newFiller(r *Request, among, required *bitset.BitSet) *filler {
	if required != nil {
		among = among.Difference(required)
	}
	return &filler{Machine: m, r: r, among: among, required: required, taken: Members(required), nodes: r.Nodes}
}

// offer is how many hosts a group can give.
type offer struct {
	group, hosts int
	children     []offer
}

// layOut returns the job packed on the fewest switches under a group, and spread so
// that the uplinks can carry its traffic. It reports whether they can at full rate.
func (f *filler) layOut(group int) (sets [][]int, atFullRate bool) {
	missing := f.nodes - len(f.taken)
	free := f.free(group)
	sets = append(sets, f.pick(f.fill(nil, free, missing)))
	if f.heights[group] == 0 {
		return sets, true
	}
	for _, limit := range uplinkLimits {
		if within := f.within(free, limit*f.cableSlowdown); within.hosts >= missing {
			sets, atFullRate = append(sets, f.pick(f.fill(nil, within, missing))), atFullRate || limit <= 1
		}
		if len(sets) > int(spreadsTried) {
			break
		}
	}
	return sets, atFullRate
}

func (f *filler) free(group int) offer {
	o := offer{group: group, hosts: f.CountUnder(group, f.among)}
	if o.hosts == 0 {
		return o
	}
	for _, child := range f.Tree.Groups[group].Children {
		if part := f.free(child); part.hosts > 0 {
			o.children = append(o.children, part)
		}
	}
	return o
}

// within cuts an offer down to what the uplinks below its group carry at a slowdown.
func (f *filler) within(o offer, slowdown float64) offer {
	if o.children == nil {
		return o
	}
	cut := offer{group: o.group, children: make([]offer, 0, len(o.children))}
	for _, child := range o.children {
		child = f.within(child, slowdown)
		child.hosts = min(child.hosts, f.r.Traffic.MostHosts(f.nodes, f.summed.Headroom(child.group, slowdown)))
		if child.hosts > 0 {
			cut.hosts, cut.children = cut.hosts+child.hosts, append(cut.children, child)
		}
	}
	return cut
}

// fill appends the leaves from which to take want hosts. It takes the largest parts
// of the offer, and for the last hosts the tightest part that holds them.
func (f *filler) fill(leaves []offer, o offer, want int) []offer {
	if o.children == nil {
		return append(leaves, offer{group: o.group, hosts: want})
	}
	parts := slices.Clone(o.children)
	slices.SortStableFunc(parts, func(a, b offer) int {
		return cmp.Or(
			min(f.CountUnder(b.group, f.required), 1)-min(f.CountUnder(a.group, f.required), 1),
			b.hosts-a.hosts,
			cmp.Compare(f.summed.Load(a.group), f.summed.Load(b.group)))
	})
	for ; want > 0; parts = parts[1:] {
		next := parts[0]
		for _, part := range parts {
			if part.hosts >= want && part.hosts < next.hosts && f.CountUnder(next.group, f.required) == 0 {
				next = part
			}
		}
		leaves = f.fill(leaves, next, min(want, next.hosts))
		want -= min(want, next.hosts)
	}
	return leaves
}
