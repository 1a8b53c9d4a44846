package place

import (
	"math/bits"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"sfabric/topology"
)

// census counts the hosts that one request may take.
type census struct {
	// Sets, as the words of a bitset. The required hosts are in neither of the others.
	free, shared, must []uint64

	required      []take
	requiredUnder tally
	requiredClass int // the slowest among them
	missing       int // hosts still to choose

	offered   []uint64  // the part of free that is being searched
	inCell    []int     // offered hosts
	cellCost  []float64 // their mean HostCost
	inClasses [][]int32 // [c][g]: offered hosts of class c or faster in group g
}

// take is some of a cell's hosts.
type take struct{ cell, hosts int }

func newCensus(p *Placer) census {
	words := (len(p.tree.Hosts) + 63) / 64
	c := census{
		free: make([]uint64, words), shared: make([]uint64, words), must: make([]uint64, words),
		requiredUnder: newTally(p.tree), inCell: make([]int, len(p.cells)), cellCost: make([]float64, len(p.cells)),
	}
	for range p.classes {
		c.inClasses = append(c.inClasses, make([]int32, len(p.groups)))
	}
	return c
}

// load copies a caller's set, which may be nil or of another length than the tree.
func (s *search) load(words []uint64, set *bitset.BitSet) {
	clear(words[copy(words, wordsOf(set)):])
	if tail := len(s.cellOf) % 64; tail > 0 {
		words[len(words)-1] &= 1<<tail - 1
	}
}

func wordsOf(set *bitset.BitSet) []uint64 {
	if set == nil {
		return nil
	}
	return set.Words()
}

func (s *search) readSets() {
	s.load(s.free, s.Free)
	s.load(s.shared, s.Shared)
	s.load(s.must, s.Required)
	s.missing = s.Nodes
	for i, must := range s.must {
		s.free[i] &^= must
		s.shared[i] &= s.free[i]
		s.missing -= bits.OnesCount64(must)
	}
	s.required, s.requiredClass = s.required[:0], 0
	s.requiredUnder.reset()
	if s.missing == s.Nodes {
		return
	}
	for i := range s.cells {
		if hosts := s.cells[i].count(s.must); hosts > 0 {
			s.required = append(s.required, take{i, hosts})
			s.requiredUnder.add(s.cells[i].leaf, hosts)
			s.requiredClass = max(s.requiredClass, s.cells[i].class)
		}
	}
}

// count makes offered the set that is searched.
func (s *search) count(offered []uint64) {
	s.offered = offered
	for c, under := range s.inClasses {
		clear(under)
		for _, i := range s.classes[c].cells {
			cell := &s.cells[i]
			hosts := cell.count(offered)
			s.inCell[i] = hosts
			for g := cell.leaf; hosts > 0 && g != topology.NoGroup; g = s.requiredUnder.parents[g] {
				under[g] += int32(hosts)
			}
		}
		if c > 0 {
			for g, faster := range s.inClasses[c-1] {
				under[g] += faster
			}
		}
	}
	if s.HostCost != nil {
		for i, hosts := range s.inCell {
			if hosts > 0 {
				s.spare = s.cells[i].appendHosts(s.spare[:0], offered)
				s.cellCost[i] = s.sumHostCost(s.spare) / float64(hosts)
			}
		}
	}
}

// hostCost reads HostCost, in which a missing or senseless entry is 0.
func (s *search) hostCost(host int) float32 {
	if host < len(s.HostCost) && s.HostCost[host] > 0 {
		return min(s.HostCost[host], 1)
	}
	return 0
}

func (s *search) sumHostCost(hosts []int) (sum float64) {
	for _, h := range hosts {
		sum += float64(s.hostCost(h))
	}
	return sum
}

// leastUsed returns the free hosts that cost no more than the rank-th cheapest.
func (s *search) leastUsed(rank int) []uint64 {
	s.spare = s.spare[:0]
	for i := range s.cells {
		s.spare = s.cells[i].appendHosts(s.spare, s.free)
	}
	ceiling := s.nthCost(s.spare, rank)
	s.narrowed = append(s.narrowed[:0], s.free...)
	for _, h := range s.spare {
		if s.hostCost(h) > ceiling {
			s.narrowed[h/64] &^= 1 << (h % 64)
		}
	}
	return s.narrowed
}

// nthCost is the rank-th least cost of hosts, from 1. It sorts only the costs that
// fall in the same one of 256 bands.
func (s *search) nthCost(hosts []int, rank int) float32 {
	var bands [256]int
	for _, h := range hosts {
		bands[uint8(s.hostCost(h)*255)]++
	}
	for band, count := range bands {
		if rank -= count; rank > 0 {
			continue
		}
		s.costs = s.costs[:0]
		for _, h := range hosts {
			if cost := s.hostCost(h); int(cost*255) == band {
				s.costs = append(s.costs, cost)
			}
		}
		slices.Sort(s.costs)
		return s.costs[rank+count-1]
	}
	return 1
}
