package engine

import (
	"fmt"
	"time"

	"sfabric/gocore/scheduler/place"
)

// The end-to-end tests change these to cause faults.
var (
	beforeSearch = func(jobName string) {}
	// Below this many hosts, handing a search to another thread costs as much as the
	// search does, so an overrun is noticed only when it ends.
	handOverHosts = 4096
)

// search is one job's ways to run, and the placer to try them on.
type search struct {
	jobName  string
	arena    *arena
	requests []place.Request
}

// within returns the cheapest decision, which has no Hosts if there is none. A
// search that it gives up on keeps the placer and the requests to itself.
func (s search) within(budget time.Duration) (place.Decision, error) {
	var best place.Decision
	placer, began, done := s.arena.placer, time.Now(), make(chan error, 1)
	run := func() {
		done <- catch(func() {
			beforeSearch(s.jobName)
			for _, request := range s.requests {
				if d, ok := placer.Place(request); ok && (best.Hosts == nil || d.Chosen.Cost.Total() < best.Chosen.Cost.Total()) {
					best = d
				}
			}
		})
	}
	var expired <-chan time.Time
	if len(s.arena.tree.Hosts) < handOverHosts {
		run()
	} else {
		timer := time.NewTimer(budget)
		defer timer.Stop()
		expired = timer.C
		go run()
	}
	select {
	case err := <-done:
		if err != nil || time.Since(began) <= budget {
			return best, err
		}
	case <-expired:
	}
	return place.Decision{}, fmt.Errorf("a decision overran its budget of %v", budget)
}
