package crossing

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// Basis says how sure it is that a job crossed a cable.
type Basis string

const (
	// Attached is for a job that ran on a node at the cable's end.
	Attached Basis = "attached"
	// OnRoute is for one between whose nodes the present routes lead over it.
	OnRoute Basis = "routed"
	// Possible is for one with nodes on both sides of it.
	Possible Basis = "possible"
)

// Target is some cables, made ready to test many jobs against.
type Target struct {
	m            *Map
	hosts, links bitset.BitSet
	// beyond has, by leaf, the hosts that it reaches over the cables. A leaf gets its entry
	// once as many of its routes have been followed, job by job, as it takes to make one.
	beyond   []*bitset.BitSet
	followed []int
}

// Target takes indexes of Fabric.Cables.
func (m *Map) Target(cables []int) *Target {
	groups := len(m.site.Tree.Groups)
	t := &Target{m: m, beyond: make([]*bitset.BitSet, groups), followed: make([]int, groups)}
	var given bitset.BitSet
	for _, cable := range cables {
		given.Set(uint(cable))
	}
	for host, own := range m.hostCables {
		t.hosts.SetTo(uint(host), slices.ContainsFunc(own, func(cable int) bool { return given.Test(uint(cable)) }))
	}
	if m.Routed {
		t.links = given
		return t
	}
	uplinkOf := m.uplinks()
	for _, cable := range cables {
		for _, group := range uplinkOf[cable] {
			t.links.Set(uint(group))
		}
	}
	return t
}

// CrossedBy returns "" if a job on some hosts, which ascend, crosses none of the cables.
func (t *Target) CrossedBy(hosts []int) Basis {
	hosts = t.m.Known(hosts)
	switch {
	case anyIn(&t.hosts, hosts):
		return Attached
	case !t.m.Routed && anyIn(&t.links, t.m.Links(hosts)):
		return Possible
	case !t.m.Routed:
		return ""
	}
	for rest := hosts; len(rest) > 0; {
		leaf, after := t.m.splitLeaf(rest)
		if len(after) == 0 && len(rest) == len(hosts) { // all are on one leaf
			break
		}
		if t.reachesAny(leaf, hosts) {
			return OnRoute
		}
		rest = after
	}
	return ""
}

// reachesAny reports whether the route from a leaf to any of the hosts crosses the cables.
func (t *Target) reachesAny(leaf int, hosts []int) bool {
	if t.beyond[leaf] == nil {
		if t.followed[leaf] += len(hosts); t.followed[leaf] < t.m.known {
			return slices.ContainsFunc(hosts, func(host int) bool { return t.reaches(leaf, host) })
		}
		t.beyond[leaf] = &bitset.BitSet{}
		for host := range t.m.known {
			t.beyond[leaf].SetTo(uint(host), t.reaches(leaf, host))
		}
	}
	return anyIn(t.beyond[leaf], hosts)
}

func (t *Target) reaches(leaf, host int) bool {
	m := t.m
	m.path = m.model.AppendPath(m.path[:0], leaf, host)
	return slices.ContainsFunc(m.path, func(link int32) bool { return t.links.Test(uint(m.linkOf(link))) })
}

func anyIn(set *bitset.BitSet, members []int) bool {
	return slices.ContainsFunc(members, func(n int) bool { return set.Test(uint(n)) })
}
