// Package check finds what is wrong with a fabric and with Slurm's view of it.
package check

import (
	"fmt"
	"slices"
	"time"

	"sfabric/topology"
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

// Worst is the highest severity, and Notice if there is no finding.
func Worst(findings []Finding) (worst Severity) {
	for _, f := range findings {
		worst = max(worst, f.Severity)
	}
	return worst
}

// Fabric checks the cables, the uplinks and the hosts' names. The tree is f.Tree(naming).
func Fabric(f *topology.Fabric, naming topology.Naming, tree *topology.Tree) []Finding {
	owners := f.Owners(naming)
	return slices.Concat(namingRules(f, naming, tree), complaints(f), Cables(f), uplinks(f, tree), unusedRails(f, tree), adapters(f, owners), nodes(f, owners, naming.Nodes))
}

func complaints(f *topology.Fabric) (found []Finding) {
	const fix = "check the switch's power and cables, then run topo-rebuild"
	for _, text := range f.Warnings {
		found = append(found, Finding{Warning, "no-answer", "discovery", text, fix})
	}
	for i, d := range f.Devices {
		if d.Kind == topology.Switch && d.MissingSince != 0 {
			problem := fmt.Sprintf("missing since %s; its hosts keep their last known place", time.Unix(d.MissingSince, 0).Format(time.DateTime))
			found = append(found, Finding{Warning, "missing-switch", f.Label(int32(i)), problem, fix})
		}
	}
	return found
}

// Cables lists the cables that are narrow, slow, of unknown rate, or looped back.
func Cables(f *topology.Fabric) (found []Finding) {
	subject := func(c topology.Cable) string { return f.PortLabel(c.A) + " to " + f.PortLabel(c.B) }
	for _, d := range f.DegradedCables() {
		finding := Finding{
			Warning, "slow-cable", subject(d.Cable),
			fmt.Sprintf("runs at %v, %.0f Gb/s, where %v gives %.0f", d.Rate, d.Rate.Gbps, d.Expected, d.Expected.Gbps),
			"check that the cable and both ports are rated for the higher speed, then reset the port with ibportstate",
		}
		if d.Narrow() {
			finding.Kind, finding.Fix = "narrow-cable", "reseat or replace the cable, then reset the port with ibportstate"
		} else if d.Rate.Gbps == 0 {
			finding.Kind, finding.Problem = "unknown-rate", "neither end names its rate, so it is priced as the fabric's usual cable"
			finding.Fix = "upgrade infiniband-diags on the discovering host"
		}
		found = append(found, finding)
	}
	for _, c := range f.Cables {
		if c.A.Device == c.B.Device {
			found = append(found, Finding{Notice, "loop", subject(c), "joins a device to itself and carries no job's traffic", "remove it, unless it is there for a test"})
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
