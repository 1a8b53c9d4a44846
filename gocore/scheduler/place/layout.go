package place

import (
	"slices"

	"github.com/bits-and-blooms/bitset"

	"sfabric/topology"
)

// MostClasses bounds the search. On a fabric with more host rates, near ones share a class.
const MostClasses = 10

// Layout indexes a tree's hosts by speed. It is immutable.
type Layout struct {
	Tree *topology.Tree
	// Classes has the fastest first.
	Classes    []Class
	classOf    []uint8 // by host
	heights    []int   // by group; 0 for a leaf
	groupClass []int   // that of its fastest host
}

// Class is the hosts of one rate: a generation, or those with one kind of bad cable.
type Class struct {
	Gbps  float64
	Hosts *bitset.BitSet
}

func newLayout(tree *topology.Tree) *Layout {
	l := &Layout{Tree: tree, classOf: make([]uint8, len(tree.Hosts)), heights: make([]int, len(tree.Groups)), groupClass: make([]int, len(tree.Groups))}
	for _, gbps := range classRates(tree) {
		l.Classes = append(l.Classes, Class{gbps, l.NewSet()})
	}
	for h, host := range tree.Hosts {
		c := slices.IndexFunc(l.Classes, func(c Class) bool { return c.Gbps <= host.Gbps })
		l.classOf[h] = uint8(c)
		l.Classes[c].Hosts.Set(uint(h))
	}
	for g, group := range slices.Backward(tree.Groups) {
		if group.First < group.End {
			l.groupClass[g] = int(slices.Min(l.classOf[group.First:group.End]))
		}
		if group.Parent != topology.NoGroup {
			l.heights[group.Parent] = max(l.heights[group.Parent], l.heights[g]+1)
		}
	}
	return l
}

// classRates returns the slowest rate of each class, the fastest class first.
func classRates(tree *topology.Tree) []float64 {
	var rates []float64
	for _, host := range tree.Hosts {
		rates = append(rates, host.Gbps)
	}
	slices.Sort(rates)
	rates = slices.Compact(rates)
	for within := 1.0; ; within *= 1.05 {
		var classes []float64
		for _, rate := range rates {
			if len(classes) == 0 || rate > classes[len(classes)-1]*within {
				classes = append(classes, rate)
			}
		}
		if len(classes) <= MostClasses {
			slices.Reverse(classes)
			return classes
		}
	}
}

// ClassOf is the index of a host's class.
func (l *Layout) ClassOf(host int) int { return int(l.classOf[host]) }

// Leaves counts the leaves of some hosts, which ascend.
func (l *Layout) Leaves(hosts []int) (leaves int) {
	for i, h := range hosts {
		if i == 0 || l.Tree.Hosts[h].Leaf != l.Tree.Hosts[hosts[i-1]].Leaf {
			leaves++
		}
	}
	return leaves
}

// NewSet returns a set of some hosts, with room for all.
func (l *Layout) NewSet(hosts ...int) *bitset.BitSet {
	set := bitset.New(uint(len(l.Tree.Hosts)))
	for _, h := range hosts {
		set.Set(uint(h))
	}
	return set
}

// Under returns the part of a set that a group holds.
func (l *Layout) Under(group int, set *bitset.BitSet) *bitset.BitSet {
	g := &l.Tree.Groups[group]
	part := l.NewSet().FlipRange(uint(g.First), uint(g.End))
	part.InPlaceIntersection(set)
	return part
}

// CountUnder is how many hosts of a set, which may be nil, a group holds.
func (l *Layout) CountUnder(group int, set *bitset.BitSet) int {
	if set == nil {
		return 0
	}
	g := &l.Tree.Groups[group]
	return int(set.OnesBetween(uint(g.First), uint(g.End)))
}

// appendUnder appends the hosts of a set that a group holds.
func (l *Layout) appendUnder(hosts []int, group int, set *bitset.BitSet) []int {
	g := &l.Tree.Groups[group]
	for h := g.First; h < g.End; h++ {
		if set.Test(uint(h)) {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// Members lists a set, which may be nil, in ascending order.
func Members(set *bitset.BitSet) []int {
	if set == nil {
		return nil
	}
	hosts := make([]int, 0, set.Count())
	for h := range set.EachSet() {
		hosts = append(hosts, int(h))
	}
	return hosts
}
