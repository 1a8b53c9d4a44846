package web

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"sfabric/gocore/view/check"
	"sfabric/topology"
	"sfabric/topology/health"
	"sfabric/topology/hostlist"
)

const maxMatches = 20

// part is the kind of thing that the map draws.
type part string

const (
	hostPart   part = "host"
	switchPart part = "switch"
	uplinkPart part = "uplink"
)

// spot is where the map draws a host, a switch or a cable: on some hosts, or on a
// group's switches or uplink. Part is "" for a thing that is not drawn.
type spot struct {
	Name  string `json:"name"`
	Part  part   `json:"part"`
	Group int    `json:"group"`
	Hosts []int  `json:"hosts"`
}

// fault is a finding of sfabric check, with its place.
type fault struct {
	spot
	Kind    string `json:"kind"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
	// Avoided lists the hosts that it makes every job's last resort.
	Avoided []int `json:"avoided"`
}

// gazetteer knows the spot of each device and cable.
type gazetteer struct {
	fabric *topology.Fabric
	tree   *topology.Tree
	// offMap lists Slurm's nodes that have no adapter in the fabric.
	offMap    []string
	hostIndex map[string]int
	// hostOf and groupOf are indexed by device; -1 stands for none.
	hostOf, groupOf []int
}

func newGazetteer(f *topology.Fabric, naming topology.Naming, tree *topology.Tree) *gazetteer {
	none := slices.Repeat([]int{-1}, len(f.Devices))
	g := &gazetteer{fabric: f, tree: tree, hostIndex: map[string]int{}, hostOf: none, groupOf: slices.Clone(none)}
	for h, host := range tree.Hosts {
		g.hostIndex[host.Name] = h
	}
	for device, owner := range f.Owners(naming) {
		if h, known := g.hostIndex[owner.Host]; known && owner.Match == topology.Matched {
			g.hostOf[device] = h
		}
	}
	for i, group := range tree.Groups {
		for _, device := range group.Switches {
			g.groupOf[device] = i
		}
	}
	for _, node := range naming.Nodes {
		if _, known := g.hostIndex[node]; !known {
			g.offMap = append(g.offMap, node)
		}
	}
	return g
}

func (g *gazetteer) onHosts(name string, hosts ...int) spot {
	if len(hosts) == 0 || hosts[0] < 0 {
		return spot{Name: name}
	}
	return spot{name, hostPart, g.tree.Hosts[hosts[0]].Leaf, hosts}
}

func (g *gazetteer) onGroup(name string, p part, group int) spot {
	if group < 0 {
		return spot{Name: name}
	}
	if g.tree.Groups[group].Parent == topology.NoGroup { // a root has no uplink to mark
		p = switchPart
	}
	return spot{Name: name, Part: p, Group: group}
}

// hardware yields each switch and then each cable, under the name that sfabric check gives it.
func (g *gazetteer) hardware() iter.Seq[spot] {
	return func(yield func(spot) bool) {
		f := g.fabric
		for i, d := range f.Devices {
			if d.Kind == topology.Switch && !yield(g.onGroup(f.Label(int32(i)), switchPart, g.groupOf[i])) {
				return
			}
		}
		for _, c := range f.Cables {
			name := f.CableLabel(c)
			at := g.onHosts(name, g.hostOf[c.B.Device])
			if f.Trunk(c) { // a group comes before its children, so the later one is below
				at = g.onGroup(name, uplinkPart, max(g.groupOf[c.A.Device], g.groupOf[c.B.Device]))
			}
			if !yield(at) {
				return
			}
		}
	}
}

// locate keeps the findings that need action or that jobs avoid, and puts the rarest
// kinds first so that hundreds of slow cables do not bury a dead switch.
func (g *gazetteer) locate(findings []check.Entry) []fault {
	faults, ofKind := []fault{}, map[string]int{}
	for _, f := range findings {
		if f.Severity == check.Notice && f.Avoided == "" {
			continue
		}
		found := fault{spot: g.spotOf(f), Kind: f.Kind, Problem: f.Problem, Fix: f.Fix}
		if f.Avoided != "" {
			found.Avoided = f.Source.Hosts
		}
		if f.Known != nil {
			found.Problem += " (acknowledged)"
		}
		faults = append(faults, found)
		ofKind[f.Kind]++
	}
	slices.SortStableFunc(faults, func(a, b fault) int { return cmp.Compare(ofKind[a.Kind], ofKind[b.Kind]) })
	return faults
}

func (g *gazetteer) spotOf(f check.Entry) spot {
	switch p := f.Source; {
	case p == nil:
		return g.onHostList(f.Subject)
	case p.Uplinks:
		return g.onGroup(f.Subject, uplinkPart, p.Group)
	case p.Group != health.None:
		return g.onGroup(f.Subject, switchPart, p.Group)
	default:
		return g.onHosts(f.Subject, p.Hosts...)
	}
}

func (g *gazetteer) onHostList(list string) spot {
	names, _ := hostlist.Expand(list) // a subject that is no host list names no host
	var hosts []int
	for _, name := range names {
		if h, known := g.hostIndex[name]; known {
			hosts = append(hosts, h)
		}
	}
	return g.onHosts(list, hosts...)
}

// search finds the hosts, switches and cables whose names hold a text, and the
// device that has a GUID. A whole name comes first.
func (g *gazetteer) search(text string) rows[spot] {
	text = strings.ToLower(strings.TrimSpace(text))
	var whole, partial []spot
	consider := func(at spot) {
		if name := strings.ToLower(at.Name); name == text {
			whole = append(whole, at)
		} else if strings.Contains(name, text) {
			partial = append(partial, at)
		}
	}
	for h, host := range g.tree.Hosts {
		consider(g.onHosts(host.Name, h))
	}
	for _, node := range g.offMap {
		consider(spot{Name: node})
	}
	for at := range g.hardware() {
		consider(at)
	}
	for i, group := range g.tree.Groups {
		if len(group.Switches) != 1 { // or else it has its switch's name
			consider(g.onGroup(group.Name, switchPart, i))
		}
	}
	if len(whole) == 0 {
		whole = g.withGUID(text)
	}
	return firstRows(append(whole, partial...), maxMatches)
}

func (g *gazetteer) withGUID(text string) []spot {
	guid, err := topology.ParseGUID(text)
	i := slices.IndexFunc(g.fabric.Devices, func(d topology.Device) bool { return d.GUID == guid })
	switch {
	case err != nil || i < 0:
		return nil
	case g.fabric.Devices[i].Kind == topology.Switch:
		return []spot{g.onGroup(g.fabric.Label(int32(i)), switchPart, g.groupOf[i])}
	}
	return []spot{g.onHosts(g.fabric.Label(int32(i)), g.hostOf[i])}
}
