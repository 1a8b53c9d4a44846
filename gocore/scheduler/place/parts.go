package place

import (
	"cmp"
	"math"
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// whole is the room of one job, less rounding, so that three thirds make a whole.
const whole = 1 - 1e-5

// RoomIn sums the room of some hosts.
func (s Size) RoomIn(hosts ...int) (room float64) {
	if s.Room == nil {
		return float64(len(hosts)) / float64(s.Nodes)
	}
	for _, h := range hosts {
		room += float64(s.Room[h])
	}
	return room
}

// Holds reports whether that many hosts with that much room are enough for the job.
func (s Size) Holds(hosts int, room float64) bool { return hosts >= s.Nodes && room >= whole }

// FitsIn reports whether some hosts of a set hold the job.
func (s Size) FitsIn(set *bitset.BitSet) bool {
	if count := int(set.Count()); s.Room == nil || count < s.Nodes {
		return count >= s.Nodes
	}
	return s.FitsWith(&bitset.BitSet{}, set)
}

// FitsWith is FitsIn for a job that must take some of the set. Room must be set.
func (s Size) FitsWith(required, set *bitset.BitSet) bool {
	hosts := append(Members(required), s.roomiestFirst(Members(set.Difference(required)))...)
	return int(required.Count()) <= s.MaxNodes && s.Holds(len(hosts), s.RoomIn(hosts[:min(len(hosts), s.MaxNodes)]...))
}

func (s Size) roomiestFirst(hosts []int) []int {
	slices.SortStableFunc(hosts, func(a, b int) int { return cmp.Compare(s.Room[b], s.Room[a]) })
	return hosts
}

// keepToEqualParts finds the fewest nodes that each hold an equal part of what the
// required ones leave over, and drops the hosts with less room. Any of the rest will do.
func (f *filler) keepToEqualParts() bool {
	left := whole - f.r.RoomIn(f.taken...)
	if left <= 0 && len(f.taken) >= f.nodes {
		f.nodes = len(f.taken)
		return f.nodes <= f.r.MaxNodes
	}
	hosts := f.r.roomiestFirst(Members(f.among))
	for more := max(f.nodes-len(f.taken), 1); more <= min(len(hosts), f.r.MaxNodes-len(f.taken)); more++ {
		if part := left / float64(more); f.r.RoomIn(hosts[more-1]) >= part {
			f.nodes = len(f.taken) + more
			f.among = f.NewSet(slices.DeleteFunc(hosts, func(h int) bool { return f.r.RoomIn(h) < part })...)
			return true
		}
	}
	return false
}

// unequalParts proposes, for hosts that differ in room, the roomiest hosts of the
// lowest groups that hold the job.
func (f *filler) unequalParts() (sets [][]int) {
	if f.r.MaxNodes == 1 {
		return nil
	}
	lowest := math.MaxInt
	var visit func(groups []int)
	visit = func(groups []int) {
		for _, g := range groups {
			if len(sets) == scopesPerTier && f.heights[g] == 0 && lowest == 0 {
				return
			}
			hosts := f.roomiestUnder(g)
			if hosts == nil {
				continue
			}
			if f.heights[g] < lowest {
				lowest, sets = f.heights[g], nil
			}
			if f.heights[g] == lowest && len(sets) < scopesPerTier {
				sets = append(sets, hosts)
			}
			visit(f.Tree.Groups[g].Children)
		}
	}
	visit(f.Tree.Roots)
	return sets
}

// roomiestUnder returns nil if the group does not hold the job.
func (f *filler) roomiestUnder(group int) []int {
	if f.CountUnder(group, f.required) < len(f.taken) || f.CountUnder(group, f.among)+len(f.taken) < f.nodes {
		return nil
	}
	hosts, room := slices.Clone(f.taken), f.r.RoomIn(f.taken...)
	for _, h := range f.r.roomiestFirst(f.appendUnder(nil, group, f.among)) {
		if f.r.Holds(len(hosts), room) {
			break
		}
		hosts, room = append(hosts, h), room+f.r.RoomIn(h)
	}
	if !f.r.Holds(len(hosts), room) || len(hosts) > f.r.MaxNodes {
		return nil
	}
	slices.Sort(hosts)
	return hosts
}
