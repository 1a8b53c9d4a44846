package config

import (
	"sync"
	"time"

	"sfabric/gocore/site/stamp"
)

// restTime is how long a changed file must stay as it is before it is read,
// because an editor may first empty or remove it.
const restTime = 250 * time.Millisecond

// Reloader follows a fabric.toml, and keeps the last good one in force while the
// file has an error. It is safe for concurrent use.
type Reloader struct {
	path string

	mu      sync.Mutex
	started bool
	read    stamp.File
	good    *Config
	err     error
}

// NewReloader returns a Reloader that has not read the file yet.
func NewReloader(path string) *Reloader { return &Reloader{path: path} }

// Current returns the configuration in force, and what is wrong with the file. The
// pointer stays the same until the file changes, and is nil if it has never been good.
func (r *Reloader) Current() (*Config, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := stamp.Of(r.path)
	if r.started {
		if now == r.read {
			return r.good, r.err
		}
		if time.Sleep(restTime); stamp.Of(r.path) != now {
			return r.good, r.err
		}
	}
	r.started, r.read = true, now
	var c *Config
	if c, r.err = Read(r.path); r.err == nil {
		r.good = c
	}
	return r.good, r.err
}
