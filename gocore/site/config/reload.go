package config

import (
	"errors"
	"io/fs"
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

	mu     sync.Mutex
	stamp  stamp.File
	latest *Reading
}

// Reading is the outcome of reading the file once. It never changes.
type Reading struct {
	// Good is the last good configuration; nil if the file has never been good.
	Good *Config
	// Err is what is wrong with the file.
	Err error
	// Text is "" for a file that is missing, too large or unreadable.
	Text string
	// Missing is no error: Good then has the defaults.
	Missing bool
}

// NewReloader returns a Reloader that has not read the file yet.
func NewReloader(path string) *Reloader { return &Reloader{path: path} }

// Current returns the configuration in force, and what is wrong with the file. The
// pointer stays the same until the file changes, and is nil if it has never been good.
func (r *Reloader) Current() (*Config, error) {
	latest := r.Latest()
	return latest.Good, latest.Err
}

// Latest returns the same pointer until the file changes. While the file cannot be
// read, each call tries again, since a fault of NFS passes and leaves no trace.
func (r *Reloader) Latest() *Reading {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := stamp.Of(r.path)
	switch {
	case r.latest == nil:
		r.stamp, r.latest = now, r.read(nil)
	case now != r.stamp:
		time.Sleep(restTime)
		if stamp.Of(r.path) == now {
			r.stamp, r.latest = now, r.read(r.latest.Good)
		}
	case r.latest.unreadable():
		if again := r.read(r.latest.Good); !again.unreadable() {
			r.latest = again
		}
	}
	return r.latest
}

func (r *Reloader) read(lastGood *Config) *Reading {
	text, err := ReadText(r.path)
	missing := errors.Is(err, fs.ErrNotExist)
	if err != nil && !missing {
		return &Reading{Good: lastGood, Err: err}
	}
	c, err := ParseFile(text, r.path)
	if err != nil {
		return &Reading{Good: lastGood, Err: err, Text: text}
	}
	return &Reading{Good: c, Text: text, Missing: missing}
}

func (r *Reading) unreadable() bool {
	_, fromTheSystem := errors.AsType[*fs.PathError](r.Err)
	return fromTheSystem
}
