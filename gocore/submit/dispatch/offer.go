// Package dispatch picks the clusters for a job: it filters them, scores the
// rest, and shares replicas by score. It keeps no state, so it needs no leader.
package dispatch

import (
	"cmp"
	"math"
	"slices"
	"time"

	"sfabric/gocore/site/config"
	"sfabric/gocore/site/slurm"
)

// Offer is every term of one cluster's score for one job.
type Offer struct {
	Cluster string `json:"cluster"`
	// Filtered says why the cluster cannot have the job; "" if it can.
	Filtered string `json:"filtered,omitempty"`
	// Room, Affinity and Freshness are from 0 to 1.
	Room      float64 `json:"room"`
	Affinity  float64 `json:"affinity"`
	Freshness float64 `json:"freshness"`
	// The parts of the latency. Wait is 0 where one replica has room now.
	WaitSeconds     float64 `json:"wait_s"`
	StartupSeconds  float64 `json:"startup_s"`
	TransferSeconds float64 `json:"transfer_s"`
	LatencySeconds  float64 `json:"latency_s"`
	// NodesDown marks a cluster where the job would wait for nodes that are down
	// or drained. Its wait is then unknown.
	NodesDown bool    `json:"nodes_down,omitzero"`
	Score     float64 `json:"score"`
	Share     int     `json:"share"`
	// Options steer the job to the GPUs that the affinity is for.
	Options slurm.Options `json:"options,omitempty"`
}

const (
	noRoom    = "no room for one replica now, and another cluster would start it sooner"
	nodesDown = "the job would wait there for nodes that are down or drained"
)

// Rank scores the offers and returns the best, or -1 if all are filtered out.
// A cluster with no room now is filtered out too, unless waiting there is the
// quickest way to start: when all are full, or when it has the job's data.
func Rank(offers []Offer, w config.Weights) int {
	soonest, best := math.Inf(1), -1
	for i := range offers {
		o := &offers[i]
		o.LatencySeconds = o.WaitSeconds + o.StartupSeconds + o.TransferSeconds
		o.Score = o.Freshness*(float64(w.Room)*o.Room+float64(w.Affinity)*o.Affinity) -
			float64(w.Latency)*o.LatencySeconds/time.Hour.Seconds()
		if o.Filtered == "" && o.WaitSeconds == 0 {
			soonest = min(soonest, o.LatencySeconds)
		}
	}
	for i := range offers {
		switch o := &offers[i]; {
		case o.Filtered != "":
		case o.WaitSeconds > 0 && o.LatencySeconds >= soonest:
			o.Filtered = noRoom
		case best < 0 || o.Score > offers[best].Score:
			best = i
		}
	}
	return best
}

// Room is the share of a scored capacity that a demand leaves.
func Room(capacity, demand float64) float64 {
	if demand >= capacity {
		return 0
	}
	return (capacity - demand) / capacity
}

// freshFor allows one missed refresh of 15 s.
const freshFor = 30 * time.Second

// Freshness discounts what a cluster published some time ago.
func Freshness(age time.Duration, halfLife config.Period) float64 {
	return math.Exp2(-float64(max(0, age-freshFor)) / float64(halfLife))
}

// share ranks the offers and divides replicas among them in proportion to score,
// by largest remainder. It reports whether any cluster takes them.
func share(offers []Offer, w config.Weights, replicas int) bool {
	best := Rank(offers, w)
	if best < 0 {
		return false
	}
	// Where latency has sunk every score, they count as if the best were 1.
	lift := 0.0
	if offers[best].Score <= 0 {
		lift = 1 - offers[best].Score
	}
	weights, total := make([]float64, len(offers)), 0.0
	var takers []int
	for i, o := range offers {
		if o.Filtered == "" && (o.Score+lift > 0 || i == best) {
			weights[i], takers = max(o.Score+lift, math.SmallestNonzeroFloat64), append(takers, i)
			total += weights[i]
		}
	}
	remainders, left := make([]float64, len(offers)), replicas
	for _, i := range takers {
		whole, remainder := math.Modf(weights[i] / total * float64(replicas))
		offers[i].Share, remainders[i], left = int(whole), remainder, left-int(whole)
	}
	slices.SortStableFunc(takers, func(a, b int) int {
		return cmp.Or(cmp.Compare(remainders[b], remainders[a]), cmp.Compare(weights[b], weights[a]))
	})
	for _, i := range takers[:left] {
		offers[i].Share++
	}
	return true
}
