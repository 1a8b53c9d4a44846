package topology

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

const takeBothAgain = "the tables and the fabric are from different times, so take both again"

// draft holds a subnet's tables while they are read, checked and completed.
type draft struct {
	*subnet
	rows  [][]byte // the port, by row and column
	dumps []Dump
	lids  []uint16

	columnOfGUID map[GUID]int32
	columnOfLID  []int32
	// peers gives, by row and port, the row that a working cable leads to, or -1.
	peers [][noPort]int32
}

func newDraft(s *subnet) *draft {
	d := &draft{
		subnet: s, dumps: make([]Dump, len(s.switches)), lids: make([]uint16, len(s.destinations)),
		columnOfGUID: s.columns(), columnOfLID: slices.Repeat([]int32{-1}, maxLID+1), peers: make([][noPort]int32, len(s.switches)),
	}
	for row, exits := range s.trunks {
		d.rows = append(d.rows, bytes.Repeat([]byte{noPort}, blocksFor(len(s.destinations))*blockSize))
		for port := range d.peers[row] {
			d.peers[row][port] = -1
		}
		for _, e := range exits {
			if e.present {
				d.peers[row][e.port] = e.to
			}
		}
	}
	return d
}

// fate is where the tables take a packet from one switch to one destination.
type fate uint8

const (
	unvisited fate = iota
	arrives
	dropped // a table has no entry for it
	astray  // it leaves by a port with no cable, reaches another host, or loops
)

// complete checks the routes to each host, and models those that are lacking.
func (d *draft) complete(f *Fabric) error {
	if slices.Max(d.lids) == 0 {
		return errors.New("no route names a port GUID of this fabric; save the output of dump_fts, run without -n")
	}
	senders := slices.DeleteFunc(marked(d.hasHosts), func(row int32) bool { return f.Devices[d.switches[row]].MissingSince != 0 })
	model, fates := newRouteModel(d.subnet), make([]fate, len(d.rows))
	routes, lacking := 0, 0
	for column, to := range d.destinations {
		if !to.host {
			continue
		}
		clear(fates)
		for row := range d.rows {
			d.follow(int32(row), column, fates)
		}
		for _, row := range senders {
			switch {
			case !to.present:
				continue
			case fates[row] == astray:
				return fmt.Errorf("the route from %s to port %v does not follow the cables; %s", f.Label(d.switches[row]), to.guid, takeBothAgain)
			case fates[row] == dropped:
				lacking++
			}
			routes++
		}
		for row, fate := range fates {
			if fate != arrives {
				d.rows[row][column] = model.port(int32(row), column)
			}
		}
	}
	if 10*lacking > routes {
		return fmt.Errorf("the tables lack %d%% of the routes between hosts; see that a subnet manager runs, and save the whole of dump_fts's output", 100*lacking/routes)
	}
	return nil
}

// follow finds a packet's fate from one row, and notes it for each row on its way.
func (d *draft) follow(row int32, column int, fates []fate) fate {
	if fates[row] != unvisited {
		return fates[row]
	}
	fates[row] = astray // which stands if the packet comes back here
	switch port, to := d.rows[row][column], d.destinations[column]; {
	case port == noPort:
		fates[row] = dropped
	case row == to.row && port == to.port:
		fates[row] = arrives
	case row != to.row && d.peers[row][port] >= 0:
		fates[row] = d.follow(d.peers[row][port], column, fates)
	}
	return fates[row]
}

// ModelTables returns tables that route f as fat-tree routing does. They are a
// model for tests and benchmarks, and no reading of a switch.
func (f *Fabric) ModelTables() *Tables {
	subnets, _ := f.layout()
	t := &Tables{cabling: f.cabling()}
	for i := range subnets {
		d, model := newDraft(&subnets[i]), newRouteModel(&subnets[i])
		for column := range d.destinations {
			d.lids[column] = uint16(column + 1)
			for row := range d.rows {
				d.rows[row][column] = model.port(int32(row), column)
			}
		}
		for row, device := range d.switches {
			d.dumps[row] = Dump{Switch: f.Devices[device].GUID, HasHosts: d.hasHosts[row]}
		}
		t.subnets = append(t.subnets, pack(d.rows, d.dumps, d.lids))
	}
	return t
}

// routeModel picks among the shortest paths by the destination's number, as
// fat-tree routing does: every leaf reaches a host through the same spine.
type routeModel struct {
	*subnet
	// strides gives, by row, the product of the choices made below it. A switch is
	// sent only every so many destinations, so it divides their numbers by this.
	strides []int
	// nearer gives, by row, the ports on shortest paths to the row last.
	nearer [][]uint8
	last   int32
}

func newRouteModel(s *subnet) *routeModel {
	m := &routeModel{s, slices.Repeat([]int{1}, len(s.switches)), make([][]uint8, len(s.switches)), -1}
	tiers, lowestFirst := s.distances(marked(s.hasHosts)...)
	for _, row := range lowestFirst {
		uppers := map[int32]bool{}
		for _, e := range s.trunks[row] {
			if tiers[e.to] > tiers[row] {
				uppers[e.to] = true
			}
		}
		for upper := range uppers {
			m.strides[upper] = min(max(m.strides[upper], m.strides[row]*len(uppers)), len(s.destinations))
		}
	}
	return m
}

func (m *routeModel) port(row int32, column int) uint8 {
	to := m.destinations[column]
	if row == to.row {
		return to.port
	}
	if m.last != to.row {
		m.aimAt(to.row)
	}
	if ports := m.nearer[row]; len(ports) > 0 {
		return ports[column/m.strides[row]%len(ports)]
	}
	return noPort
}

func (m *routeModel) aimAt(last int32) {
	cables, _ := m.distances(last)
	for row, exits := range m.trunks {
		m.nearer[row] = m.nearer[row][:0]
		for _, e := range exits {
			if cables[e.to] < cables[row] {
				m.nearer[row] = append(m.nearer[row], e.port)
			}
		}
	}
	m.last = last
}
