package clustersim

import (
	"math"

	"sfabric/gocore/site/config"
	"sfabric/gocore/submit/dispatch"
)

// Policy is a way to pick clusters.
type Policy struct {
	Name string
	// begin returns the picker for one replay.
	begin func(*World, []cluster) picker
}

type picker func(*Task) int

// Baselines see the clusters' state as it is at that instant, and where two
// clusters tie they keep a task at home, with its data.
var Baselines = []Policy{
	{"round-robin", roundRobin},
	{"most-free", least(func(c *cluster, _ *Task) float64 { return float64(c.queuedNodes - c.free) })},
	{"earliest-start", least(func(c *cluster, t *Task) float64 { return c.wait(int(t.nodes)) })},
}

// roundRobin keeps a turn for CPU tasks and one for GPU tasks.
func roundRobin(w *World, clusters []cluster) picker {
	last := map[bool]int{}
	return func(t *Task) int {
		kind := w.sites[t.home].gpu == ""
		c := (last[kind] + 1) % len(clusters)
		for !w.fits(t, c) {
			c = (c + 1) % len(clusters)
		}
		last[kind] = c
		return c
	}
}

func least(cost func(*cluster, *Task) float64) func(*World, []cluster) picker {
	return func(w *World, clusters []cluster) picker {
		return func(t *Task) int {
			best, lowest := int(t.home), cost(&clusters[t.home], t)
			for c := range clusters {
				if w.fits(t, c) {
					if value := cost(&clusters[c], t); value < lowest {
						best, lowest = c, value
					}
				}
			}
			return best
		}
	}
}

// publishSeconds is the most that a published use may be behind.
const publishSeconds = 15

// Sfabric picks as sfabric submit does: from published use, and each slurmctld's
// estimate of the wait.
func Sfabric(weights config.Weights) Policy {
	return Policy{"sfabric", func(w *World, clusters []cluster) picker {
		offers, demand, published := make([]dispatch.Offer, len(clusters)), make([]int, len(clusters)), math.Inf(-1)
		return func(t *Task) int {
			if t.submit >= published+publishSeconds {
				published = t.submit
				for c := range clusters {
					demand[c] = clusters[c].hosts - clusters[c].free + clusters[c].queuedNodes
				}
			}
			for c := range clusters {
				o := &offers[c]
				if o.Filtered = "unfit"; w.fits(t, c) {
					o.Filtered, o.Freshness, o.Affinity = "", 1, w.sites[t.home].affinity[c]
					o.Room = dispatch.Room(float64(clusters[c].hosts), float64(demand[c]+int(t.nodes)))
					o.WaitSeconds, o.StartupSeconds, o.TransferSeconds = clusters[c].wait(int(t.nodes)), startupSeconds, w.transfer(t, c)
				}
			}
			return dispatch.Rank(offers, weights)
		}
	}}
}
