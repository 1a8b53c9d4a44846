package topology

import (
	"maps"
	"slices"
)

// UnusedRails are adapters that do not count, though their hosts do: those on a
// storage fabric, or on a leaf that has lost all its uplinks.
type UnusedRails struct {
	// CutOff tells a leaf with no uplinks from a storage fabric.
	CutOff bool
	// Switches are those that the adapters hang on, as indexes of Fabric.Devices.
	Switches []int
	Hosts    []string
}

// networkKey sorts the switches that multi-rail hosts hang on into networks.
type networkKey struct {
	subnet int
	gbps   float64 // of the switch's fastest host cable, so that a slow cable moves nothing
	wide   bool    // the switch serves the hosts of several leaves
}

// network is a set of switches that serve one purpose: all of a compute fabric,
// one of its planes, or a storage fabric.
type network struct {
	networkKey
	*subnetFacts
	hosts int // with more than one rail
}

// subnetFacts describes the subnet that a network is, or is part of.
type subnetFacts struct {
	trunked     bool // it has more than one switch
	servers     int  // adapters that are no compute node's
	singleRails int  // hosts with one rail
}

// overlap compares two networks on the hosts that have both.
type overlap struct {
	hosts int
	// aligned counts the hosts whose two switches serve about as many hosts, as two rails' leaves do.
	aligned         int
	gbps, otherGbps float64
}

// networks tells the rails that jobs talk over from the rest.
type networks struct {
	machines []*machine // those with more than one rail
	served   []int      // by switch: how many of them it serves
	of       []int      // by switch: the index in all
	all      []network
	// planes joins the networks that are copies of each other, and so count as one.
	planes sets
}

// dropUnusedRails takes from each host the rails that its jobs do not talk over.
// If the site names its storage fabric, no other is looked for.
func (f *Fabric) dropUnusedRails(machines []machine, owners []Owner, findStorage bool) []UnusedRails {
	n := f.networks(machines, owners)
	for pair, o := range n.overlaps() {
		if a, b := n.all[pair[0]], n.all[pair[1]]; o.alike(a, b) && !o.cutOff(a, b) && !o.reversed().cutOff(b, a) {
			n.planes.join(pair[0], pair[1])
		}
	}
	cutOff := map[[2]int]bool{} // has each network that yields to another, and that other
	for pair, o := range n.overlaps() {
		if a, b := n.all[pair[0]], n.all[pair[1]]; o.cutOff(a, b) || findStorage && o.storage(a, b) {
			cutOff[pair] = o.cutOff(a, b)
		}
	}
	return n.drop(cutOff)
}

func (f *Fabric) networks(machines []machine, owners []Owner) *networks {
	n := &networks{served: make([]int, len(f.Devices)), of: make([]int, len(f.Devices))}
	fastest := map[int]float64{}
	for i := range machines {
		if m := &machines[i]; len(m.rails) > 1 && len(m.rails) <= maxRails {
			n.machines = append(n.machines, m)
			for _, at := range m.switches() {
				n.served[at]++
			}
			for _, r := range m.rails {
				fastest[r.at] = max(fastest[r.at], r.gbps)
			}
		}
	}
	if len(n.machines) == 0 {
		return n
	}
	subnets, wide, index := f.subnets(), n.wideSwitches(), map[networkKey]int{}
	facts := f.describeSubnets(subnets, machines, owners)
	for _, at := range slices.Sorted(maps.Keys(fastest)) {
		key := networkKey{subnets.find(at), fastest[at], wide[at]}
		if _, known := index[key]; !known {
			index[key], n.all = len(n.all), append(n.all, network{key, &facts[key.subnet], 0})
		}
		n.of[at] = index[key]
	}
	n.planes = newSets(len(n.all))
	for _, m := range n.machines {
		for _, s := range n.shares(m) {
			n.all[s.network].hosts++
		}
	}
	return n
}

// wideSwitches finds those that, for most of their hosts, serve half as many hosts
// again as the host's usual switch.
func (n *networks) wideSwitches() map[int]bool {
	votes, wide := map[int]int{}, map[int]bool{}
	for _, m := range n.machines {
		switches := m.switches()
		slices.SortFunc(switches, func(a, b int) int { return n.served[a] - n.served[b] })
		usual := n.served[switches[(len(switches)-1)/2]]
		for _, at := range switches {
			if usual > 1 && 2*n.served[at] > 3*usual {
				votes[at]++
				wide[at] = 2*votes[at] > n.served[at]
			}
		}
	}
	return wide
}

// describeSubnets gives the facts at each subnet's first switch.
func (f *Fabric) describeSubnets(subnets sets, machines []machine, owners []Owner) []subnetFacts {
	facts := make([]subnetFacts, len(f.Devices))
	for _, c := range f.Cables {
		if subnet := &facts[subnets.find(int(c.A.Device))]; f.Trunk(c) {
			subnet.trunked = true
		} else if owners[c.B.Device].Match == NotInSlurm {
			subnet.servers++
		}
	}
	for _, m := range machines {
		if len(m.rails) == 1 {
			facts[subnets.find(m.rails[0].at)].singleRails++
		}
	}
	return facts
}

// share is what one host has on one network.
type share struct {
	network int
	gbps    float64
	served  int // by the first of its switches there
}

func (n *networks) shares(m *machine) (shares []share) {
	for _, r := range m.rails {
		network := n.planes.find(n.of[r.at])
		i := slices.IndexFunc(shares, func(s share) bool { return s.network == network })
		if i < 0 {
			i, shares = len(shares), append(shares, share{network: network, served: n.served[r.at]})
		}
		shares[i].gbps += n.all[n.of[r.at]].gbps
	}
	return shares
}

// overlaps compares each two networks that share most of the hosts of either, in both orders.
func (n *networks) overlaps() map[[2]int]overlap {
	overlaps := map[[2]int]overlap{}
	for _, m := range n.machines {
		shares := n.shares(m)
		for _, a := range shares {
			for _, b := range shares {
				pair := [2]int{a.network, b.network}
				o := overlaps[pair]
				o.hosts, o.gbps, o.otherGbps = o.hosts+1, o.gbps+a.gbps, o.otherGbps+b.gbps
				if about(float64(a.served), float64(b.served)) {
					o.aligned++
				}
				overlaps[pair] = o
			}
		}
	}
	maps.DeleteFunc(overlaps, func(pair [2]int, o overlap) bool {
		a, b := n.all[pair[0]], n.all[pair[1]]
		fewer := min(a.hosts, b.hosts)
		if a.subnet != b.subnet {
			fewer = min(a.hosts+a.singleRails, b.hosts+b.singleRails) // or a few gateways would decide
		}
		return pair[0] == pair[1] || o.hosts < 2 || 2*o.hosts <= fewer
	})
	return overlaps
}

// about allows for a few cables that are out.
func about(a, b float64) bool { return min(a, b) >= 0.85*max(a, b) }

func (o overlap) reversed() overlap { return overlap{o.hosts, o.aligned, o.otherGbps, o.gbps} }

// mirrors reports whether two networks are cabled as two rails of one design are.
func (o overlap) mirrors(a, b network) bool { return a.gbps == b.gbps && 2*o.aligned > o.hosts }

// alike reports whether two networks are planes of one fabric.
func (o overlap) alike(a, b network) bool { return o.mirrors(a, b) && about(o.gbps, o.otherGbps) }

// cutOff reports whether a is a lone leaf of the rails that, as b, lead on to other hosts.
func (o overlap) cutOff(a, b network) bool {
	return o.mirrors(a, b) && !a.trunked && b.trunked && !about(float64(o.hosts), float64(b.hosts)) &&
		(o.gbps < o.otherGbps || about(o.gbps, o.otherGbps))
}

// storage reports whether a is the storage fabric of hosts that compute on b. It
// gives them less; or as much, but has the servers or else the wider switches.
func (o overlap) storage(a, b network) bool {
	switch {
	case !about(o.gbps, o.otherGbps):
		return o.gbps < o.otherGbps
	case o.mirrors(a, b):
		return false
	case max(a.servers, b.servers) > 2*min(a.servers, b.servers):
		return a.servers > b.servers
	}
	return a.wide && !b.wide
}

// drop removes each host's rails on the networks that yield to another of its own.
func (n *networks) drop(cutOff map[[2]int]bool) (unused []UnusedRails) {
	index := map[int]int{} // in unused, by subnet
	for _, m := range n.machines {
		shares, yields := n.shares(m), map[int]bool{}
		for _, a := range shares {
			for _, b := range shares {
				if cut, ok := cutOff[[2]int{a.network, b.network}]; ok {
					yields[a.network] = yields[a.network] || cut
				}
			}
		}
		if len(yields) == len(shares) {
			continue // each yields to the next, so there is no telling
		}
		m.rails = slices.DeleteFunc(m.rails, func(r rail) bool {
			cut, drop := yields[n.planes.find(n.of[r.at])]
			if !drop {
				return false
			}
			subnet := n.all[n.of[r.at]].subnet
			if _, known := index[subnet]; !known {
				index[subnet], unused = len(unused), append(unused, UnusedRails{CutOff: cut})
			}
			u := &unused[index[subnet]]
			u.Switches, u.Hosts = append(u.Switches, r.at), append(u.Hosts, m.name)
			return true
		})
	}
	for i, u := range unused {
		slices.Sort(u.Switches)
		unused[i].Switches, unused[i].Hosts = slices.Clone(slices.Compact(u.Switches)), slices.Clone(slices.Compact(u.Hosts))
	}
	return unused
}
