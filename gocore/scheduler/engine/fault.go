package engine

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"time"
)

const (
	faultLimit  = 3
	faultWindow = 10 * time.Minute
	suspension  = time.Hour
)

// breaker leaves all jobs to cons_tres after repeated faults.
type breaker struct {
	recent []time.Time
	until  time.Time
}

func (b *breaker) open() bool { return time.Now().Before(b.until) }

// count notes a fault and reports whether it opened the breaker.
func (b *breaker) count(now time.Time) bool {
	b.recent = append(b.recent[max(0, len(b.recent)-faultLimit+1):], now)
	if b.open() || len(b.recent) < faultLimit || now.Sub(b.recent[0]) > faultWindow {
		return false
	}
	b.until = now.Add(suspension)
	return true
}

// fault goes on with a copy of the state, since a decision may have left its scratch
// memory half changed, or may still be running.
func (e *Engine) fault(err error) {
	e.status.Faults++
	e.changed = true
	if again := catch(func() {
		e.state, e.nodes = e.state.Clone(), newNodeMap(e.state.Fabric(), e.inputs.nodes.names)
		e.bindLoad()
	}); again != nil {
		err = fmt.Errorf("%w, and then %w", err, again)
	}
	e.log.once("fault", true, fmt.Sprintf("fault: %v; cons_tres places the job instead", err))
	if e.breaker.count(time.Now()) {
		e.setup.Log(true, fmt.Sprintf("suspended after %d faults in %v: cons_tres places all jobs for %v, or until fabric.toml changes",
			faultLimit, faultWindow, suspension))
	}
}

// Recover is deferred at the border with C. It logs and counts a panic of the translation.
func (e *Engine) Recover() {
	if value := recover(); value != nil && e != nil {
		err := fmt.Errorf("panic at %s: %v", panicLine(), value)
		e.locked(func() { e.fault(err) })
	}
}

// catch returns f's panic as an error that names the line.
func catch(f func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic at %s: %v", panicLine(), value)
		}
	}()
	f()
	return nil
}

func panicLine() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		if frame, more := frames.Next(); !more || strings.HasPrefix(frame.Function, "sfabric/") {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
}

// logbook says each thing once, until something else is said on its topic.
type logbook struct {
	write func(isError bool, message string)
	said  sync.Map
}

// once with an empty message only lets the topic's last one be said again.
func (l *logbook) once(topic string, isError bool, message string) {
	if before, _ := l.said.Swap(topic, message); before != message && message != "" {
		l.write(isError, message)
	}
}
