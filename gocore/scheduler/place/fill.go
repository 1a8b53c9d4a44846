package place

import (
	"math"
	"slices"
)

// routedShare is the part of an uplink that blocks which a job fills if it has the
// choice. Static routes load its cables unevenly, so it delivers less than their sum.
const routedShare = 0.75

// limit is what a set may put on each uplink.
type limit struct {
	pace     float64 // the job's own must be no worse
	harmless bool    // and no running job may slow
	roomy    bool    // and the job keeps to routedShare
}

// filler lays a job out under one group, within a limit.
type filler struct {
	class int // the slowest allowed
	// By group, as of the last measure:
	room  []int // the most hosts that it can give
	small []int // see pattern.most

	takes []take
	order []ranked // a stack: the children of each group being filled
}

func newFiller(p *Placer) filler {
	return filler{room: make([]int, len(p.groups)), small: make([]int, len(p.groups))}
}

// measure returns the hosts that g can give if its own uplink is no concern.
func (s *search) measure(g int, l limit) (hosts int) {
	eligible, children := s.inClasses[s.class], s.groups[g].children
	if len(children) == 0 {
		return int(eligible[g])
	}
	for _, child := range children {
		room := int(eligible[child])
		if room > 0 {
			if len(s.groups[child].children) > 0 {
				room = s.measure(child, l)
			}
			u := &s.network.uplinks[child]
			flows := l.pace/u.pace - u.load
			if l.roomy && s.groups[child].blocks() {
				flows = routedShare*l.pace/u.pace - u.load
			}
			if l.harmless {
				flows = min(flows, s.network.slack(u)/s.share)
			}
			s.small[child] = s.most(flows)
			room = s.allowed(child, min(room, s.missing))
		}
		s.room[child] = room
		hosts += room
	}
	return hosts
}

// allowed cuts a number of hosts down to what g's uplink can carry.
func (s *search) allowed(g, hosts int) int {
	required := s.requiredUnder.hosts[g]
	if required+hosts >= s.Nodes-s.small[g] {
		return hosts
	}
	return max(0, min(hosts, s.small[g]-required))
}

// fill takes up to want hosts under g, from its cheapest children first, and
// returns how many it got.
func (s *search) fill(g, want int) (got int) {
	if len(s.groups[g].children) == 0 {
		return s.fillLeaf(g, want)
	}
	base := len(s.order)
	order := s.rankChildren(g, want)
	for i := 0; i < len(order) && got < want; i++ {
		if i > 0 && s.room[order[i].index()] > want-got {
			s.bestFitFirst(order[i:], want-got)
		}
		child := order[i].index()
		if hosts := s.allowed(child, min(s.room[child], want-got)); hosts > 0 {
			got += s.fill(child, hosts)
		}
	}
	s.order = s.order[:base]
	return got
}

func (s *search) rankChildren(g, want int) []ranked {
	base, inSmallParts := len(s.order), 0
	for _, child := range s.groups[g].children {
		if hosts := min(s.room[child], want); hosts > 0 {
			s.order = append(s.order, rank(s.score(child, hosts), child))
			inSmallParts += min(hosts, s.small[child])
		}
	}
	order := s.order[base:]
	slices.Sort(order)
	if inSmallParts < want { // one child must hold most of the job, so it goes first
		if i := slices.IndexFunc(order, func(r ranked) bool { return s.room[r.index()] > s.small[r.index()] }); i > 0 {
			order[0], order[i] = order[i], order[0]
		}
	}
	return order
}

// bestFitFirst brings forward the group that holds the last hosts most cheaply.
func (s *search) bestFitFirst(order []ranked, hosts int) {
	best, least := 0, unbounded
	for i, entry := range order {
		if g := entry.index(); s.room[g] >= hosts && s.allowed(g, hosts) == hosts {
			if score := s.score(g, hosts); score < least {
				best, least = i, score
			}
		}
	}
	order[0], order[best] = order[best], order[0]
}

// fillLeaf takes the slowest eligible hosts first.
func (s *search) fillLeaf(leaf, want int) (got int) {
	for i := s.groups[leaf].firstCell; i < s.groups[leaf].endCell && got < want; i++ {
		if hosts := min(s.inCell[i], want-got); hosts > 0 && s.cells[i].class <= s.class {
			s.takes = append(s.takes, take{i, hosts})
			got += hosts
		}
	}
	return got
}

// ranked packs a score, which is not negative, and an index so that they sort as a number.
type ranked uint64

func rank(score float64, index int) ranked {
	return ranked(math.Float32bits(float32(max(score, 0))))<<32 | ranked(index)
}

func (r ranked) index() int { return int(uint32(r)) }

// keepLeast adds r to a sorted list of at most n entries.
func keepLeast(list []ranked, r ranked, n int) []ranked {
	if len(list) == n {
		if r > list[n-1] {
			return list
		}
		list = list[:n-1]
	}
	at, _ := slices.BinarySearch(list, r)
	return slices.Insert(list, at, r)
}
