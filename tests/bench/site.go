package main

import (
	"cmp"
	"os"
	"strings"

	"sfabric/gocore/site/config"
	"sfabric/gocore/view/replay"
	"sfabric/tests/cluster"
	"sfabric/topology"
	"sfabric/topology/synthetic"
)

const mixedIslands = "FDR:18:24:12:4,EDR:18:24:12:4,HDR:18:24:12:4"

var namedFabrics = map[string]struct {
	islands  string
	degraded float64
}{
	"mixed":    {mixedIslands, 0},
	"degraded": {mixedIslands, 0.005},
	"large":    {"6*EDR:40:32:16:8,6*HDR:40:32:16:8,4*NDR:40:32:16:8", 0},
}

// site is a fabric whose hosts are all joined.
type site struct {
	name, discovery string
	*topology.Tree
}

// syntheticSite takes a name of namedFabrics, or islands joined by "+".
func syntheticSite(t cluster.T, name string, seed uint64) site {
	known := namedFabrics[name]
	islands, err := synthetic.ParseIslands(cmp.Or(known.islands, strings.ReplaceAll(name, "+", ",")))
	check(t, err)
	return parseSite(t, name, synthetic.Spec{Islands: islands, Degraded: known.degraded, Seed: seed}.Text())
}

func readSite(t cluster.T, path string) site {
	text, err := os.ReadFile(path)
	check(t, err)
	return parseSite(t, path, string(text))
}

// parseSite keeps the hosts that sfabric simulate would use.
func parseSite(t cluster.T, name, discovery string) site {
	fabric, err := topology.Read(strings.NewReader(discovery))
	check(t, err)
	naming, err := config.Default().Fabric.Naming(nil, nil)
	check(t, err)
	if naming.Nodes, _ = fabric.Tree(naming).GuessComputeNodes(); len(naming.Nodes) == 0 {
		t.Fatalf("%s: no adapter's description names a compute node", name)
	}
	tree := fabric.Tree(naming)
	naming.Nodes = tree.HostNames(replay.LargestFabric(tree))
	return site{name, discovery, fabric.Tree(naming)}
}
