package check

import (
	"fmt"
	"slices"

	"sfabric/topology"
)

// namingRules finds rules of fabric.toml that name no adapter, or that leave no host.
func namingRules(f *topology.Fabric, naming topology.Naming, tree *topology.Tree) (found []Finding) {
	if len(tree.Hosts) == 0 {
		cause, fix := f.WhyNoHosts(naming)
		found = append(found, Finding{Critical, "no-hosts", "fabric", cause, fix})
	}
	mapped := func(e topology.End) bool {
		return naming.GUIDs[e.GUID] != "" || naming.GUIDs[f.Devices[e.Device].GUID] != ""
	}
	if len(naming.GUIDs) > 0 && !slices.ContainsFunc(f.Cables, func(c topology.Cable) bool { return mapped(c.A) || mapped(c.B) }) {
		found = append(found, Finding{
			Warning, "unused-map", "fabric.toml",
			fmt.Sprintf("none of the %d GUIDs in guid_map or node_name_map is on the fabric", len(naming.GUIDs)),
			"map the node or port GUIDs that ibstat prints, not MAC addresses; the output of ibnetdiscover -p has only port GUIDs",
		})
	}
	return found
}
