package place

import (
	"slices"

	"github.com/bits-and-blooms/bitset"

	"sfabric/topology"
)

// nameplate is the least share of a link's named rate that is payload: people
// say 56G for 4xFDR, which carries 54.5.
const nameplate = 0.97

// Meets reports whether a modelled rate satisfies a rate that someone asked for.
func Meets(gbps, asked float64) bool { return gbps >= asked*nameplate }

// IdleGbps is the best rate that Place finds for a job of that size and traffic
// when nothing else runs, among the given hosts or, if nil, all. It is 0 if the job
// does not fit. A floor above it is not worth waiting for. It costs as much as Place.
func (p *Placer) IdleGbps(nodes int, traffic Traffic, among *bitset.BitSet) float64 {
	if p.empty == nil {
		speedOnly := DefaultSettings()
		speedOnly.Weight[0], speedOnly.Reserve = 1e6, 0
		p.empty = newPlacer(p.tree, p.layout, speedOnly)
	}
	if among == nil {
		among = p.empty.idle
	}
	decision, _ := p.empty.Place(Request{Job: Job{Level: BestLevel, Traffic: traffic}, Nodes: nodes, Free: among})
	return decision.Chosen.Gbps
}

// Rates is the host rate that each level, from 1, can expect on a fabric.
type Rates [levels]float64

// LevelRates gives level 1 the fastest host's rate, and each other level the rate
// in the middle of its fifth of the hosts, ranked by speed.
func LevelRates(tree *topology.Tree) (rates Rates) {
	if len(tree.Hosts) == 0 {
		return rates
	}
	ranked := make([]float64, len(tree.Hosts))
	for h, host := range tree.Hosts {
		ranked[h] = host.Gbps
	}
	slices.Sort(ranked)
	slices.Reverse(ranked)
	for level := range rates {
		rates[level] = ranked[len(ranked)*(2*level+1)/(2*levels)]
	}
	rates[0] = ranked[0]
	return rates
}

// LevelFor is the least entitled level that meets a demand, or level 1 if none does.
func (r Rates) LevelFor(gbps float64) Level {
	level := WorstLevel
	for level > BestLevel && !Meets(r[level.index()], gbps) {
		level--
	}
	return level
}
