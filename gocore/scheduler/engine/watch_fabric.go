package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime/debug"
	"time"

	"sfabric/gocore/scheduler/load"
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
		now.config, now.nodes, now.ports, view = e.inputs.config, e.inputs.nodes, e.view.PortsVersion(), e.view
	})
	if now == w.built && (w.retryAt.IsZero() || time.Now().Before(w.retryAt)) {
		return
	}
	if now.store != w.built.store {
		e.log.once("fabric", false, "")
	}
	w.built, w.retryAt = now, time.Time{}
	var a *arena
	switch tree, err := readTree(path, now, view); {
	case errors.Is(err, fs.ErrNotExist) && now.store == stamp.File{}:
		e.log.once("fabric", true, "no fabric is stored at "+path+"; cons_tres places all jobs until topo-rebuild has run")
	case err != nil:
		e.log.once("fabric", true, fmt.Sprintf("cannot load the fabric: %v; cons_tres places all jobs until that is mended", err))
		w.retryAt = time.Now().Add(retryInterval)
	default:
		a = newArena(tree, now.nodes.names)
		e.log.once("fabric", len(tree.Hosts) == 0, describe(a, now.nodes.names))
	}
	if a != nil && len(a.tree.Hosts) == 0 {
		a = nil
	}
	e.locked(func() {
		if e.inputs.nodes == now.nodes { // or the next poll builds it again
			e.install(a)
		}
	})
	debug.FreeOSMemory()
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

func describe(a *arena, names []string) string {
	const mostListed = 200 // bytes
	var missing []string
	for node, name := range names {
		if name != "" && a.hostOf[node] == unknown {
			missing = append(missing, name)
		}
	}
	message := fmt.Sprintf("loaded a fabric of %d nodes", len(a.tree.Hosts))
	if missing == nil {
		return message
	}
	return fmt.Sprintf("%s; it does not know %d of Slurm's (%.*s), so cons_tres places the jobs that need those; see sfabric check",
		message, len(missing), mostListed, hostlist.Compress(missing))
}
