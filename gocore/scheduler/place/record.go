package place

import (
	"slices"

	"sfabric/topology"
)

// record describes the chosen quote and its best rivals: first those of other
// rates, which say most about the choice, and then those in other places.
func (s *search) record(hosts []int, chosen int) Decision {
	var buffer [1 + runnersUp]quote
	shown := append(buffer[:0], s.quotes[chosen])
	for _, anyPlace := range [...]bool{true, false} {
		for len(shown) < len(buffer) {
			rival := s.bestUnlike(shown, anyPlace)
			if rival == nil {
				break
			}
			shown = append(shown, *rival)
		}
	}
	d := Decision{Hosts: hosts, Chosen: s.describe(shown[0], hosts)}
	rivals := shown[1:]
	slices.SortStableFunc(rivals, func(a, b quote) int {
		if a.beats(&b) {
			return -1
		}
		return 1
	})
	d.RunnersUp = slices.Grow(d.RunnersUp, len(rivals))
	for _, q := range rivals {
		d.RunnersUp = append(d.RunnersUp, s.describe(q, []int{q.slow}))
	}
	return d
}

// bestUnlike passes over quotes at a pace already shown, in any place or in the same one.
func (s *search) bestUnlike(shown []quote, anyPlace bool) (best *quote) {
next:
	for i := range s.quotes {
		q := &s.quotes[i]
		if best != nil && !q.beats(best) {
			continue
		}
		for j := range shown {
			if q.pace == shown[j].pace && (anyPlace || q.where == shown[j].where) {
				continue next
			}
		}
		best = q
	}
	return best
}

// describe names a quote's parts. Hosts must include its slowest.
func (s *search) describe(q quote, hosts []int) Candidate {
	c := Candidate{Where: "several fabrics", Leaves: q.leaves, Cost: q.cost}
	if q.where != topology.NoGroup {
		c.Where = s.tree.Groups[q.where].Name
	}
	if q.uplink != topology.NoGroup {
		c.Gbps, c.Bottleneck = s.network.topGbps/q.pace, "uplink of "+s.tree.Groups[q.uplink].Name
		return c
	}
	slowest := &s.tree.Hosts[hosts[0]]
	for _, h := range hosts {
		if s.tree.Hosts[h].Gbps < slowest.Gbps {
			slowest = &s.tree.Hosts[h]
		}
	}
	c.Gbps, c.Bottleneck = slowest.Gbps, "cable of "+slowest.Name
	return c
}
