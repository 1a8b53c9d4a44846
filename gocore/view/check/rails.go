package check

import (
	"fmt"

	"sfabric/topology"
)

// unusedRails says which adapters placement leaves out of its own accord.
func unusedRails(f *topology.Fabric, t *topology.Tree) (found []Finding) {
	for _, u := range t.Unused {
		subject := f.Label(int32(u.Switches[0]))
		for _, s := range u.Switches {
			if label := f.Label(int32(s)); topology.CompareNames(label, subject) < 0 {
				subject = label
			}
		}
		if len(u.Switches) > 1 {
			subject += fmt.Sprintf(" and %d more switches", len(u.Switches)-1)
		}
		if u.CutOff {
			found = append(found, Finding{
				Warning, "cut-off-rail", subject,
				fmt.Sprintf("has no uplinks, so %s are priced without that rail; a job that sends over it to other leaves will hang", topology.HostList(u.Hosts)),
				"find the ports that are down with iblinkinfo; until they are mended, drain these hosts or take their ports on that switch down",
			})
			continue
		}
		found = append(found, Finding{
			Notice, "storage-fabric", subject,
			fmt.Sprintf("taken for a storage fabric, so the adapters that %d hosts have on it are left out of their rates and leaves", len(u.Hosts)),
			"none, if that is right; to decide for yourself, set ignore_fabrics under [fabric] in fabric.toml, or ignore_adapters where both are one subnet",
		})
	}
	return found
}
