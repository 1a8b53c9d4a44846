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
	modified [3]time.Time
}

// current loads the fabric again if it, slurm.conf or fabric.toml has changed.
func (c *siteCache) current(conf *slurmconf.Conf) (*fabricSite, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var modified [3]time.Time
	for i, path := range []string{filepath.Join(conf.StateDir(), store.FileName), conf.Path, config.Beside(conf.Path)} {
		if info, err := os.Stat(path); err == nil {
			modified[i] = info.ModTime()
		}
	}
	if c.site == nil || modified != c.modified {
		site, err := new(source).load(Sfabric)
		if err != nil {
			return nil, err
		}
		c.site, c.modified = site, modified
	}
	return c.site, nil
}
