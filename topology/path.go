package topology

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Find returns the devices that a name stands for: a host's adapters, or one
// device by its name, description or GUID.
func (f *Fabric) Find(name string, owners []Owner) ([]int32, error) {
	guid, err := ParseGUID(name)
	isGUID := err == nil && len(name) > 8
	var hosts, named []int32
	for _, c := range f.Cables {
		for _, e := range []End{c.A, c.B} {
			d, owner := f.Devices[e.Device], owners[e.Device]
			if (owner.Match == Matched || owner.Match == NotInSlurm) && strings.EqualFold(owner.Host, name) {
				hosts = append(hosts, e.Device)
			}
			if isGUID && (guid == e.GUID || guid == d.GUID) {
				return []int32{e.Device}, nil
			}
		}
	}
	for i, d := range f.Devices {
		if name == d.Description || d.Kind == Switch && name == f.Label(int32(i)) || owners[i].Match == Ambiguous && name == owners[i].Host {
			named = append(named, int32(i))
		}
	}
	switch {
	case len(hosts) > 0:
		slices.SortFunc(hosts, func(a, b int32) int { return CompareNames(f.Devices[a].Description, f.Devices[b].Description) })
		return slices.Compact(hosts), nil
	case len(named) > 1:
		return nil, fmt.Errorf("%d devices are called %q; name one by its GUID, such as %v", len(named), name, f.Devices[named[0]].GUID)
	case len(named) == 0:
		return nil, fmt.Errorf("the fabric has no host, switch or GUID %q; see sfabric topo show", name)
	}
	return named, nil
}

// ErrNoPath says that two devices are on different fabrics.
var ErrNoPath = errors.New("no cables join them: they are on separate fabrics")

// ShortestPath returns the cables of a shortest path from any of some devices to
// any of others, each turned so that traffic enters it at A.
func (f *Fabric) ShortestPath(from, to []int32) ([]Cable, error) {
	ports, queue := f.Ports(), slices.Clone(from)
	via := map[int32]*Cable{}
	for _, start := range from {
		via[start] = nil
	}
	for ; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if slices.Contains(to, at) {
			var path []Cable
			for c := via[at]; c != nil; c = via[c.A.Device] {
				path = append(path, *c)
			}
			slices.Reverse(path)
			return path, nil
		}
		if via[at] != nil && f.Devices[at].Kind != Switch {
			continue // only switches forward
		}
		for i, c := range ports[at] {
			if _, seen := via[c.B.Device]; !seen {
				via[c.B.Device], queue = &ports[at][i], append(queue, c.B.Device)
			}
		}
	}
	return nil, ErrNoPath
}

// Routes holds the switches' forwarding tables.
type Routes struct {
	// Out gives the port by which a switch sends to a port GUID: Out[switch][destination].
	Out map[GUID]map[GUID]uint16
	// LID is the first LID of each port GUID.
	LID map[GUID]uint16
}

// ReadRoutes reads the output of dump_fts or ibroute. It keeps only the routes
// to the given port GUIDs, if any are given: whole tables grow with the square
// of the fabric.
func ReadRoutes(r io.Reader, to ...GUID) (*Routes, error) {
	routes := &Routes{map[GUID]map[GUID]uint16{}, map[GUID]uint16{}}
	var table map[GUID]uint16
	guidAfter := func(text, word string) (GUID, bool) {
		_, text, _ = strings.Cut(text, word)
		guid, err := ParseGUID(text[:min(len(text), len("0x0123456789abcdef"))])
		return guid, err == nil
	}
	err := EachLine(r, func(text string) error {
		if guid, ok := guidAfter(text, " guid "); ok && strings.HasPrefix(text, "Unicast lids") {
			table = map[GUID]uint16{}
			routes.Out[guid] = table
		} else if guid, ok := guidAfter(text, "portguid "); ok && table != nil {
			words := strings.Fields(text)
			lid, lidErr := strconv.ParseUint(words[0], 0, 16)
			port, portErr := strconv.ParseUint(words[1], 10, 16)
			if lidErr != nil || portErr != nil {
				return errors.New("expected a LID and a port, as dump_fts prints them")
			}
			if routes.LID[guid] == 0 {
				routes.LID[guid] = uint16(lid)
			}
			if routes.LID[guid] == uint16(lid) && (len(to) == 0 || slices.Contains(to, guid)) {
				table[guid] = uint16(port)
			}
		}
		return nil
	})
	if err == nil && len(routes.LID) == 0 {
		err = errors.New("it has no route with a port GUID; save the output of dump_fts, run without -n")
	}
	return routes, err
}

// RoutedPath follows the forwarding tables from one port to another. Ports is f.Ports().
func (f *Fabric) RoutedPath(ports [][]Cable, routes *Routes, from, to End) (path []Cable, err error) {
	const stale = "the tables and the fabric are from different times, so take both again"
	for at := from; at.GUID != to.GUID; at = path[len(path)-1].B {
		out, known := at.Port, len(path) == 0
		if d := f.Devices[at.Device]; d.Kind == Switch {
			out, known = routes.Out[d.GUID][to.GUID]
		}
		i := slices.IndexFunc(ports[at.Device], func(c Cable) bool { return c.A.Port == out })
		if !known || i < 0 {
			return nil, fmt.Errorf("%s has no route to %s; %s", f.Label(at.Device), f.Label(to.Device), stale)
		}
		if path = append(path, ports[at.Device][i]); len(path) > len(f.Devices) {
			return nil, fmt.Errorf("the route to %s loops; %s", f.Label(to.Device), stale)
		}
	}
	return path, nil
}
