package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/scheduler/status"
	"sfabric/gocore/site/stamp"
)

func (e *Engine) noteRecords() {
	select {
	case e.recorded <- struct{}{}:
	default:
	}
}

// keepHistory writes a record at once, and a burst of them in batches. Since Slurm
// 23.11 a reconfigure ends the process with no warning, so few should be waiting.
func (e *Engine) keepHistory(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-e.recorded:
			e.unlocked(e.writeHistory)
			pause(ctx, writeInterval)
		}
	}
	e.unlocked(e.writeHistory)
}

// writeHistory keeps the events that it could not write, for the next call.
func (e *Engine) writeHistory() {
	var events []history.Event
	var keep history.Keep
	e.locked(func() { events, keep = e.events, history.Keep(e.inputs.config.History) })
	if len(events) == 0 {
		return
	}
	if err := history.Append(filepath.Join(e.setup.StateDir, history.FileName), events, keep); err != nil {
		e.log.once("history", true, fmt.Sprintf("cannot write the history: %v; jobs are placed as usual", err))
		time.Sleep(min(retryInterval, time.Duration(len(events))*10*time.Millisecond)) // a long try is a costly one
		e.noteRecords()
		return
	}
	e.log.once("history", false, "")
	e.locked(func() { e.events = slices.Clone(e.events[len(events):]) })
}

type statusWriter struct {
	e       *Engine
	written stamp.File
}

// write leaves another controller's file alone until Slurm calls. A backup that has
// handed control back is not told so, and still sees the other files change.
func (w *statusWriter) write() {
	e, path := w.e, filepath.Join(w.e.setup.StateDir, status.FileName)
	ours := stamp.Of(path) == w.written
	var current status.Plugin
	changed := false
	e.locked(func() {
		changed = e.called || ours && (e.changed || e.status.Suspended != e.breaker.open())
		e.changed, e.called = false, false
		if e.status.Suspended = e.breaker.open(); changed {
			current = e.currentStatus()
		}
	})
	if !changed {
		return
	}
	if err := status.Write(path, current); err != nil {
		// The error names a temporary file, which would make each message a new one.
		if cause := errors.Unwrap(err); cause != nil {
			err = cause
		}
		e.log.once("status", true, fmt.Sprintf("cannot write %s: %v; metrics and the web page stand still", status.FileName, err))
		e.locked(func() { e.called = true })
		return
	}
	w.written = stamp.Of(path)
	e.log.once("status", false, "")
}

func (e *Engine) currentStatus() status.Plugin {
	s := e.status
	s.Fallbacks, s.RunningJobs, s.Uplinks = maps.Clone(s.Fallbacks), e.state.RunningJobs(), map[string]float64{}
	if tree := e.state.Fabric().Tree; tree != nil {
		s.Hosts = len(tree.Hosts)
		for g, group := range tree.Groups {
			if load := e.state.UplinkLoad(g); load > 0 {
				s.Uplinks[group.Name] = load
			}
		}
	}
	return s
}
