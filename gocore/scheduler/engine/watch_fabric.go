package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime/debug"
	"time"

	"sfabric/gocore/scheduler/load"
	"sfabric/gocore/scheduler/policy"
	"sfabric/gocore/site/config"
	"sfabric/gocore/site/stamp"
	"sfabric/gocore/site/stored"
	"sfabric/topology"
	"sfabric/topology/health"
	"sfabric/topology/hostlist"
	"sfabric/topology/store"
)

// retryInterval is for a store that failed to load, perhaps only for a moment.
const retryInterval = 30 * time.Second

// ingredients is all that a tree is made from.
type ingredients struct {
	store  stamp.File
	logs   stored.LogStamps
	config *config.Config
	nodes  *nodeTable
	ports  uint64
}

type fabricWatcher struct {
	e     *Engine
	built ingredients
	// againAt is when to build from the same ingredients: after a failure, or when a link's quiet time ends.
	againAt time.Time
}

func (w *fabricWatcher) poll() {
	e, path := w.e, filepath.Join(w.e.setup.StateDir, store.FileName)
	now := ingredients{store: stamp.Of(path), logs: stored.StampLogs(path)}
	var view *load.View
	e.locked(func() {
		now.config, now.nodes, now.ports, view = e.inputs.config, e.inputs.nodes, e.state.Load.PortsVersion(), e.state.Load
	})
	if now == w.built && (w.againAt.IsZero() || time.Now().Before(w.againAt)) {
		return
	}
	if now.store != w.built.store {
		e.log.once("fabric", false, "")
	}
	w.built, w.againAt = now, time.Time{}
	verdict, err := w.judge(path, view)
	tree := verdict.Tree
	w.againAt = verdict.Expires
	fabric := policy.NewFabric(tree, now.nodes.names, now.config)
	w.install(fabric)
	switch {
	case errors.Is(err, fs.ErrNotExist) && now.store == stamp.File{}:
		e.log.once("fabric", true, "no fabric is stored at "+path+"; cons_tres places all jobs until topo-rebuild has run")
	case err != nil:
		e.log.once("fabric", true, fmt.Sprintf("cannot load the fabric: %v; cons_tres places all jobs until that is mended", err))
		w.againAt = time.Now().Add(retryInterval)
	default:
		e.log.once("fabric", len(tree.Hosts) == 0, describe(fabric))
		e.log.once("health", false, describeHealth(tree))
	}
	debug.FreeOSMemory()
}

// install books the running jobs on the new fabric without the lock, and then only
// those that have started or ended meanwhile.
func (w *fabricWatcher) install(fabric *policy.Fabric) {
	e, next := w.e, policy.NewState(fabric, w.built.config)
	var present *policy.State
	e.locked(func() { present = e.state.Clone() })
	next.Follow(present, time.Now())
	e.locked(func() {
		if e.inputs.nodes == w.built.nodes { // or the next poll builds it again
			e.install(next)
		}
	})
}

// judge gives a verdict with no tree if it fails.
func (w *fabricWatcher) judge(path string, view *load.View) (*health.Verdict, error) {
	in := w.built
	fabric, err := store.Load(path)
	if err != nil {
		return &health.Verdict{}, err
	}
	var names []string
	hostnames := map[string]string{}
	for i, name := range in.nodes.names {
		if name == "" {
			continue
		}
		if names = append(names, name); in.nodes.hostnames[i] != name {
			hostnames[name] = in.nodes.hostnames[i]
		}
	}
	naming, err := in.config.Fabric.Naming(names, hostnames)
	if err != nil {
		return &health.Verdict{}, err
	}
	naming.Reported, naming.PortGbps = view.Ports()
	site := &stored.Site{Config: in.config, Fabric: fabric, Naming: naming}
	if err := site.ReadLogs(path); err != nil {
		w.e.log.once("logs", true, fmt.Sprintf("cannot read the links' history, so flapping and errors may go unseen: %v", err))
	}
	site.Judge(time.Now())
	return site.Health, nil
}

// mostListed is the length in bytes of a host list in the log.
const mostListed = 200

func describeHealth(tree *topology.Tree) string {
	var broken []string
	for _, host := range tree.Hosts {
		if host.Fault != "" {
			broken = append(broken, host.Name)
		}
	}
	if len(broken) == 0 {
		return "no node has broken hardware"
	}
	return fmt.Sprintf("jobs avoid broken hardware on %d nodes (%.*s); see sfabric check", len(broken), mostListed, topology.HostList(broken))
}

func describe(fabric *policy.Fabric) string {
	message, missing := fmt.Sprintf("loaded a fabric of %d nodes", len(fabric.Tree.Hosts)), fabric.Unknown()
	if len(missing) == 0 {
		return message
	}
	return fmt.Sprintf("%s; it does not know %d of Slurm's (%.*s), so cons_tres places the jobs that need those; see sfabric check",
		message, len(missing), mostListed, hostlist.Compress(missing))
}
