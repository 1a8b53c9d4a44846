package tests

import (
	"strings"
	"testing"

	"sfabric/tests/agents"
	"sfabric/tests/cluster"
)

func TestAWrongCommandLineIsToldTheNextStep(t *testing.T) {
	w := withSmallFabric(t)
	for line, want := range map[string]string{
		"sfabric plaec":                     "sfabric --help",
		"sfabric place --nodse 3":           "sfabric place --help",
		"sfabric place --nodes many":        "sfabric place --help",
		"sfabric topo path n1":              "sfabric topo path --help",
		"sfabric topo show fabric.txt":      "sfabric topo show --help",
		"topo-rebuild fabric.txt":           "topo-rebuild --help",
		"sfabric explain --since 7":         "such as \"90s\"",
		"sfabric clusters --nodes 0":        "such as 16",
		"sfabric hostfile 7 --nodes n[1-2]": "not both",
	} {
		w.expect(line, 1, want)
	}
	if got := w.expect("sfabric topo show", 1, "run topo-rebuild"); strings.Contains(got.stderr, "--help") {
		t.Errorf("the command line was right, and got %q", got.stderr)
	}
}

func TestATypoInTheConfigurationStopsNoJobsHostfile(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Select: cluster.Stock, Nodes: []string{"n[000001-000024]"}, Emulated: true})
	rig := agents.Start(t, c, "1h")
	c.WriteFile("fabric.txt", islandsOf(t, smallIslands).Text())
	c.Run("topo-rebuild", "--from", c.Path("fabric.txt"))
	rig.Set("mdoe = 'on'")
	for want, args := range map[string][]string{
		"n000001\nn000009":       {"hostfile", "--nodes=n000009,n000001"},
		"n000024":                {"nodes"},
		"The history has no job": {"explain"},
	} {
		out, err := c.Command("sfabric", args...).CombinedOutput()
		if err != nil || !strings.Contains(string(out), want) || !strings.Contains(string(out), `"mdoe"`) {
			t.Errorf("%s: %v: %s", args, err, out)
		}
	}
}
