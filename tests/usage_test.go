package tests

import (
	"strings"
	"testing"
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
