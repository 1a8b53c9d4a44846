package stored

import (
	"sync"
	"time"

	"sfabric/gocore/site/config"
	"sfabric/gocore/site/slurmconf"
	"sfabric/gocore/site/stamp"
)

// Cache spares a server the loading of the site's fabric at every call. It is
// safe for concurrent use.
type Cache struct {
	Config *config.Reloader

	mu                  sync.Mutex
	site                *Site
	storeRead, confRead stamp.File
	logsRead            LogStamps
}

// Current returns the same pointer until something has changed.
func (c *Cache) Current(conf *slurmconf.Conf) (*Site, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	settings, err := c.Config.Current()
	if settings == nil {
		return nil, err
	}
	storeNow, confNow := stamp.Of(Path(conf)), stamp.Of(conf.Path)
	fresh := c.site == nil || settings != c.site.Config || storeNow != c.storeRead || confNow != c.confRead
	site := c.site
	if fresh {
		if site, err = read(conf.Path, settings); err != nil {
			return nil, err
		}
	}
	logsNow := StampLogs(Path(conf))
	if next := *site; next.TakeReports() || fresh || logsNow != c.logsRead || next.Health.Expired(time.Now()) {
		_ = next.ReadLogs(Path(conf)) // sfabric check reports one that cannot be read
		next.Judge(time.Now())
		c.site, c.storeRead, c.confRead, c.logsRead = &next, storeNow, confNow, logsNow
	}
	return c.site, nil
}

// read fills in all but the agents' reports, the logs and the verdict.
func read(slurmConf string, settings *config.Config) (site *Site, err error) {
	site = &Site{Config: settings}
	if site.Slurm, err = slurmconf.Read(slurmConf); err != nil {
		return nil, err
	}
	if site.Fabric, err = Fabric(Path(site.Slurm)); err != nil {
		return nil, err
	}
	site.Naming, err = settings.Fabric.Naming(site.Slurm.Nodes, site.Slurm.Hostnames)
	return site, err
}
