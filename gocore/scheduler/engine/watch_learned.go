package engine

import (
	"fmt"
	"path/filepath"
	"time"

	"sfabric/gocore/scheduler/learned"
	"sfabric/gocore/site/stamp"
)

// usersLifetime is how long users' ids are taken on trust. A table is also made
// anew that often, for users whom the directory did not know at first.
const usersLifetime = time.Hour

// learnedWatcher gives the policy what sfabric learn and serve have stored.
type learnedWatcher struct {
	e       *Engine
	read    stamp.File
	again   time.Time
	users   learned.Users
	usersAt time.Time
}

func (w *learnedWatcher) poll() {
	e, now := w.e, time.Now()
	file := stamp.Of(filepath.Join(e.setup.StateDir, learned.FileName))
	if file == w.read && now.Before(w.again) {
		return
	}
	if now.Sub(w.usersAt) >= usersLifetime {
		w.users, w.usersAt = learned.Users{}, now
	}
	w.read, w.again = file, now.Add(retryInterval)
	table, err := learned.Load(e.setup.StateDir, w.users)
	if err != nil {
		e.log.once("learned", true, fmt.Sprintf("cannot read the learned traffic, so it stays as it was: %v", err))
		return
	}
	w.again = now.Add(usersLifetime)
	e.log.once("learned", false, "")
	e.locked(func() { e.state.Learned = table })
}
