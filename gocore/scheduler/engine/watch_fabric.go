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
	"sfabric/topology"
	"sfabric/topology/hostlist"
	"sfabric/topology/store"
)

// retryInterval is for a store that failed to load, perhaps only for a moment.
const retryInterval = 30 * time.Second

// ingredients is all that a tree is made from.
type ingredients struct {
	store  stamp.File
	config *config.Config
	nodes  *nodeTable
	ports  uint64
}

type fabricWatcher struct {
	e       *Engine
	built   ingredients
	retryAt time.Time
}

func (w *fabricWatcher) poll() {
	e, path := w.e, filepath.Join(w.e.setup.StateDir, store.FileName)
	now := ingredients{store: stamp.Of(path)}
	var view *load.View
	e.locked(func() {
		now.config, now.nodes, now.ports, view = e.inputs.config, e.inputs.nodes, e.state.Load.PortsVersion(), e.state.Load
	})
	if now == w.built && (w.retryAt.IsZero() || time.Now().Before(w.retryAt)) {
		return
	}
	if now.store != w.built.store {
		e.log.once("fabric", false, "")
	}
	w.built, w.retryAt = now, time.Time{}
	tree, err := readTree(path, now, view)
	fabric := policy.NewFabric(tree, now.nodes.names, now.config)
	w.install(fabric)
	switch {
	case errors.Is(err, fs.ErrNotExist) && now.store == stamp.File{}:
		e.log.once("fabric", true, "no fabric is stored at "+path+"; cons_tres places all jobs until topo-rebuild has run")
	case err != nil:
		e.log.once("fabric", true, fmt.Sprintf("cannot load the fabric: %v; cons_tres places all jobs until that is mended", err))
		w.retryAt = time.Now().Add(retryInterval)
	default:
		e.log.once("fabric", len(tree.Hosts) == 0, describe(fabric))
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

func readTree(path string, in ingredients, view *load.View) (*topology.Tree, error) {
	fabric, err := store.Load(path)
	if err != nil {
		return nil, err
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
		return nil, err
	}
	naming.Reported, naming.PortGbps = view.Ports()
	return fabric.Tree(naming), nil
}

func describe(fabric *policy.Fabric) string {
	const mostListed = 200 // bytes
	message, missing := fmt.Sprintf("loaded a fabric of %d nodes", len(fabric.Tree.Hosts)), fabric.Unknown()
	if len(missing) == 0 {
		return message
	}
	return fmt.Sprintf("%s; it does not know %d of Slurm's (%.*s), so cons_tres places the jobs that need those; see sfabric check",
		message, len(missing), mostListed, hostlist.Compress(missing))
}
