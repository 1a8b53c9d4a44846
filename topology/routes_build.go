package topology

import (
	"cmp"
	"fmt"
	"slices"
)

// routesBuilder ties a fabric's tables to a tree.
type routesBuilder struct {
	*Routes
	f       *Fabric
	tree    *Tree
	hosts   []machine // in the tree's order
	price   func(Cable) float64
	subnets []subnet
	seats   []seat
}

// routes returns nil unless the tables fit the fabric and cover most hosts.
func (f *Fabric) routes(tree *Tree, hosts []machine, names []string, price func(Cable) float64) *Routes {
	if !f.Tables.Fits(f) {
		return nil
	}
	b := routesBuilder{Routes: &Routes{targets: make([]target, len(hosts))}, f: f, tree: tree, hosts: hosts, price: price}
	b.subnets, b.seats = f.layout()
	b.chooseEntries()
	inUse, covered := make([]bool, len(b.subnets)), 0
	for i, entry := range b.entries {
		if entry < 0 {
			continue
		}
		if inUse[b.seats[entry].subnet] = true; b.hasTables(b.seats[entry].subnet) {
			covered += tree.Groups[i].End - tree.Groups[i].First
		}
	}
	if 2*covered <= len(hosts) {
		return nil
	}
	b.findTargets()
	b.switches = make([]routedSwitch, len(b.seats))
	for _, subnet := range marked(inUse) {
		b.addSubnet(subnet, names)
	}
	return b.Routes
}

func (b *routesBuilder) hasTables(subnet int32) bool {
	return len(b.f.Tables.subnets[subnet].Dumps) > 0
}

// switchRails are a host's rails that end at a switch.
func (b *routesBuilder) switchRails(host int) []rail {
	if rails := b.hosts[host].rails; rails[0].at < len(b.seats) {
		return rails
	}
	return nil
}

// chooseEntries picks the switch that stands for each leaf. All leaves should pick
// the same rail, so it is on the subnet that serves most hosts, and of those it
// has the adapters that come first by name, such as mlx5_0.
func (b *routesBuilder) chooseEntries() {
	served, votes := make([]int, len(b.subnets)), make([]int, len(b.seats))
	for host := range b.hosts {
		for _, r := range b.switchRails(host) {
			if subnet := b.seats[r.at].subnet; b.hasTables(subnet) && !r.missing {
				served[subnet]++
			}
		}
	}
	bySubnet := func(x, y rail) int {
		subnetX, subnetY := b.seats[x.at].subnet, b.seats[y.at].subnet
		return cmp.Or(served[subnetY]-served[subnetX], int(subnetX-subnetY))
	}
	byName := func(x, y rail) int {
		return cmp.Or(bySubnet(x, y), CompareNames(b.f.Devices[x.end.Device].Description, b.f.Devices[y.end.Device].Description))
	}
	b.entries = slices.Repeat([]int32{-1}, len(b.tree.Groups))
	for host, h := range b.tree.Hosts {
		if rails := b.switchRails(host); len(rails) > 0 {
			choice, entry := slices.MinFunc(rails, byName), &b.entries[h.Leaf]
			if votes[choice.at]++; *entry < 0 || votes[choice.at] > votes[*entry] {
				*entry = int32(choice.at)
			}
		}
	}
}

// findTargets takes each host's adapter on its leaf's entry switch. A host with
// none there is routed as a neighbour that has one.
func (b *routesBuilder) findTargets() {
	columns := map[int32]map[GUID]int32{}
	for leaf, g := range b.tree.Groups {
		if len(g.Children) > 0 {
			continue
		}
		entry := b.entries[leaf]
		var found []target
		var strays []int
		for host := g.First; host < g.End; host++ {
			i := slices.IndexFunc(b.hosts[host].rails, func(r rail) bool { return r.at == int(entry) })
			if i < 0 {
				b.targets[host], strays = target{last: -1}, append(strays, host)
				continue
			}
			subnet := b.seats[entry].subnet
			if columns[subnet] == nil {
				columns[subnet] = b.subnets[subnet].columns()
			}
			b.targets[host] = target{entry, columns[subnet][b.hosts[host].rails[i].end.GUID]}
			found = append(found, b.targets[host])
		}
		for i := 0; i < len(strays) && len(found) > 0; i++ {
			b.targets[strays[i]] = found[i%len(found)]
		}
	}
}

// addSubnet adds a subnet's switches and links.
func (b *routesBuilder) addSubnet(subnet int32, names []string) {
	s, tables := &b.subnets[subnet], &b.f.Tables.subnets[subnet]
	for row, device := range s.switches {
		width, ports := blocksFor(len(tables.LIDs)), 0
		if exits := s.trunks[row]; len(exits) > 0 {
			ports = int(exits[len(exits)-1].port) + 1
		}
		b.switches[device] = routedSwitch{subnet: subnet, links: slices.Repeat([]int32{-1}, ports)}
		if b.hasTables(subnet) {
			b.switches[device].blocks, b.switches[device].ports = tables.Blocks[row*width:][:width], tables.ports
		}
	}
	scale := b.railScale(subnet)
	for row, exits := range s.trunks {
		for _, e := range exits {
			if int(e.to) < row {
				continue // it was added from its other end
			}
			c := b.f.Cables[e.cable]
			for _, ends := range [][2]End{{c.A, c.B}, {c.B, c.A}} {
				from, to, link := ends[0], ends[1], int32(len(b.Links))
				name := fmt.Sprintf("%s port %d to %s", names[from.Device], from.Port, names[to.Device])
				b.Links = append(withRoom(b.Links), Link{name, b.price(c) * scale(int32(row), e.to), int(e.cable)})
				b.nextHop = append(b.nextHop, to.Device)
				at := &b.switches[from.Device]
				at.links[from.Port], at.out = link, append(at.out, link)
			}
		}
	}
}

// railScale returns how many cables each one between two rows stands for.
//
// It spreads two loads evenly up the subnet: the rails as they are, and all of
// each host's rails moved to its entry switch. Their ratio is 8 at the leaf of one
// rail in 8 and at that rail's own spines, and 1 at spines that all rails share.
func (b *routesBuilder) railScale(subnet int32) func(row, peer int32) float64 {
	s := &b.subnets[subnet]
	actual, moved, leaves := make([]float64, len(s.switches)), make([]float64, len(s.switches)), make([]bool, len(s.switches))
	for host, h := range b.tree.Hosts {
		for _, r := range b.switchRails(host) {
			if at := b.seats[r.at]; at.subnet == subnet {
				actual[at.row], leaves[at.row] = actual[at.row]+1, true
			}
			if entry := b.seats[b.entries[h.Leaf]]; entry.subnet == subnet {
				moved[entry.row]++
			}
		}
	}
	tiers, lowestFirst := s.distances(marked(leaves)...)
	for _, row := range lowestFirst {
		up := slices.DeleteFunc(slices.Clone(s.trunks[row]), func(e exit) bool { return tiers[e.to] <= tiers[row] })
		for _, e := range up {
			actual[e.to] += actual[row] / float64(len(up))
			moved[e.to] += moved[row] / float64(len(up))
		}
	}
	scales := slices.Repeat([]float64{1}, len(s.switches))
	for row := range scales {
		if moved[row] > actual[row] && actual[row] > 0 {
			scales[row] = moved[row] / actual[row]
		}
	}
	b.scaleToWeakestRail(subnet, scales)
	return func(row, peer int32) float64 {
		if tiers[peer] < tiers[row] {
			row = peer
		}
		return scales[row]
	}
}

// scaleToWeakestRail keeps the links of a leaf's entry switch within the leaf's
// uplink rate, which is lower if another of its rails has lost uplinks.
func (b *routesBuilder) scaleToWeakestRail(subnet int32, scales []float64) {
	for leaf, entry := range b.entries {
		g := b.tree.Groups[leaf]
		if entry < 0 || b.seats[entry].subnet != subnet || len(g.Switches) == 1 || g.Parent == NoGroup {
			continue
		}
		row, gbps := b.seats[entry].row, 0.0
		for _, e := range b.subnets[subnet].trunks[row] {
			gbps += b.price(b.f.Cables[e.cable])
		}
		scales[row] = min(scales[row], g.UplinkGbps/gbps)
	}
}
