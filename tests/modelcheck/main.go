// Command modelcheck holds the flow model against two things that are not ours:
// the routes that OpenSM computes on ibsim, and MPI programs under SimGrid on those
// routes. docs/model.md has its findings. Run it with: go run ./tests/modelcheck
package main

import (
	"flag"
	"fmt"
	"os"
	"text/tabwriter"

	"sfabric/gocore/scheduler/flow"
	"sfabric/gocore/scheduler/policy"
	"sfabric/gocore/site/config"
	"sfabric/gocore/view/replay"
	"sfabric/tests/cluster"
	"sfabric/topology"
	"sfabric/topology/synthetic"
)

var (
	moments    = flag.Int("moments", 8, "moments of each replay at which the running jobs are simulated")
	seed       = flag.Uint64("seed", 1, "of the workload")
	engine     = flag.String("engine", "ftree,updn,minhop", "OpenSM's routing engines, in the order tried")
	allToAll   = flag.String("alltoall", "basic_linear", "SimGrid's algorithm: basic_linear sends all at once, ring to one rank at a time")
	efficiency = flag.Float64("efficiency", 1, "the setting uplink_efficiency, for placing and for the model")
	samples    = flag.String("samples", "", "also write every job's figures to this CSV `file`")
)

// fabrics has one on which host cables decide most rates, and one on which only uplinks do.
var fabrics = []string{"FDR:4:8:4:2,EDR:4:8:4:2,HDR:4:8:4:2", "2*HDR:4:12:4:1"}

func main() {
	flag.Parse()
	if flag.NArg() > 0 {
		fabrics = flag.Args()
	}
	cluster.Main(func(t cluster.T) {
		dir := must(os.MkdirTemp("", "modelcheck"))(t)
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		var all []sample
		for _, islands := range fabrics {
			all = append(all, check(t, dir, islands)...)
		}
		out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		summarise(out, all)
		need(t, out.Flush())
		if *samples != "" {
			need(t, writeSamples(*samples, all))
		}
	})
}

// check places one workload on a fabric both ways, and measures moments of each.
func check(t cluster.T, dir, islands string) (all []sample) {
	routed := route(t, dir, synthetic.Spec{Islands: must(synthetic.ParseIslands(islands))(t)})
	tree := routed.Tree(topology.Naming{})
	simulator := newSimulator(t, dir, routed, tree)

	site := config.Default()
	site.Placement.UplinkEfficiency = *efficiency
	need(t, site.Placement.Validate())
	jobs := replay.Synthetic(warmUp+*moments*betweenMoments, len(tree.Hosts)/3, *seed)
	replay.SetLoad(jobs, len(tree.Hosts), 0.6)
	replay.Assume(jobs, site, nil, nil, *seed)
	machine, stock, fabric := replay.NewMachine(flow.Summed(tree), nil), newSlurmTree(t, tree), policy.NewFabric(tree, nil, site)
	stock.Stock = machine.Tree()
	for _, policy := range []replay.Policy{
		{Name: "tree", New: func() replay.Selector { return stock }},
		{Name: "sfabric", New: func() replay.Selector { return machine.Sfabric(fabric, site, nil, replay.LevelAndTraffic) }},
	} {
		for i, running := range capture(t, machine, jobs, policy.New()) {
			t.Logf("%s, %s: moment %d of %d", islands, policy.Name, i+1, *moments)
			modelled, alongRoutes, simulated := modelledPaces(flow.Summed(site.Placement.Delivered(tree)), running), modelledPaces(flow.Routed(tree), running), simulator.paces(t, running)
			for j, job := range running {
				all = append(all, sample{islands, policy.Name, job, modelled[j], alongRoutes[j], simulated[j]})
			}
		}
	}
	return all
}

func need(t cluster.T, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func must[V any](value V, err error) func(cluster.T) V {
	return func(t cluster.T) V {
		need(t, err)
		return value
	}
}

func describe(err error, output []byte) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\n%s", err, output)
}
