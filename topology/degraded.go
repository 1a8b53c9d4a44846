package topology

// Degraded is a cable that runs below its neighbours, or at a rate that neither end could name.
type Degraded struct {
	Cable
	Expected Rate
}

// Narrow reports whether the cable lost lanes, as opposed to speed.
func (d Degraded) Narrow() bool { return d.Rate.Lanes > 0 && d.Rate.Lanes < d.Expected.Lanes }

// DegradedCables compares a host's cable with those of the other hosts on its
// switch. It compares a trunk with what both its switches usually do, so an old
// island's cables to a new core are sound.
func (f *Fabric) DegradedCables() (degraded []Degraded) {
	type usual struct{ host, best Rate }
	usualAt := map[int32]usual{}
	for i, ports := range f.Ports() {
		if f.Devices[i].Kind != Switch {
			break
		}
		hosts, trunks := Tally{}, Tally{}
		for _, c := range ports {
			if f.Trunk(c) {
				trunks[c.Rate]++
			} else if f.carriesHost(c) {
				hosts[c.Rate]++
			}
		}
		u := usual{hosts.Usual(), trunks.Usual()}
		if u.host.Gbps > u.best.Gbps {
			u.best = u.host
		}
		usualAt[int32(i)] = u
	}
	for _, c := range f.Cables {
		expected := usualAt[c.A.Device].host
		if f.Trunk(c) {
			expected = slower(usualAt[c.A.Device].best, usualAt[c.B.Device].best)
		} else if !f.carriesHost(c) {
			continue
		}
		// One lane is a fault even where most cables have it, except as a split of NDR or later.
		if c.Rate.Lanes == 1 && c.Rate.Gbps < 100 && expected.Gbps <= c.Rate.Gbps {
			expected = NewRate(4, c.Rate.Speed)
		}
		if f.Present(c) && (c.Rate.Gbps < expected.Gbps || c.Rate.Gbps == 0) {
			degraded = append(degraded, Degraded{c, expected})
		}
	}
	return degraded
}

func (f *Fabric) carriesHost(c Cable) bool {
	d := f.Devices[c.B.Device]
	return d.Kind == Adapter && !isAggregationNode(d.Description)
}
