package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"sfabric/gocore/config"
	"sfabric/gocore/load"
)

type loadWatcher struct {
	e    *Engine
	read stamp
}

// poll takes in a new snapshot, and notices when the last one has grown stale.
func (w *loadWatcher) poll() {
	e, path := w.e, filepath.Join(w.e.setup.StateDir, load.FileName)
	var fresh *load.Snapshot
	if now := stampOf(path); now != w.read {
		var err error
		w.read = now
		if fresh, err = load.Read(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			e.log.once("snapshot", true, fmt.Sprintf("cannot read the nodes' load: %v", err))
		}
	}
	var down, expected bool
	e.locked(func() {
		in := &e.inputs
		if fresh != nil {
			in.snapshot = fresh
		}
		if fresh != nil || !e.view.Down() && time.Since(in.snapshot.Written) > in.config.Nodes.Lifetime() {
			e.bindLoad()
		}
		down, expected = e.view.Down(), in.snapshot != nil || in.config.Nodes.Thresholds != config.Thresholds{}
	})
	switch {
	case down && expected:
		e.log.once("load", true, "no fresh load data, so uses= and thresholds have no effect; is sfabric serve running?")
	case !down:
		e.log.once("load", false, "load data is arriving from sfabric serve")
	}
}

func (e *Engine) bindLoad() {
	before := e.view
	e.view = load.Bind(e.inputs.snapshot, e.inputs.config.Nodes, e.inputs.nodes.names, time.Now())
	e.view.Inherit(before)
	if held, now := before.Held(), e.view.Held(); held != nil && (now == nil || !now.IsSuperSet(held)) {
		e.wakeIfHeld()
	}
}
