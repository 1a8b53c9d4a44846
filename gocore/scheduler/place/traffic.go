package place

import "math"

// pattern is one job's traffic. Its unit, a flow, is what one host sends.
type pattern struct {
	nodes   int
	perPair float64 // of a host's flow, the part that goes to each other host
	// A job of unknown traffic counts as halo, which lies between the other two.
	allToAll, allReduce bool
}

func newPattern(traffic Traffic, nodes int) pattern {
	return pattern{nodes, 1 / float64(max(nodes-1, 1)), traffic == AllToAll, traffic == AllReduce}
}

// flows is what leaves a group that holds inside of the job's hosts.
func (p *pattern) flows(inside int) float64 {
	outside := p.nodes - inside
	pairs := float64(inside*outside) * p.perPair
	switch {
	case p.allToAll || pairs == 0:
		return pairs
	case p.allReduce:
		return 1 // a ring leaves a group once
	}
	return min(pairs, surface(min(inside, outside)))
}

// most inverts flows: a group stays within limit if it holds at most this many
// hosts or, flows being symmetric, all but this many.
func (p *pattern) most(limit float64) int {
	if limit < 1-1e-9 {
		return 0
	}
	n := float64(p.nodes)
	square := n*n - 4*limit*(n-1)
	if p.allReduce || square <= 0 {
		return p.nodes
	}
	hosts := (n - math.Sqrt(square)) / 2
	if !p.allToAll {
		hosts = max(hosts, limit*math.Sqrt(limit))
	}
	return min(int(hosts+1e-6), p.nodes)
}

// surface is the face of a cube of hosts, which is what a halo exchange sends across.
func surface(hosts int) float64 {
	if hosts < len(surfaces) {
		return surfaces[hosts]
	}
	return math.Cbrt(float64(hosts * hosts))
}

var surfaces = func() (table [1025]float64) {
	for hosts := range table {
		table[hosts] = math.Cbrt(float64(hosts * hosts))
	}
	return table
}()
