package engine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sfabric/gocore/site/config"
)

func TestTheModeThatAControllerStartsWith(t *testing.T) {
	const none, shadow, typo = "no file", "mode = 'shadow'\n", "mdoe = 1\n"
	for name, c := range map[string]struct {
		file, kept string
		backup     bool
		want       config.Mode
		log        string
	}{
		"good file":                   {shadow, "mode = 'off'", false, config.Shadow, ""},
		"no file":                     {none, shadow, false, config.On, ""},
		"backup with no file":         {none, shadow, true, config.Shadow, "does not exist; the last good one stays"},
		"backup of a site with none":  {none, none, true, config.On, ""},
		"typo":                        {typo, shadow, false, config.Shadow, "the last good one stays"},
		"typo and no copy":            {typo, none, false, config.On, "the defaults are in force"},
		"typo beside a mode":          {"mode = 'Shadow'\n" + typo, none, false, config.Off, "cons_tres places all jobs"},
		"too large to look for modes": {strings.Repeat("\n", 1<<20), none, false, config.Off, "larger than 256 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, logged := t.TempDir(), ""
			path := filepath.Join(dir, config.FileName)
			for path, text := range map[string]string{path: c.file, filepath.Join(dir, lastGoodName): c.kept} {
				if text == none {
					continue
				}
				if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			e := New(Setup{ConfigPath: path, StateDir: dir, Backup: c.backup, Log: func(_ bool, line string) { logged += line }, WakeScheduler: func() {}})
			w := &configWatcher{e: e}
			w.poll()
			w.poll()
			if got := e.inputs.config.Mode; got != c.want || !strings.Contains(logged, c.log) || e.status.BadConfig != (c.log != "") {
				t.Errorf("the mode is %s, and it logged %q", got, logged)
			}
			// A good file replaces the copy, in the background.
			for c.log == "" {
				if kept, err := w.lastGood(); err == nil && kept == w.last.Text {
					break
				}
				time.Sleep(time.Millisecond)
			}
		})
	}
}
