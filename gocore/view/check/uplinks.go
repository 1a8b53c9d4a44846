package check

import (
	"fmt"
	"maps"
	"slices"

	"sfabric/topology"
)

// fan is a switch's cables upward.
type fan struct {
	device int32
	hosts  int // in its group
	cables int
	peers  map[int32]int // cables to each switch
}

// uplinks compares the leaf switches under one parent, and the switches of one row of spines.
func uplinks(f *topology.Fabric, t *topology.Tree) (found []Finding) {
	ports, groupOf := f.Ports(), map[int32]topology.Group{}
	for _, g := range t.Groups {
		for _, s := range g.Switches {
			groupOf[int32(s)] = g
		}
	}
	fans := func(g topology.Group) (row []fan) {
		for _, s := range g.Switches {
			up := fan{device: int32(s), hosts: g.End - g.First, peers: map[int32]int{}}
			for _, c := range ports[s] {
				if peer, ok := groupOf[c.B.Device]; ok && f.Present(c) && (peer.First < g.First || peer.End > g.End) {
					up.cables++
					up.peers[c.B.Device]++
				}
			}
			if f.Devices[s].MissingSince == 0 {
				row = append(row, up)
			}
		}
		return row
	}
	for _, parent := range t.Groups {
		var leaves []fan
		for _, child := range parent.Children {
			if g := t.Groups[child]; len(g.Children) == 0 {
				leaves = append(leaves, fans(g)...)
			} else {
				found = append(found, lopsided(f, fans(g))...)
			}
		}
		found = append(found, lopsided(f, leaves)...)
	}
	return found
}

func lopsided(f *topology.Fabric, row []fan) (found []Finding) {
	cables := commonest(row, func(up fan) int { return up.cables })
	peers := commonest(row, func(up fan) int { return len(up.peers) })
	hosts := commonest(row, func(up fan) int { return up.hosts })
	for _, up := range row {
		spread := slices.Sorted(maps.Values(up.peers))
		problem := ""
		switch {
		case 2*up.cables <= cables && 2*up.hosts <= hosts:
			// A small leaf, as for management hosts, needs few uplinks.
		case up.cables < cables:
			problem = fmt.Sprintf("has %d uplinks, where its neighbours have %d", up.cables, cables)
		case len(up.peers) < peers:
			problem = fmt.Sprintf("has uplinks to %d switches, where its neighbours reach %d", len(up.peers), peers)
		case up.cables == cables && len(spread) > 1 && spread[len(spread)-1] > spread[0]+1:
			problem = fmt.Sprintf("has %d uplinks to one switch and %d to another", spread[len(spread)-1], spread[0])
		}
		if problem != "" {
			found = append(found, Finding{
				Warning, "lopsided-uplinks", f.Label(up.device), problem,
				"find the ports that are down with iblinkinfo, and cable every switch of a row alike",
			})
		}
	}
	return found
}

// commonest prefers the larger of equally common values.
func commonest(row []fan, value func(fan) int) (best int) {
	seen := map[int]int{}
	for _, up := range row {
		v := value(up)
		if seen[v]++; seen[v] > seen[best] || seen[v] == seen[best] && v > best {
			best = v
		}
	}
	return best
}
