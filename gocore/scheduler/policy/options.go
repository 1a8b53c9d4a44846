package policy

import (
	"cmp"
	"slices"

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
		hosts, price, counted := class.Hosts.Intersection(among), 0.0, 0
		for next := slowest; hosts.Any(); next-- {
			count := min(int(hosts.Count()), nodes)
			price, counted = price+c.price(next)*float64(count-counted), count
			if c.fitsIn(hosts, c.q.EmptyRoom) {
				options = append(options, option{hosts, slowest, class.Gbps, c.costAt(class.Gbps, price/float64(counted))})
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

func (c *choice) price(class int) float64 {
	if c.prices == nil {
		return 0
	}
	return c.prices[class]
}

// costAt is an option's cost at a rate, on hosts of that mean price.
func (c *choice) costAt(gbps, price float64) float64 {
	return 1 + c.machine.CostAt(c.terms.Job, c.nodes(), gbps, price).Total()
}

// costOf is the cost of some hosts, as an option.
func (c *choice) costOf(hosts []int) float64 {
	price, slowest := 0.0, 0
	for _, h := range hosts {
		price, slowest = price+c.price(c.machine.ClassOf(h)), max(slowest, c.machine.ClassOf(h))
	}
	return c.costAt(c.machine.Classes[slowest].Gbps, price/float64(len(hosts)))
}
