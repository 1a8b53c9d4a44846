package policy

import (
	"cmp"
	"slices"

	"sfabric/gocore/scheduler/place"

	"github.com/bits-and-blooms/bitset"
)

// option is a way to run a job at one rate: on one class of hosts or, if that is too
// small, on it and the next faster ones.
type option struct {
	hosts *bitset.BitSet
	class int // the slowest
	gbps  float64
	// cost is the time that the job and the others lose by it, plus the job's own, which is 1.
	cost float64
}

// options returns the ways to run the job on some hosts once they are empty, the cheapest first.
func (c *choice) options(among *bitset.BitSet) (options []option) {
	classes, nodes := c.machine.Classes, c.nodes()
	for slowest, class := range classes {
		hosts, taken, counted := class.Hosts.Intersection(among), place.ByClass{}, 0
		for next := slowest; hosts.Any(); next-- {
			count := min(int(hosts.Count()), nodes)
			taken[next], counted = count-counted, count
			if c.fitsIn(hosts, c.q.EmptyRoom) {
				options = append(options, option{hosts, slowest, class.Gbps, c.costAt(slowest, taken)})
				break
			}
			if next == 0 {
				break
			}
			hosts.InPlaceUnion(classes[next-1].Hosts.Intersection(among))
		}
	}
	slices.SortStableFunc(options, func(a, b option) int { return cmp.Compare(a.cost, b.cost) })
	return options
}

// costAt is an option's cost on so many hosts of each class, at the rate of the slowest.
func (c *choice) costAt(slowest int, hosts place.ByClass) float64 {
	return 1 + c.machine.CostAt(c.terms.Job, c.nodes(), c.machine.Classes[slowest].Gbps, c.hostPrice(hosts)).Total()
}

// costOf is the cost of some hosts, as an option.
func (c *choice) costOf(hosts []int) float64 {
	taken, slowest := place.ByClass{}, 0
	for _, h := range hosts {
		taken[c.machine.ClassOf(h)]++
		slowest = max(slowest, c.machine.ClassOf(h))
	}
	return c.costAt(slowest, taken)
}
