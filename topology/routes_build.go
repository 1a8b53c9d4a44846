package topology

import (
	"fmt"
	"slices"
)

// routesBuilder ties a fabric's tables to a tree.
type routesBuilder struct {
	*Routes
	f       *Fabric
	subnets []subnet
	seats   []seat
	// columns has each subnet that hosts are on.
	columns []map[GUID]int32
}

// routes returns nil unless the tables fit the fabric and cover most rails. The
// hosts are in the tree's order, and names holds the switches'.
func (f *Fabric) routes(tree *Tree, hosts []machine, names []string, price func(Cable) float64) *Routes {
	if !f.Tables.Fits(f) {
		return nil
	}
	b := routesBuilder{Routes: &Routes{rails: 1, entries: make([][]int32, len(tree.Groups)), firstTarget: []int32{0}}, f: f}
	b.subnets, b.seats = f.layout()
	b.columns, b.switches = make([]map[GUID]int32, len(b.subnets)), make([]routedSwitch, len(b.seats))
	for i, g := range tree.Groups {
		if len(g.Children) == 0 {
			b.addLeaf(i, hosts[g.First:g.End])
		}
	}
	covered := 0
	for _, to := range b.targets {
		if len(f.Tables.subnets[b.seats[to.last].subnet].Dumps) > 0 {
			covered++
		}
	}
	if 2*covered <= len(b.targets) {
		return nil
	}
	for subnet, columns := range b.columns {
		if columns != nil {
			b.addSwitches(subnet)
			b.addLinks(subnet, names, price)
		}
	}
	return b.Routes
}

// railsOf returns a host's rails in the order of their adapters' names, such as
// mlx5_0 and mlx5_1, which is how rails are paired between hosts.
func (b *routesBuilder) railsOf(m machine) []rail {
	rails := slices.DeleteFunc(m.rails, func(r rail) bool { return r.at >= len(b.seats) }) // adapters back to back
	slices.SortStableFunc(rails, func(x, y rail) int {
		return CompareNames(b.f.Devices[x.end.Device].Description, b.f.Devices[y.end.Device].Description)
	})
	return rails[:min(len(rails), maxRails)]
}

// addLeaf takes the leaf's entries from a host with the median number of rails.
func (b *routesBuilder) addLeaf(leaf int, hosts []machine) {
	rails := make([][]rail, len(hosts))
	for i, m := range hosts {
		rails[i] = b.railsOf(m)
	}
	byCount := slices.SortedStableFunc(slices.Values(rails), func(x, y []rail) int { return len(x) - len(y) })
	for _, r := range byCount[len(byCount)/2] {
		b.entries[leaf] = append(b.entries[leaf], int32(r.at))
	}
	b.rails = max(b.rails, len(b.entries[leaf]))
	for _, own := range rails {
		for i, r := range own {
			subnet := b.seats[r.at].subnet
			if b.columns[subnet] == nil {
				b.columns[subnet] = b.subnets[subnet].columns()
			}
			// A host that lacks a rail has the later ones at an earlier index, but on the same switches.
			rail := i + max(0, slices.Index(b.entries[leaf][min(i, len(b.entries[leaf])):], int32(r.at)))
			b.targets = append(withRoom(b.targets), target{int32(r.at), b.columns[subnet][r.end.GUID], int32(rail)})
		}
		b.firstTarget, b.leafOf = append(b.firstTarget, int32(len(b.targets))), append(b.leafOf, int32(leaf))
	}
}

func (b *routesBuilder) addSwitches(subnet int) {
	s, tables := &b.subnets[subnet], &b.f.Tables.subnets[subnet]
	width := blocksFor(len(tables.LIDs)) // 0 if the subnet's tables were not read
	for row, device := range s.switches {
		ports := 0
		if exits := s.trunks[row]; len(exits) > 0 {
			ports = int(exits[len(exits)-1].port) + 1
		}
		b.switches[device] = routedSwitch{
			blocks: tables.Blocks[row*width:][:width], ports: tables.ports, subnet: int32(subnet), links: slices.Repeat([]int32{-1}, ports),
		}
	}
}

func (b *routesBuilder) addLinks(subnet int, names []string, price func(Cable) float64) {
	for row, exits := range b.subnets[subnet].trunks {
		for _, e := range exits {
			if int(e.to) < row {
				continue // it was added from its other end
			}
			c := b.f.Cables[e.cable]
			for _, ends := range [][2]End{{c.A, c.B}, {c.B, c.A}} {
				from, to, link := ends[0], ends[1], int32(len(b.Links))
				name := fmt.Sprintf("%s port %d to %s", names[from.Device], from.Port, names[to.Device])
				b.Links = append(withRoom(b.Links), Link{name, price(c) * float64(b.rails), int(e.cable)})
				b.nextHop = append(b.nextHop, to.Device)
				at := &b.switches[from.Device]
				at.links[from.Port], at.out = link, append(at.out, link)
			}
		}
	}
}
