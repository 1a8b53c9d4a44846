package policy

import (
	"time"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/place"
)

// canPlan reports whether the time limits of the running jobs are all that decides
// when the job can start on some hosts. If not, cons_tres must work that out.
func (c *choice) canPlan(hosts *bitset.BitSet) bool {
	if c.q.Question == RunNow || c.q.has(OwnLayout|Heterogeneous|CanPreempt|Intricate) || c.q.Required != nil || c.suspended > 0 {
		return false
	}
	if c.q.has(WholeNodes) {
		return true
	}
	for h := range hosts.EachSet() {
		// The end of some of a host's jobs may be enough, and so may what they leave free.
		if jobs := c.hosts[h].jobs; jobs > 1 || jobs == 1 && c.free.Test(h) && !c.hasFullRoom(h) {
			return false
		}
	}
	return true
}

// hasFullRoom reports whether a host holds as much of the job now as it needs to when empty.
func (c *choice) hasFullRoom(host uint) bool {
	if c.q.EmptyRoom != nil {
		return c.q.Room[host] >= c.q.EmptyRoom[host]
	}
	return c.q.Room == nil || c.q.Room[host]*float32(max(c.q.Min, 1)) >= 1
}

func (c *choice) plansForNow(attempts []Attempt) bool {
	return len(attempts) > 0 && !attempts[0].Start.IsZero() && !attempts[0].Start.After(c.now)
}

// plan reserves the first hosts that come free in any of some sets, and of two sets that
// are as early, in the first. It returns nil if none holds the job. Under static routes, a job
// that may wait until some time is planned a little later, if it then spans fewer leaves.
func (c *choice) plan(sets []*bitset.BitSet, until time.Time) []Attempt {
	var start time.Time
	var earliestSet, free *bitset.BitSet
	for _, set := range sets {
		if at, byThen := c.earliest(set, c.now, false); byThen != nil && (free == nil || at.Before(start)) {
			start, earliestSet, free = at, set, byThen
		}
	}
	if free == nil {
		return nil
	}
	hosts := c.reserveAmong(free)
	if hosts == nil {
		return nil
	}
	if latest := start.Add(tidyDelay); c.machine.KnowsRoutes() && start.After(c.now) && latest.Before(until) && c.machine.Leaves(hosts) > 1 {
		_, free = c.earliest(earliestSet, latest, false)
		if tidier := c.reserveAmong(free); tidier != nil && c.machine.Leaves(tidier) < c.machine.Leaves(hosts) {
			if at, _ := c.earliest(c.fabric.NewSet(tidier...), c.now, false); !at.IsZero() {
				hosts, start = tidier, at
			}
		}
	}
	return []Attempt{{Hosts: c.fabric.NewSet(hosts...), Start: start}}
}

// reserveAmong packs the job on the fewest leaves of the hosts that will be free.
func (c *choice) reserveAmong(free *bitset.BitSet) []int {
	r := c.request(free, c.q.EmptyRoom)
	hosts := c.machine.Pack(r)
	if c.machine.KnowsRoutes() { // there, jobs that share leaves lose more than backfill gains
		return hosts
	}
	if other := c.packBusyFirst(r); other != nil && c.machine.Leaves(other) <= c.machine.Leaves(hosts) {
		return other
	}
	return hosts
}

// packBusyFirst takes the hosts that are busy until the job starts before those that are
// idle now, which leaves those to later jobs. It returns nil if there is no such choice.
func (c *choice) packBusyFirst(r *place.Request) []int {
	busy, choice := r.Free.Difference(c.free), *r
	switch count := int(busy.Count()); {
	case r.Room != nil || r.Required != nil || count == 0 || count == int(r.Free.Count()) || int(r.Free.Count()) == r.Nodes:
		return nil
	case count >= r.Nodes:
		choice.Free = busy
	default:
		choice.Required = busy
	}
	return c.machine.Pack(&choice)
}
