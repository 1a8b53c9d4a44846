package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/google/renameio/v2"

	"sfabric/gocore/site/config"
	"sfabric/gocore/site/stamp"
)

// lastGoodName is a copy of the last good fabric.toml, under StateSaveLocation.
// It outlives slurmctld, which since 23.11 starts anew on each reconfigure.
const lastGoodName = "fabric.toml.good"

var setsMode = regexp.MustCompile(`(?m)^[^#]*\b(off|shadow)\b`)

func offConfig() *config.Config {
	c := config.Default()
	c.Mode = config.Off
	return c
}

type configWatcher struct {
	e          *Engine
	started    bool
	seen, read stamp.File
}

// poll waits for a file to rest, because an editor may first empty or remove it.
func (w *configWatcher) poll() {
	path, first, before := w.e.setup.ConfigPath, !w.started, w.seen
	if w.seen, w.started = stamp.Of(path), true; !first && (w.seen != before || w.seen == w.read) {
		return
	}
	w.read = w.seen
	text, err := os.ReadFile(path)
	var c *config.Config
	// A backup that lacks the primary's file must not turn shadow mode into on.
	if err == nil || errors.Is(err, fs.ErrNotExist) && (!w.e.setup.Backup || !first || len(w.lastGood()) == 0) {
		c, err = config.ParseFile(string(text), path)
	}
	if err == nil {
		w.e.configure(c, false)
		if w.e.log.once("config", false, ""); !first {
			w.e.setup.Log(false, "reloaded "+path)
		}
		go w.e.unlocked(func() { w.keep(text) })
		return
	}
	inForce := "the last good one stays in force"
	if first {
		c, inForce = w.standIn(text)
	}
	w.e.configure(c, true)
	w.e.log.once("config", true, fmt.Sprintf("%v; %s", err, inForce))
}

// standIn is the configuration of a slurmctld that starts with a bad file.
func (w *configWatcher) standIn(bad []byte) (*config.Config, string) {
	if text := w.lastGood(); text != nil {
		if c, err := config.ParseFile(string(text), w.e.setup.ConfigPath); err == nil {
			return c, "the last good one stays in force"
		}
	}
	if bad == nil || setsMode.Match(bad) {
		return offConfig(), "it may ask for another mode than on, so cons_tres places all jobs"
	}
	return config.Default(), "the defaults are in force"
}

// lastGood is nil if there is none.
func (w *configWatcher) lastGood() []byte {
	text, _ := os.ReadFile(filepath.Join(w.e.setup.StateDir, lastGoodName))
	return text
}

func (w *configWatcher) keep(text []byte) {
	dir := w.e.setup.StateDir
	if err := renameio.WriteFile(filepath.Join(dir, lastGoodName), text, 0o600, renameio.WithTempDir(dir)); err != nil {
		w.e.setup.Log(true, fmt.Sprintf("cannot keep a copy of %s: %v", config.FileName, err))
	}
}

// configure puts c in force, if it is not nil.
func (e *Engine) configure(c *config.Config, fileIsBad bool) {
	e.locked(func() {
		if e.status.BadConfig, e.changed = fileIsBad, true; c == nil {
			return
		}
		if e.fabric != nil && c.Placement != e.inputs.config.Placement {
			e.fabric.placer = nil
		}
		e.inputs.config, e.flat, e.breaker = c, nil, breaker{}
		clear(e.hopeless)
		e.bindLoad()
		e.wakeIfHeld()
	})
}
