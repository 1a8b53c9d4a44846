// Package flow models how fast jobs communicate. A flow is what one host sends. A
// job talks at the rate of its slowest host cable or of its most loaded link, and
// other jobs load a link only for the share of time that they communicate.
//
// A slowdown is the fabric's best host rate over the rate at hand: at a slowdown
// of 2 a message takes twice as long as it could.
package flow

import (
	"sfabric/topology"
)

// leastGbps stands in for a rate of 0, so that every slowdown is finite.
const leastGbps = 1e-3

// Model says which links the traffic between two hosts crosses. It is immutable.
type Model struct {
	tree    *topology.Tree
	topGbps float64
	// linkGbps has each link's rate.
	linkGbps []float64
	// name says what a link is, such as "uplink of leaf3".
	name func(link int) string
	// appendPath appends the links from a leaf to a host in another.
	appendPath func(links []int32, leaf, host int) []int32
	// byLeaf is set if all hosts of a leaf are reached by the same path.
	byLeaf bool
}

func newModel(tree *topology.Tree) *Model {
	m := &Model{tree: tree, topGbps: leastGbps}
	for _, host := range tree.Hosts {
		m.topGbps = max(m.topGbps, host.Gbps)
	}
	return m
}

// Tree is the one that the model is of.
func (m *Model) Tree() *topology.Tree { return m.tree }

// TopGbps is the rate of the fastest host.
func (m *Model) TopGbps() float64 { return m.topGbps }

// SlowdownAt is the slowdown at a rate.
func (m *Model) SlowdownAt(gbps float64) float64 { return m.topGbps / max(gbps, leastGbps) }

// Summed models adaptive routing: the cables that leave a group act as one link,
// which has the group's index. What enters a group equals what leaves it, so only
// the way up is counted.
func Summed(tree *topology.Tree) *Model {
	m := newModel(tree)
	for _, group := range tree.Groups {
		m.linkGbps = append(m.linkGbps, group.UplinkGbps)
	}
	m.byLeaf = true
	m.name = func(g int) string { return "uplink of " + tree.Groups[g].Name }
	m.appendPath = func(links []int32, leaf, host int) []int32 {
		for g := leaf; leaves(&tree.Groups[g], host); g = tree.Groups[g].Parent {
			links = append(links, int32(g))
		}
		return links
	}
	return m
}

// leaves reports whether traffic for a host must take the group's uplink.
func leaves(g *topology.Group, host int) bool {
	return (host < g.First || host >= g.End) && g.Parent != topology.NoGroup
}

// Routed models static routing: each direction of each cable is a link, and flows
// follow the switches' forwarding tables, which the tree must have.
func Routed(tree *topology.Tree) *Model {
	m := newModel(tree)
	for _, link := range tree.Routes.Links {
		m.linkGbps = append(m.linkGbps, link.Gbps)
	}
	m.name = func(link int) string { return "link " + tree.Routes.Links[link].Name }
	m.appendPath = tree.Routes.AppendPath
	return m
}

// Guessed models static routing whose tables are not known. As in the usual
// engines, the destination picks the cable: hosts take a group's cables in turn.
func Guessed(tree *topology.Tree) *Model {
	m := newModel(tree)
	type uplink struct{ first, cables int32 } // the links up, and after them the links down
	uplinks := make([]uplink, len(tree.Groups))
	var groupOf []int32
	for g, group := range tree.Groups {
		fastest := leastGbps
		for _, host := range tree.Hosts[group.First:group.End] {
			fastest = max(fastest, host.Gbps)
		}
		cables := max(1, min(int(group.UplinkGbps/fastest+0.01), group.End-group.First))
		uplinks[g] = uplink{int32(len(m.linkGbps)), int32(cables)}
		for range 2 * cables {
			m.linkGbps, groupOf = append(m.linkGbps, group.UplinkGbps/float64(cables)), append(groupOf, int32(g))
		}
	}
	m.name = func(link int) string { return "uplink of " + tree.Groups[groupOf[link]].Name }
	m.appendPath = func(links []int32, leaf, host int) []int32 {
		for g := leaf; leaves(&tree.Groups[g], host); g = tree.Groups[g].Parent {
			links = append(links, uplinks[g].first+int32(host)%uplinks[g].cables)
		}
		for g, source := tree.Hosts[host].Leaf, tree.Groups[leaf].First; leaves(&tree.Groups[g], source); g = tree.Groups[g].Parent {
			links = append(links, uplinks[g].first+uplinks[g].cables+int32(host)%uplinks[g].cables)
		}
		return links
	}
	return m
}

// AppendPath appends the links from a leaf to a host in another.
func (m *Model) AppendPath(links []int32, leaf, host int) []int32 {
	return m.appendPath(links, leaf, host)
}
