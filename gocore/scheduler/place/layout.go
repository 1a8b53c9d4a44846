package place

import (
	"math/bits"
	"slices"

	"sfabric/topology"
)

// maxClasses bounds the search. On a fabric with more host rates, near ones share a class.
const maxClasses = 10

// layout indexes a tree by speed class. It is immutable.
type layout struct {
	classes []class // fastest first
	cells   []cell  // by leaf, and in a leaf slowest first
	groups  []group
	cellOf  []int32 // by host
	tiers   [][]int // groups by height, leaves first
}

// class is the hosts of one rate.
type class struct {
	gbps  float64
	cells []int
	hosts int
}

// cell is the hosts of one class in one leaf, which the fabric cannot tell apart.
type cell struct {
	leaf, class int
	words       []word
}

// word is a part of a cell, laid out as one word of a bitset.
type word struct {
	index int
	mask  uint64
}

type group struct {
	parent             int
	children           []int
	firstCell, endCell int
	perHost            float64 // 1 / its number of hosts
	flowShare          float64 // of the uplink, what a flow from its mean host takes
	blocking           float64 // its hosts' rates over its uplink's
}

// blocks reports whether the group's hosts can send more than its uplink carries.
func (g *group) blocks() bool { return g.blocking > 1.01 }

func newLayout(tree *topology.Tree) *layout {
	l := &layout{classes: speedClasses(tree), groups: make([]group, len(tree.Groups)), cellOf: make([]int32, len(tree.Hosts))}
	gbps, heights := make([]float64, len(tree.Groups)), make([]int, len(tree.Groups))
	for g, from := range slices.Backward(tree.Groups) {
		if len(from.Children) == 0 {
			for _, host := range tree.Hosts[from.First:from.End] {
				gbps[g] += host.Gbps
			}
		}
		to := &l.groups[g]
		to.parent, to.children, to.perHost = from.Parent, from.Children, 1/float64(max(from.End-from.First, 1))
		if from.Parent != topology.NoGroup {
			to.blocking = gbps[g] / max(from.UplinkGbps, leastGbps)
			to.flowShare = to.blocking * to.perHost
			gbps[from.Parent] += gbps[g]
			heights[from.Parent] = max(heights[from.Parent], heights[g]+1)
		}
	}
	for g, height := range heights {
		for len(l.tiers) <= height {
			l.tiers = append(l.tiers, nil)
		}
		l.tiers[height] = append(l.tiers[height], g)
		if height == 0 {
			l.addCells(tree, g)
		}
	}
	return l
}

func speedClasses(tree *topology.Tree) []class {
	var rates []float64
	for _, host := range tree.Hosts {
		rates = append(rates, max(host.Gbps, leastGbps))
	}
	slices.Sort(rates)
	rates = slices.Compact(rates)
	for within := 1.0; ; within *= 1.05 {
		var classes []class
		for _, rate := range rates {
			if len(classes) == 0 || rate > classes[len(classes)-1].gbps*within {
				classes = append(classes, class{gbps: rate})
			}
		}
		if len(classes) <= maxClasses {
			slices.Reverse(classes)
			return classes
		}
	}
}

func (l *layout) addCells(tree *topology.Tree, leaf int) {
	var words [maxClasses][]word
	for h := tree.Groups[leaf].First; h < tree.Groups[leaf].End; h++ {
		c := slices.IndexFunc(l.classes, func(c class) bool { return c.gbps <= max(tree.Hosts[h].Gbps, leastGbps) })
		if len(words[c]) == 0 || words[c][len(words[c])-1].index != h/64 {
			words[c] = append(words[c], word{index: h / 64})
		}
		words[c][len(words[c])-1].mask |= 1 << (h % 64)
	}
	l.groups[leaf].firstCell = len(l.cells)
	for c := range slices.Backward(l.classes) {
		if len(words[c]) == 0 {
			continue
		}
		for _, w := range words[c] {
			for rest := w.mask; rest != 0; rest &= rest - 1 {
				l.cellOf[w.index*64+bits.TrailingZeros64(rest)] = int32(len(l.cells))
				l.classes[c].hosts++
			}
		}
		l.classes[c].cells = append(l.classes[c].cells, len(l.cells))
		l.cells = append(l.cells, cell{leaf, c, words[c]})
	}
	l.groups[leaf].endCell = len(l.cells)
}

// count is how many of the cell's hosts are in set.
func (c *cell) count(set []uint64) (hosts int) {
	for _, w := range c.words {
		hosts += bits.OnesCount64(set[w.index] & w.mask)
	}
	return hosts
}

// appendHosts appends the cell's hosts that are in set.
func (c *cell) appendHosts(hosts []int, set []uint64) []int {
	for _, w := range c.words {
		for rest := set[w.index] & w.mask; rest != 0; rest &= rest - 1 {
			hosts = append(hosts, w.index*64+bits.TrailingZeros64(rest))
		}
	}
	return hosts
}

func (c *cell) first(set []uint64) (host int, ok bool) {
	for _, w := range c.words {
		if in := set[w.index] & w.mask; in != 0 {
			return w.index*64 + bits.TrailingZeros64(in), true
		}
	}
	return 0, false
}
