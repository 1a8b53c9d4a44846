package engine

import (
	"cmp"
	"math"
	"slices"

	"sfabric/gocore/site/config"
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
	// part is the room that a node needs, unless the job names it.
	part float64
}

func (s *shape) admits(o Offer) bool { return o.Required || o.Room > 0 && o.Room >= s.part-slack }

// demand is what a job needs beyond the nodes that it names.
type demand struct {
	named int
	room  float64
}

func demandBeyond(offers []Offer) demand {
	d := demand{room: 1}
	for _, o := range offers {
		if o.Required {
			d.named, d.room = d.named+1, d.room-o.Room
		}
	}
	return d
}

// part splits the demand equally, for a job of that many nodes in all.
func (d demand) part(nodes int) float64 {
	if nodes <= d.named {
		return math.Inf(1)
	}
	return d.room / float64(nodes-d.named)
}

// nodes is how many the job takes in all, if the others are like o.
func (d demand) nodes(o Offer) int { return d.named + max(0, int(math.Ceil(d.room/o.Room-slack))) }

// shapes returns the ways to run a job on free resources, fewest nodes first.
// They keep to the nodes that Slurm's weights, and then the packing, put first.
func shapes(q *Query, offers []Offer, pack config.Pack) []shape {
	if ways, ok := alike(q, offers, pack); ok {
		return ways
	}
	d := demandBeyond(offers)
	offers = usable(offers, shape{part: d.part(q.Max)})
	if len(offers) < max(q.Min, 1) {
		return nil
	}
	want := min(max(q.Want, q.Min, 1), len(offers))
	offers, forced := leading(offers, want, pack)
	if want = max(want, d.named); want == d.named && d.room > slack {
		want++
	}
	var found []shape
	for _, nodes := range counts(offers, d, want, q.Max) {
		found = append(found, shape{nodes, offers, max(forced, d.named), d.part(nodes)})
	}
	return found
}

// alike is the short way for the usual case, in which any node is as good as
// another and the job's count of them suffices.
func alike(q *Query, offers []Offer, pack config.Pack) ([]shape, bool) {
	if pack != "" || q.Want < 1 || len(offers) < q.Want {
		return nil, false
	}
	s, weight := shape{nodes: q.Want, offers: offers, part: 1 / float64(q.Want)}, offers[0].Weight
	for i := range offers {
		if o := &offers[i]; o.Required || o.Weight != weight || o.Room < s.part {
			return nil, false
		}
	}
	return []shape{s}, true
}

// usable moves to the front, and returns, the offers that the widest shape admits.
func usable(offers []Offer, widest shape) []Offer {
	kept := 0
	for i, o := range offers {
		switch {
		case o.Required && o.Room == 0:
			return nil
		case widest.admits(o):
			offers[kept], offers[i] = o, offers[kept]
			kept++
		}
	}
	return offers[:kept]
}

// leading returns the fewest ranks of offers that suffice, or none. The job is
// forced to take all but the last rank, as it is by stock Slurm.
func leading(offers []Offer, want int, pack config.Pack) (enough []Offer, forced int) {
	first := offers[0]
	if pack == "" && !slices.ContainsFunc(offers, func(o Offer) bool { return o.Required || o.Weight != first.Weight }) {
		return offers, 0
	}
	slices.SortFunc(offers, func(a, b Offer) int { return compareRank(a, b, pack) })
	room := 0.0
	for i, o := range offers {
		room += o.Room
		if i+1 < len(offers) && compareRank(o, offers[i+1], pack) == 0 {
			continue
		}
		if i+1 >= want && room >= 1-slack {
			return offers[:i+1], forced
		}
		forced = i + 1
	}
	return nil, 0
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
func counts(offers []Offer, d demand, low, high int) []int {
	if high = min(high, len(offers)); low > high {
		return nil
	}
	least := shape{part: d.part(low)}
	if !slices.ContainsFunc(offers, func(o Offer) bool { return !least.admits(o) }) {
		return []int{low}
	}
	entering, idle := make([]int32, high+1), make([]bool, high+1)
	for _, o := range offers {
		if least.admits(o) {
			entering[low]++
		} else if n := max(low, d.nodes(o)); n <= high {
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
