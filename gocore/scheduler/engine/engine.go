// Package engine is the Go half of the plugin. It answers slurmctld from memory,
// while its goroutines read and write the files.
package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/scheduler/load"
	"sfabric/gocore/scheduler/status"
	"sfabric/gocore/site/config"
)

// patience bounds slurmctld's wait for files, when it starts and when it stops.
const patience = 3 * time.Second

// Setup ties an Engine to its slurmctld.
type Setup struct {
	ConfigPath, StateDir string
	// Backup is set on every controller but the primary.
	Backup bool
	Log    func(isError bool, message string)
	// WakeScheduler asks for a scheduling pass soon.
	WakeScheduler func()
}

// Engine is safe for concurrent use, and no method panics.
type Engine struct {
	setup Setup
	log   logbook
	// Closing stop ends the goroutines; flushed closes once they have written all.
	stop    context.CancelFunc
	flushed chan struct{}

	mu     sync.Mutex // never held during I/O; guards all below
	inputs inputs
	fabric *arena // nil with no fabric
	flat   *arena // see flatArena
	view   *load.View
	ledger ledger
	last   verdict
	// hopeless has the deadlines of jobs whose nodes can never reach their floor.
	hopeless map[uint32]time.Time
	// wakeAt is when a job that we hold back is next worth a try; zero with none held.
	wakeAt  time.Time
	breaker breaker
	records []history.Record
	// recorded has a token while records is not empty.
	recorded chan struct{}
	status   status.Plugin
	// Since the status was written: whether it has changed, and whether Slurm has called.
	changed, called bool
}

// inputs is what the files and Slurm have given. The values are immutable.
type inputs struct {
	config   *config.Config
	nodes    *nodeTable
	snapshot *load.Snapshot
}

// nodeTable is Slurm's, with "" in its gaps.
type nodeTable struct{ names, hostnames []string }

// New returns an engine that leaves all to cons_tres until the first Reset.
func New(setup Setup) *Engine {
	return &Engine{
		setup:    setup,
		log:      logbook{write: setup.Log},
		inputs:   inputs{config: offConfig(), nodes: &nodeTable{}},
		view:     load.Bind(nil, config.Nodes{}, nil, time.Time{}),
		ledger:   newLedger(),
		recorded: make(chan struct{}, 1),
		hopeless: map[uint32]time.Time{},
		status:   status.Plugin{Fallbacks: map[history.Cause]uint64{}},
	}
}

// Reset takes Slurm's node table and forgets all jobs; Run then brings them back.
// The first call waits for the files, so that the first jobs are placed well too.
func (e *Engine) Reset(names, hostnames []string) {
	var loaded <-chan struct{}
	e.locked(func() {
		e.ledger, e.last, e.called = newLedger(), verdict{}, true
		if !slices.Equal(names, e.inputs.nodes.names) || !slices.Equal(hostnames, e.inputs.nodes.hostnames) {
			e.inputs.nodes, e.flat = &nodeTable{names, hostnames}, nil
			e.bindLoad()
		}
		if e.fabric != nil {
			e.install(newArena(e.fabric.tree, names))
		}
		if e.stop == nil {
			loaded = e.startWatching()
		}
	})
	if loaded != nil && !arrives(loaded) {
		e.log.once("start", false, "the files under "+e.setup.StateDir+" are slow to read; cons_tres places jobs until they are in")
	}
}

// Stop writes out the history.
func (e *Engine) Stop() {
	var flushed chan struct{}
	e.locked(func() {
		if flushed = e.flushed; flushed != nil {
			e.stop()
		}
	})
	if flushed != nil {
		arrives(flushed)
	}
}

func arrives(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(patience):
		return false
	}
}

// locked runs f under the lock and turns its panic into a fault.
func (e *Engine) locked(f func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := catch(f); err != nil {
		e.fault(err)
	}
}
