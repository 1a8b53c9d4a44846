package check

import (
	"fmt"
	"strings"

	"sfabric/topology"
)

const namingFix = "have the host set its node description, or name the adapter under [fabric] in fabric.toml with " +
	"guid_map (a GUID map), node_name_map (ibnetdiscover's --node-name-map) or name_pattern"

// adapters lists those that are matched to no host.
func adapters(f *topology.Fabric, owners []topology.Owner) (found []Finding) {
	ports := f.Ports()
	for i, owner := range owners {
		d := f.Devices[i]
		if d.MissingSince != 0 || owner.Match != topology.Unnamed && owner.Match != topology.Ambiguous {
			continue
		}
		finding := Finding{
			Warning, "unnamed-adapter", fmt.Sprintf("%v on %s", d.GUID, f.PortLabel(ports[i][0].B)),
			fmt.Sprintf("its description %q names no host", d.Description), namingFix,
		}
		if owner.Match == topology.Ambiguous {
			finding.Kind = "duplicate-name"
			finding.Problem = fmt.Sprintf("its description %q is not matched, since more than one machine could be %s", d.Description, owner.Host)
		}
		found = append(found, finding)
	}
	return found
}

// nodes compares the fabric's hosts with Slurm's nodes, if there are any.
func nodes(f *topology.Fabric, owners []topology.Owner, slurmNodes []string) (found []Finding) {
	present, families := map[string]bool{}, map[string]bool{}
	for _, node := range slurmNodes {
		families[family(node)] = true
	}
	var unknown, kept, forgotten, others []string
	for i, owner := range owners {
		there := f.Devices[i].MissingSince == 0
		switch {
		case owner.Match == topology.Matched:
			present[owner.Host] = present[owner.Host] || there
		case owner.Match == topology.NotInSlurm && there && families[family(owner.Host)]:
			forgotten = append(forgotten, owner.Host)
		case owner.Match == topology.NotInSlurm && there:
			others = append(others, owner.Host)
		}
	}
	for host, there := range present {
		if !there {
			kept = append(kept, host)
		}
	}
	for _, node := range slurmNodes {
		if _, known := present[node]; !known {
			unknown = append(unknown, node)
		}
	}
	add := func(names []string, severity Severity, kind, problem, fix string) {
		if len(names) > 0 {
			found = append(found, Finding{severity, kind, topology.HostList(names), problem, fix})
		}
	}
	const leaveOut = "add compute nodes to slurm.conf; leave out storage and login hosts with ignore_adapters under [fabric] in fabric.toml"
	add(unknown, Warning, "node-not-in-fabric", "in slurm.conf but missing from the fabric, so placed with no regard to bandwidth",
		"power the node on and run topo-rebuild; if it is on, "+namingFix)
	add(kept, Warning, "missing-host", "missing from the last discovery, and kept at the last known place",
		"check the host's power and cable; its place is forgotten after keep_missing")
	add(forgotten, Warning, "host-not-in-slurm", "on the fabric and named like a compute node, but missing from slurm.conf", leaveOut)
	add(others, Notice, "host-not-in-slurm", "on the fabric but missing from slurm.conf, as storage and login hosts are", leaveOut)
	return found
}

// family is a name without its numbers.
func family(name string) string {
	return strings.ToLower(strings.Join(strings.FieldsFunc(name, func(r rune) bool { return '0' <= r && r <= '9' }), ""))
}
