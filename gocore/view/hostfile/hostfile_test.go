package hostfile

import (
	"strings"
	"testing"

	"sfabric/topology"
	"sfabric/topology/synthetic"
)

func TestTheFirstNodeStaysFirstAndGroupsStayWhole(t *testing.T) {
	tree := synthetic.Draw(`
		a1: n1 n5
		a2: n2 n6
		b1: n3 n7
		b2: n4 n8
		sa: a1 a2
		sb: b1 b2
		core: sa sb`).Tree(topology.Naming{})
	for nodes, want := range map[string]string{
		"n1 n2 n3 n4 n5 n6 n7 n8": "n1 n5 n2 n6 n3 n7 n4 n8",
		"n4 n5 n6 n7 n8":          "n4 n8 n7 n5 n6",
		"n8 n1 n4 n8":             "n8 n4 n1",
		"x n3 x n2":               "n3 n2 x",
	} {
		if got := strings.Join(Sort(tree, strings.Fields(nodes)).Nodes, " "); got != want {
			t.Errorf("%s: got %s, want %s", nodes, got, want)
		}
	}
}
