package engine

import (
	"math"

	"sfabric/gocore/site/config"
)

// packRank orders nodes for a way of packing, the best first.
func packRank(o Offer, pack config.Pack) float64 {
	slots := math.Floor(o.Room + slack)
	switch {
	case pack == config.Spread && slots > 0:
		return -slots
	case pack == config.Spread:
		return -o.Room
	case pack == config.Fill && slots > 0:
		return slots
	case pack == config.Fill:
		return math.Inf(1)
	}
	return 0
}

// capSlots makes packing count only the idle slots that slots= leaves a node.
func capSlots(offers []Offer, terms terms, running map[uint32]int) {
	if terms.Slots > 0 && terms.Pack != "" {
		for i, o := range offers {
			offers[i].Room = min(o.Room, float64(terms.Slots-running[o.Node]))
		}
	}
}

// family is the jobs that one slots= limit counts together.
type family struct {
	user uint32
	name string
}

// slotCounts has how many jobs of a family run on each node.
type slotCounts map[family]map[uint32]int

func (s slotCounts) add(f family, nodes []uint32, jobs int) {
	if s[f] == nil {
		s[f] = map[uint32]int{}
	}
	for _, node := range nodes {
		if s[f][node] += jobs; s[f][node] == 0 {
			delete(s[f], node)
		}
	}
	if len(s[f]) == 0 {
		delete(s, f)
	}
}
