// Package stored gives commands and daemons the site's fabric as the plugin sees
// it: under Slurm's node names, and with what the agents report.
package stored

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"sfabric/gocore/scheduler/load"
	"sfabric/gocore/site/config"
	"sfabric/gocore/site/slurmconf"
	"sfabric/topology"
	"sfabric/topology/health"
	"sfabric/topology/store"
)

// Site is a fabric with the configuration that goes with it.
type Site struct {
	// Slurm is nil if there is no slurm.conf, or it is about other hosts.
	Slurm  *slurmconf.Conf
	Config *config.Config
	Fabric *topology.Fabric
	Naming topology.Naming
	// Logs holds what topo-rebuild and sfabric serve have seen of the links.
	Logs []health.Log
	// Health is the verdict on the fabric, and Tree is its tree. Judge sets both.
	Health *health.Verdict
	Tree   *topology.Tree

	portsVersion uint64
}

// Path is where a site keeps its store.
func Path(conf *slurmconf.Conf) string { return filepath.Join(conf.StateDir(), store.FileName) }

// Fabric reads a store. Its errors name the next step.
func Fabric(path string) (*topology.Fabric, error) {
	f, err := store.Load(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("no fabric is stored at %s; run topo-rebuild. Away from the controller, use --from", path)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w; run this as root or SlurmUser, or use --from", err)
	}
	return f, err
}

// TakeReports puts in Naming the names and rates that the agents report, and
// reports whether they have changed.
func (site *Site) TakeReports() bool {
	snapshot, _ := load.Read(filepath.Join(site.Slurm.StateDir(), load.FileName)) // a site may run no agents
	view := load.Bind(snapshot, site.Config.Nodes, nil, time.Now())
	if view.PortsVersion() == site.portsVersion {
		return false
	}
	site.Naming.Reported, site.Naming.PortGbps = view.Ports()
	site.portsVersion = view.PortsVersion()
	return true
}
