package stored

import (
	"time"

	"sfabric/topology/store"
)

// Earlier returns the site as it was discovered that many changes ago. The agents'
// rates and the error counters of that time are not kept, so they count for nothing.
func (site *Site) Earlier(storePath string, changes int) (then *Site, err error) {
	then = &Site{Slurm: site.Slurm, Config: site.Config, Naming: site.Naming}
	then.Naming.PortGbps = nil
	if then.Fabric, err = store.LoadEarlier(storePath, changes); err != nil {
		return nil, err
	}
	then.Judge(time.Now())
	return then, nil
}
