package topology

import "slices"

// noPort is a forwarding table's entry for a destination that it does not reach.
const noPort = 255

// subnet is a set of switches that are cabled together, laid out as its
// forwarding tables are: a row for each switch, and a column for each destination.
type subnet struct {
	switches []int32 // by row: the index in Fabric.Devices
	// destinations has the ports that hang on the switches, and then the switches themselves.
	destinations []destination
	// trunks holds each row's cables to other switches, in the order of its ports.
	trunks [][]exit
	// hasHosts marks the rows of the switches from which hosts send.
	hasHosts []bool
}

// destination is a port that has an address of its own.
type destination struct {
	guid    GUID
	row     int32 // the last switch on the way to it
	port    uint8 // by which that switch reaches it
	host    bool
	present bool
}

// exit is a cable to another switch.
type exit struct {
	port    uint8
	to      int32 // a row
	cable   int32 // the index in Fabric.Cables
	present bool
}

// seat is a switch's place in the tables.
type seat struct{ subnet, row int32 }

// layout returns the subnets and, by device, the switches' seats. It follows from
// the cabling alone, so stored tables need not hold it.
func (f *Fabric) layout() (subnets []subnet, seats []seat) {
	joined := f.subnets()
	for i, d := range f.Devices {
		if d.Kind != Switch {
			break
		}
		at := seat{subnet: int32(len(subnets))}
		if first := joined.find(i); first == i {
			subnets = append(subnets, subnet{})
		} else {
			at.subnet = seats[first].subnet
		}
		s := &subnets[at.subnet]
		at.row = int32(len(s.switches))
		s.switches, s.trunks, s.hasHosts = append(s.switches, int32(i)), append(s.trunks, nil), append(s.hasHosts, false)
		seats = append(seats, at)
	}
	for i, c := range f.Cables {
		if f.Devices[c.A.Device].Kind != Switch {
			break
		}
		a := seats[c.A.Device]
		s := &subnets[a.subnet]
		switch {
		case f.Devices[c.B.Device].Kind != Switch:
			s.destinations = append(s.destinations, destination{c.B.GUID, a.row, uint8(min(c.A.Port, noPort)), f.CarriesHost(c), f.Present(c)})
			s.hasHosts[a.row] = s.hasHosts[a.row] || f.CarriesHost(c)
		case f.Trunk(c) && c.A.Port < noPort && c.B.Port < noPort:
			b := seats[c.B.Device]
			s.trunks[a.row] = append(s.trunks[a.row], exit{uint8(c.A.Port), b.row, int32(i), f.Present(c)})
			s.trunks[b.row] = append(s.trunks[b.row], exit{uint8(c.B.Port), a.row, int32(i), f.Present(c)})
		}
	}
	for i, at := range seats {
		s, d := &subnets[at.subnet], f.Devices[i]
		s.destinations = append(s.destinations, destination{guid: d.GUID, row: at.row, present: d.MissingSince == 0})
		slices.SortFunc(s.trunks[at.row], func(x, y exit) int { return int(x.port) - int(y.port) })
	}
	return subnets, seats
}

// columns finds a destination by its port GUID.
func (s *subnet) columns() map[GUID]int32 {
	columns := make(map[GUID]int32, len(s.destinations))
	for i, d := range s.destinations {
		columns[d.guid] = int32(i)
	}
	return columns
}

// distances counts the cables from the nearest of some rows to each row, or -1
// where none lead. It also lists the rows reached, the nearest first.
func (s *subnet) distances(from ...int32) (cables, nearestFirst []int32) {
	cables, nearestFirst = slices.Repeat([]int32{-1}, len(s.switches)), slices.Clone(from)
	for _, row := range from {
		cables[row] = 0
	}
	for i := 0; i < len(nearestFirst); i++ {
		row := nearestFirst[i]
		for _, e := range s.trunks[row] {
			if cables[e.to] < 0 {
				cables[e.to], nearestFirst = cables[row]+1, append(nearestFirst, e.to)
			}
		}
	}
	return cables, nearestFirst
}

// marked lists the rows for which marks is true.
func marked(marks []bool) (rows []int32) {
	for row, is := range marks {
		if is {
			rows = append(rows, int32(row))
		}
	}
	return rows
}
