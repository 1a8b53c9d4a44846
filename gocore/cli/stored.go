package cli

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"sfabric/gocore/config"
	"sfabric/gocore/slurmconf"
	"sfabric/topology/store"
)

// storedSite spares a server the loading of the site's fabric at every call.
var storedSite siteCache

type siteCache struct {
	mu       sync.Mutex
	site     *fabricSite
	config   *config.Config // the last good one, which stays in force as in the plugin
	modified [3]time.Time
}

// current returns the fabric as the plugin sees it, with the names and rates that
// agents report. The pointer stays the same until something has changed.
func (c *siteCache) current(conf *slurmconf.Conf) (*fabricSite, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.reload(conf); err != nil {
		return nil, err
	}
	if site := *c.site; site.takeReports() {
		site.Tree = site.Fabric.Tree(site.Naming)
		c.site = &site
	}
	return c.site, nil
}

// reload loads the fabric again if it, slurm.conf or fabric.toml has changed.
func (c *siteCache) reload(conf *slurmconf.Conf) error {
	var modified [3]time.Time
	for i, path := range []string{filepath.Join(conf.StateDir(), store.FileName), conf.Path, config.Beside(conf.Path)} {
		if info, err := os.Stat(path); err == nil {
			modified[i] = info.ModTime()
		}
	}
	if c.site != nil && modified == c.modified {
		return nil
	}
	if read, err := config.Read(config.Beside(conf.Path)); err == nil {
		c.config = read
	} else if c.config == nil {
		return err
	}
	site, err := new(source).loadUnder(Sfabric, c.config)
	if err == nil {
		c.site, c.modified = site, modified
	}
	return err
}
