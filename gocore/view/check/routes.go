package check

import (
	"cmp"

	"sfabric/gocore/site/config"
	"sfabric/topology"
)

// Routes reports a store that has no forwarding tables where they would be used.
// The failure is that of topo-rebuild's last attempt to read them, if any.
func Routes(tree *topology.Tree, routing config.Routing, failure string) []Finding {
	if tree.Routes != nil || routing == config.AdaptiveRouting || len(tree.Groups) == len(tree.Roots) {
		return nil
	}
	finding := Finding{
		Notice, "no-routes", "fabric",
		"no forwarding tables are stored, so placement cannot tell which cables a job would use: " + cmp.Or(failure, "topo-rebuild has not read them"),
		`let topo-rebuild run dump_fts, or give it that output with --routes; if the fabric routes adaptively, set routing = "adaptive" under [fabric] in fabric.toml`,
	}
	if routing == config.StaticRouting {
		finding.Severity = Warning
	}
	return []Finding{finding}
}
