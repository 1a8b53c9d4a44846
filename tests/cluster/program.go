package cluster

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"
)

// T is the part of testing.TB that a cluster uses. Main gives a program one.
type T interface {
	Helper()
	Cleanup(func())
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
}

// Main runs a program's body, cleans up after it or after a signal, and exits.
func Main(body func(T)) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	p, done := &program{}, make(chan struct{})
	go func() {
		defer close(done)
		body(p)
	}()
	select {
	case <-done:
		p.cleanUp()
	case s := <-signals:
		p.mute()
		p.cleanUp()
		os.Exit(128 + int(s.(syscall.Signal)))
	}
	if p.Failed() {
		os.Exit(1)
	}
	os.Exit(0)
}

type program struct {
	mu            sync.Mutex
	cleanups      []func()
	failed, muted bool
}

func (p *program) Helper() {}

func (p *program) Cleanup(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, f)
}

func (p *program) Logf(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.muted {
		fmt.Fprintf(os.Stderr, format+"\n", args...)
	}
}

func (p *program) Errorf(format string, args ...any) {
	p.Logf(format, args...)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failed = true
}

func (p *program) Fatalf(format string, args ...any) {
	p.Errorf(format, args...)
	runtime.Goexit()
}

func (p *program) Failed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failed
}

// mute hides the complaints of a body whose cluster is being taken from it.
func (p *program) mute() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.muted = true
}

func (p *program) cleanUp() {
	p.mu.Lock()
	cleanups := p.cleanups
	p.mu.Unlock()
	for _, f := range slices.Backward(cleanups) {
		f()
	}
}
