package web

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"sfabric/topology"
)

// Map is what the page needs to draw a fabric. It is sent again only when Version changes.
type Map struct {
	Version string `json:"version"`
	topology.Counts
	// Unnamed is set if no adapter names a host, so that each stands for one.
	Unnamed bool `json:"unnamed"`
	// Names, Gbps and Speeds have an entry for each host, in the tree's order.
	Names    []string  `json:"names"`
	Gbps     []float64 `json:"gbps"`
	Speeds   []string  `json:"speeds"`
	Groups   []group   `json:"groups"`
	Roots    []int     `json:"roots"`
	Degraded []cable   `json:"degraded"`
}

type group struct {
	topology.Group
	Switches int `json:"switches"`
	// Speed is that of most cables on its switches.
	Speed string `json:"speed"`
}

// cable is a degraded cable. It is Host's, or else an uplink of Group; each may be -1.
type cable struct {
	Host     int    `json:"host"`
	Group    int    `json:"group"`
	From     string `json:"from"`
	To       string `json:"to"`
	Rate     string `json:"rate"`
	Expected string `json:"expected"`
}

func newMap(f *topology.Fabric, naming topology.Naming, tree *topology.Tree) *Map {
	m := &Map{Counts: f.Counts(), Unnamed: len(tree.Hosts) == 0, Degraded: []cable{}}
	if m.Unnamed {
		naming = f.NamingByGUID()
		tree = f.Tree(naming)
	}
	ports, hostOf := f.Ports(), hostsOfDevices(f, naming, tree)
	m.Roots = tree.Roots
	m.addHosts(tree, ports, hostOf)
	groupOf := map[int32]int{}
	for i, g := range tree.Groups {
		rates := topology.Tally{}
		for _, s := range g.Switches {
			groupOf[int32(s)] = i + 1
			for _, c := range ports[s] {
				rates[c.Rate]++
			}
		}
		m.Groups = append(m.Groups, group{g, len(g.Switches), rates.Usual().Speed})
	}
	for _, d := range f.DegradedCables() {
		lower := max(groupOf[d.A.Device], groupOf[d.B.Device]) - 1 // a group comes before its children
		m.Degraded = append(m.Degraded, cable{hostOf[d.B.Device], lower, f.PortLabel(d.A), f.PortLabel(d.B), d.Rate.String(), d.Expected.String()})
		if !f.Trunk(d.Cable) {
			m.Degraded[len(m.Degraded)-1].Group = topology.NoGroup
		}
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(m) // a hash cannot fail
	m.Version = fmt.Sprintf("%x", hash.Sum(nil)[:8])
	return m
}

// hostsOfDevices gives each device's index in tree.Hosts, or -1.
func hostsOfDevices(f *topology.Fabric, naming topology.Naming, tree *topology.Tree) []int {
	position := make(map[string]int, len(tree.Hosts))
	for h, host := range tree.Hosts {
		position[host.Name] = h + 1
	}
	hostOf := make([]int, len(f.Devices))
	for i, owner := range f.Owners(naming) {
		if hostOf[i] = -1; owner.Match == topology.Matched {
			hostOf[i] = position[owner.Host] - 1
		}
	}
	return hostOf
}

// addHosts gives a host the speed of its fastest cable.
func (m *Map) addHosts(tree *topology.Tree, ports [][]topology.Cable, hostOf []int) {
	fastest := make([]topology.Rate, len(tree.Hosts))
	for device, h := range hostOf {
		for _, c := range ports[device] {
			if h >= 0 && c.Rate.Gbps > fastest[h].Gbps {
				fastest[h] = c.Rate
			}
		}
	}
	for h, host := range tree.Hosts {
		m.Names, m.Gbps, m.Speeds = append(m.Names, host.Name), append(m.Gbps, host.Gbps), append(m.Speeds, fastest[h].Speed)
	}
}
