package stored

import (
	"errors"
	"path/filepath"
	"time"

	"sfabric/gocore/scheduler/load"
	"sfabric/gocore/site/config"
	"sfabric/gocore/site/stamp"
	"sfabric/topology/health"
	"sfabric/topology/store"
)

// logPaths names topo-rebuild's log and sfabric serve's, which lie beside the store.
func logPaths(storePath string) [2]string {
	return [2]string{store.LogPath(storePath), filepath.Join(filepath.Dir(storePath), load.HealthFileName)}
}

// LogStamps changes when either log does.
type LogStamps [2]stamp.File

// StampLogs returns the present stamps of a store's logs.
func StampLogs(storePath string) LogStamps {
	paths := logPaths(storePath)
	return LogStamps{stamp.Of(paths[0]), stamp.Of(paths[1])}
}

// ReadLogs sets Logs. After an error the site can still be judged, on less evidence.
func (site *Site) ReadLogs(storePath string) (err error) {
	site.Logs = nil
	for _, path := range logPaths(storePath) {
		log, errRead := health.ReadLog(path)
		site.Logs, err = append(site.Logs, log), errors.Join(err, errRead)
	}
	return err
}

// Judge sets Health and Tree from the rest. Every tree that places jobs or is shown comes from here.
func (site *Site) Judge(now time.Time) {
	c := site.Config
	site.Health = health.Judge(site.Fabric, site.Naming, health.Evidence{
		Logs: site.Logs, Quiet: time.Duration(c.Health.Quiet), Adaptive: c.Fabric.Routing == config.AdaptiveRouting, Known: c.Health.Known, Now: now,
	})
	site.Tree = site.Health.Tree
}
