package engine

import (
	"cmp"
	"math"
	"slices"

	"sfabric/gocore/config"
)

const (
	// slack absorbs rounding, so that three rooms of a third make a whole.
	slack = 1e-9
	// maxShapes bounds the node counts tried on a site with nodes of several sizes.
	maxShapes = 3
)

// shape reduces a job to a count of nodes, any of which will do.
type shape struct {
	nodes  int
	offers []Offer
	// forced is how many of the first offers the job must take, where admitted.
	forced int
}

// admits reports whether the node holds an equal part of the job.
func (s shape) admits(o Offer) bool { return o.Required || o.Room*float64(s.nodes) >= 1-slack }

// need is how many nodes like o the job takes.
func need(o Offer) int { return int(math.Ceil(1/o.Room - slack)) }

// shapes returns the ways to run a job on free resources, fewest nodes first.
// They keep to the nodes that Slurm's weights, and then the packing, put first.
func shapes(q *Query, offers []Offer, pack config.Pack) []shape {
	offers = usable(offers, q.Max)
	if len(offers) < max(q.Min, 1) {
		return nil
	}
	want := min(max(q.Want, q.Min, 1), len(offers))
	offers, forced, required := leading(offers, want, pack)
	if required == len(offers) && required > 0 {
		return []shape{{required, offers, forced}}
	}
	var found []shape
	for _, nodes := range counts(offers, max(want, required), q.Max) {
		found = append(found, shape{nodes, offers, forced})
	}
	return found
}

// usable moves to the front, and returns, the offers that can hold their part.
func usable(offers []Offer, maxNodes int) []Offer {
	kept := 0
	for i, o := range offers {
		switch {
		case o.Required && o.Room == 0:
			return nil
		case shape{nodes: maxNodes}.admits(o):
			offers[kept], offers[i] = o, offers[kept]
			kept++
		}
	}
	return offers[:kept]
}

// leading returns the fewest ranks of offers that suffice, or none. The job is
// forced to take all but the last rank, as it is by stock Slurm.
func leading(offers []Offer, want int, pack config.Pack) (enough []Offer, forced, required int) {
	first := offers[0]
	if pack == "" && !slices.ContainsFunc(offers, func(o Offer) bool { return o.Required || o.Weight != first.Weight }) {
		return offers, 0, 0
	}
	slices.SortFunc(offers, func(a, b Offer) int { return compareRank(a, b, pack) })
	room := 0.0
	for i, o := range offers {
		if room += o.Room; o.Required {
			required++
		}
		if i+1 < len(offers) && compareRank(o, offers[i+1], pack) == 0 {
			continue
		}
		if i+1 >= want && room >= 1-slack {
			return offers[:i+1], max(forced, required), required
		}
		forced = i + 1
	}
	return nil, 0, 0
}

func compareRank(a, b Offer, pack config.Pack) int {
	switch {
	case a.Required && b.Required:
		return 0
	case a.Required:
		return -1
	case b.Required:
		return 1
	case a.Weight != b.Weight:
		return cmp.Compare(a.Weight, b.Weight)
	}
	return cmp.Compare(packRank(a, pack), packRank(b, pack))
}

// counts returns the least node count, from low to high, for which that many
// offers are admitted, and then the counts that admit idle nodes of smaller kinds.
func counts(offers []Offer, low, high int) []int {
	if high = min(high, len(offers)); low > high {
		return nil
	}
	least := shape{nodes: low}
	if !slices.ContainsFunc(offers, func(o Offer) bool { return !least.admits(o) }) {
		return []int{low}
	}
	entering, idle := make([]int32, high+1), make([]bool, high+1)
	for _, o := range offers {
		if least.admits(o) {
			entering[low]++
		} else if n := need(o); n <= high {
			entering[n]++
			idle[n] = idle[n] || !o.Shared
		}
	}
	var found []int
	for n, admitted := low, 0; n <= high && len(found) < maxShapes; n++ {
		if admitted += int(entering[n]); admitted >= n && (found == nil || idle[n] && found[0] > 1) {
			found = append(found, n)
		}
	}
	return found
}
