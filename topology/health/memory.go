package health

import (
	"maps"
	"slices"
	"time"

	"sfabric/topology"
)

// Memory is what topo-rebuild remembers of the switches, to tell a change at its next run.
type Memory map[topology.GUID]*switchMemory

type switchMemory struct {
	// Read is when its counters were last read. A port with no watch had counted nothing.
	Read  time.Time         `json:"read,omitzero"`
	Ports map[uint16]*watch `json:"ports,omitempty"`
	// Recovered is when a discovery last found each port's cable back, or back to speed.
	Recovered map[uint16]time.Time `json:"recovered,omitempty"`
}

func (m Memory) of(guid topology.GUID) *switchMemory {
	if m[guid] == nil {
		m[guid] = &switchMemory{}
	}
	maps.DeleteFunc(m[guid].Ports, func(_ uint16, w *watch) bool { return w == nil }) // as in a file that was edited
	return m[guid]
}

// Recorder adds what one run of topo-rebuild saw to the log and the memory of earlier runs.
type Recorder struct {
	Log    *Log
	Memory Memory
	// Fabric is the one that is now stored.
	Fabric *topology.Fabric
	Now    time.Time
	Quiet  time.Duration
}

// Discovery compares the fabric with the one before it, which may be nil. A lost
// spine is remembered for keep.
func (r Recorder) Discovery(before *topology.Fabric, keep time.Duration) {
	switches := presentSwitches(r.Fabric)
	stored := map[topology.GUID]bool{}
	for _, d := range r.Fabric.Devices {
		if d.Kind == topology.Switch {
			stored[d.GUID] = true
		}
	}
	troubles := r.troubles()
	if before != nil && !before.Equal(r.Fabric) {
		var lost []LostSwitch
		had := len(presentSwitches(before))
		for i, d := range before.Devices {
			if d.Kind == topology.Switch && d.MissingSince == 0 && !stored[d.GUID] {
				lost = append(lost, LostSwitch{d.GUID, before.Label(int32(i)), r.Now, had})
			}
		}
		if len(lost) < had { // or this is another fabric altogether
			r.Log.LostSwitches = append(r.Log.LostSwitches, lost...)
		}
		r.recoveries(before, troubles)
	}
	r.Log.Troubles = troubles.Since(r.Now.Add(-r.Quiet))
	r.Log.LostSwitches = slices.DeleteFunc(r.Log.LostSwitches, func(lost LostSwitch) bool {
		return stored[lost.GUID] || len(switches) >= lost.Switches || r.Now.Sub(lost.Since) >= keep
	})
	maps.DeleteFunc(r.Memory, func(guid topology.GUID, _ *switchMemory) bool { return !stored[guid] })
}

func (r Recorder) troubles() Troubles {
	troubles := Troubles{}
	troubles.Add(r.Log.Troubles...)
	return troubles
}

func presentSwitches(f *topology.Fabric) (present []topology.GUID) {
	for _, d := range f.Devices {
		if d.Kind == topology.Switch && d.MissingSince == 0 {
			present = append(present, d.GUID)
		}
	}
	return present
}

// recoveries finds flapping with no counters: once is a repair, and twice within the
// quiet time is not. A host's cable that is back does not count, since hosts reboot.
func (r Recorder) recoveries(before *topology.Fabric, troubles Troubles) {
	gbps := make(map[Port]float64, len(before.Cables))
	for _, c := range before.Cables {
		if before.Present(c) {
			gbps[PortOf(before, c.A)] = c.Rate.Gbps
		}
	}
	for _, c := range r.Fabric.Cables {
		port := PortOf(r.Fabric, c.A)
		was, wasThere := gbps[port]
		if recovered := wasThere && 0 < was && was < c.Rate.Gbps || !wasThere && r.Fabric.Trunk(c); !recovered || !r.Fabric.Present(c) {
			continue
		}
		s := r.Memory.of(port.GUID)
		if r.Now.Sub(s.Recovered[port.Number]) < r.Quiet {
			troubles.Add(Trouble{Port: port, Kind: Flapping, Detail: "discoveries have twice found it out or slow, and then sound", Last: r.Now})
		}
		if s.Recovered == nil {
			s.Recovered = map[uint16]time.Time{}
		}
		s.Recovered[port.Number] = r.Now
	}
}

// Counters judges a reading, which began at that time and has just ended.
func (r Recorder) Counters(reading *Reading, began time.Time) {
	allowed := map[Port]allowance{} // has each port that has a cable
	for _, c := range r.Fabric.Cables {
		if allowed[PortOf(r.Fabric, c.A)] = hostLinkDowns; r.Fabric.Trunk(c) {
			allowed[PortOf(r.Fabric, c.A)], allowed[PortOf(r.Fabric, c.B)] = trunkLinkDowns, trunkLinkDowns
		}
	}
	troubles, switches := r.troubles(), presentSwitches(r.Fabric)
	complete := !reading.Failed && reading.Checked >= len(switches)
	r.Log.CountersFailure, r.Log.Saturated = "", nil
	for _, guid := range switches {
		s, ports := r.Memory.of(guid), reading.Ports[guid]
		// Where two runs overlap, the later may bring the older counts, which would look like a reset.
		overlaps := s.Read.After(began) && !s.Read.After(r.Now)
		// A switch with nothing to print looks like one that did not answer.
		if answered := ports != nil || complete; answered && !overlaps {
			r.readSwitch(guid, ports, complete, allowed, troubles)
		}
		for _, number := range slices.Sorted(maps.Keys(s.Ports)) {
			if _, cabled := allowed[Port{guid, number}]; cabled && s.Ports[number].saturated() && s.Ports[number].Stuck == "" {
				r.Log.Saturated = append(r.Log.Saturated, Port{guid, number})
			}
		}
	}
	r.Log.Troubles = troubles.Since(r.Now.Add(-r.Quiet))
}

func (r Recorder) readSwitch(guid topology.GUID, ports map[uint16]Counters, complete bool, allowed map[Port]allowance, troubles Troubles) {
	s := r.Memory[guid]
	if s.Ports == nil {
		s.Ports = map[uint16]*watch{}
	}
	maps.DeleteFunc(s.Ports, func(number uint16, _ *watch) bool {
		port := Port{guid, number}
		if troubles[port].Undated { // this reading tells whether the errors go on
			delete(troubles, port)
		}
		_, listed := ports[number]
		return complete && !listed // it has been reset
	})
	for number, counters := range ports {
		port, t := Port{guid, number}, Trouble{}
		if s.Ports[number] == nil {
			s.Ports[number] = &watch{}
		}
		linkDowns, cabled := allowed[port]
		if !cabled {
			linkDowns = hostLinkDowns
		}
		if !s.Read.IsZero() {
			t = s.Ports[number].observe(counters, r.Now.Sub(s.Read), linkDowns)
		} else if s.Ports[number].Counters = counters; counters.LinkDowns >= manyLinkDowns && counters.errors() >= manyErrors {
			t = undated(counters) // either count alone may come from years of reboots
		}
		if t.Port, t.Last = port, r.Now; t.Kind != "" {
			troubles.Add(t)
		}
	}
	s.Read = r.Now
}
