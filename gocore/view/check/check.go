// Package check finds what is wrong with a fabric and with Slurm's view of it.
package check

import (
	"fmt"
	"slices"
	"time"

	"sfabric/gocore/site/stored"
	"sfabric/topology"
	"sfabric/topology/health"
)

// Severity is also the exit status that Nagios and its kin expect.
type Severity int

// The severities. A notice needs no action at most sites.
const (
	Notice Severity = iota
	Warning
	Critical
)

func (s Severity) String() string { return [...]string{"notice", "warning", "critical"}[s] }

// MarshalText writes the severity's name.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Finding is one fault and its fix.
type Finding struct {
	Severity Severity `json:"severity"`
	Kind     string   `json:"kind"`
	Subject  string   `json:"subject"`
	Problem  string   `json:"problem"`
	Fix      string   `json:"fix"`
}

// Fabric checks the hosts' names and the discovery. Hardware has the cables and switches.
func Fabric(site *stored.Site) []Finding {
	f, owners := site.Fabric, site.Fabric.Owners(site.Naming)
	return slices.Concat(namingRules(f, site.Naming, site.Tree), complaints(f), loops(f), storageFabrics(f, site.Tree), adapters(f, owners), nodes(site, owners))
}

func complaints(f *topology.Fabric) (found []Finding) {
	for _, text := range f.Warnings {
		found = append(found, Finding{Warning, "no-answer", "discovery", text, fixes[health.MissingSwitch]})
	}
	return found
}

func loops(f *topology.Fabric) (found []Finding) {
	for _, c := range f.Cables {
		if c.A.Device == c.B.Device {
			found = append(found, Finding{Notice, "loop", f.CableLabel(c), "joins a device to itself and carries no job's traffic", "remove it, unless it is there for a test"})
		}
	}
	return found
}

// storageFabrics says which adapters placement leaves out of its own accord.
func storageFabrics(f *topology.Fabric, t *topology.Tree) (found []Finding) {
	for _, u := range t.Unused {
		if !u.CutOff {
			found = append(found, Finding{
				Notice, "storage-fabric", f.SwitchesLabel(u.Switches),
				fmt.Sprintf("taken for a storage fabric, so the adapters that %d hosts have on it are left out of their rates and leaves", len(u.Hosts)),
				"none, if that is right; to decide for yourself, set ignore_fabrics under [fabric] in fabric.toml, or ignore_adapters where both are one subnet",
			})
		}
	}
	return found
}

// Age checks when a discovery last succeeded.
func Age(store string, age, limit time.Duration) []Finding {
	if age <= limit || limit == 0 {
		return nil
	}
	return []Finding{{
		Warning, "stale-store", store,
		fmt.Sprintf("the store is stale: no discovery has succeeded for %v, and stale_after is %v", age.Round(time.Second), limit),
		"run topo-rebuild by hand to see why, and check its cron line or timer",
	}}
}
