package replay

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/flow"
	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/site/config"
	"sfabric/topology"
	"sfabric/topology/synthetic"
)

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

func treeOf(islands string) *topology.Tree {
	return synthetic.Spec{Islands: must(synthetic.ParseIslands(islands))}.Fabric().Tree(topology.Naming{})
}

func job(level place.Level, submit, work float64, nodes int) Job {
	return Job{Level: level, Traffic: flow.AllReduce, Submit: submit, Work: work, Nodes: nodes, Share: 0.5}
}

func starts(outcomes []Outcome) (seconds []float64) {
	for _, o := range outcomes {
		seconds = append(seconds, math.Round(o.Start))
	}
	return seconds
}

func TestBackfillKeepsTheReservation(t *testing.T) {
	jobs := []Job{job(3, 0, 100, 4), job(3, 1, 100, 7), job(3, 2, 500, 2), job(3, 3, 500, 1), job(3, 4, 50, 2)}
	got := starts(must(Run(t.Context(), flow.Summed(treeOf("HDR:1:8:1:1")), jobs, Flat(), nil)))
	// The third would delay the second; the fourth takes the spare host; the fifth ends in time.
	if want := []float64{0, 100, 200, 3, 4}; !slices.Equal(got, want) {
		t.Errorf("starts %v, want %v", got, want)
	}
}

func TestSlowHostsStretchAJob(t *testing.T) {
	tree, jobs := treeOf("EDR:1:4:1:1,HDR:1:4:1:1"), []Job{job(1, 0, 100, 4)}
	f := Sum(tree, jobs, must(Run(t.Context(), flow.Summed(tree), jobs, Flat(), nil)))
	if f.LostToNetwork != 0.5 || f.Levels[0].Gbps != 100 || f.MeanTurnaround != 150 {
		t.Errorf("half of the time at half of the rate gives %+v", f)
	}
}

func TestFloors(t *testing.T) {
	tree := treeOf("EDR:1:4:1:1,HDR:1:4:1:1")
	jobs := []Job{job(1, 0, 600, 4), job(1, 10, 100, 4), job(5, 20, 10, 2)}
	for floor, want := range map[string][]float64{
		`floor = "200G"`:                     {0, 10, 160},
		`floor = "200G"` + "\nwait = '1h'":   {0, 600, 20},
		`floor = "200G"` + "\nwait = '100s'": {0, 110, 20},
		`floor = "400G"` + "\nwait = '1h'":   {0, 10, 160}, // never to be had
	} {
		scheduler := Sfabric(tree, must(config.Parse("[level.1]\n"+floor)), true)
		if got := starts(must(Run(t.Context(), flow.Summed(tree), jobs, scheduler, nil))); !slices.Equal(got, want) {
			t.Errorf("%s: starts %v, want %v", floor, got, want)
		}
	}
}

func TestWrongAnswersAreRefused(t *testing.T) {
	for want, hosts := range map[string][]int{"not free": {1, 1}, "was given 1": {1}} {
		wrong := Stock(func(*Job, *bitset.BitSet) []int { return hosts })
		if _, err := Run(t.Context(), flow.Summed(treeOf("HDR:1:8:1:1")), []Job{job(3, 0, 1, 2)}, wrong, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: %v", hosts, err)
		}
	}
}

func TestSfabricBeatsStock(t *testing.T) {
	tree, jobs := treeOf("2*FDR:6:16:8:4,EDR:10:16:8:4,HDR:10:16:8:4"), Synthetic(2000, 48, 7)
	SetLoad(jobs, len(tree.Hosts), 0.55)
	Assume(jobs, config.Default(), nil, 7)
	const ours = "<b>sfabric</b>"
	c := must(Compare(t.Context(), flow.Summed(tree), jobs, []Policy{
		{"tree", Tree(tree)}, {"tuned", Tuned(tree)}, {ours, Sfabric(tree, config.Default(), true)},
	}, nil))
	stock, tuned, got := c.Policies["tree"], c.Policies["tuned"], c.Policies[ours]
	if tuned.LostToNetwork > stock.LostToNetwork || got.LostToNetwork > 0.8*tuned.LostToNetwork ||
		got.Levels[0].Gbps < tuned.Levels[0].Gbps || got.MeanTurnaround > tuned.MeanTurnaround {
		t.Errorf("%q", c.Table())
	}

	var page bytes.Buffer
	if err := c.WriteReport(&page); err != nil {
		t.Fatal(err)
	}
	if html := page.String(); strings.Contains(html, ours) || strings.Contains(html, "ZgotmplZ") ||
		strings.Count(html, "<polyline") != 3 || !strings.Contains(html, percent(got.LostToNetwork)) {
		t.Errorf("report:\n%s", html)
	}
}
