package policy

import (
	"cmp"
	"slices"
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
		if c.hosts[h].jobs > 1 { // the end of some of them may be enough
			return false
		}
	}
	return true
}

// freeAt is the Unix time from which a host has room for the job.
func (c *choice) freeAt(host uint) int64 {
	switch {
	case c.free.Test(host):
		return c.now.Unix()
	case c.hosts[host].jobs == 0 && c.q.Free.Test(host): // a threshold bars it, until its report shows that its job has ended
		return c.now.Add(retryInterval).Unix()
	}
	return max(c.hosts[host].until, c.now.Unix()+1)
}

// earliest returns the first time at which some hosts hold the job, and their part
// in the fabric where they do. The time is zero if they never will.
func (c *choice) earliest(hosts *bitset.BitSet, freeAt func(host uint) int64) (at time.Time, among *bitset.BitSet) {
	for _, part := range c.byFabric(hosts) {
		if first, ever := c.earliestIn(part, freeAt); ever && (at.IsZero() || first < at.Unix()) {
			at, among = time.Unix(first, 0), part
		}
	}
	return at, among
}

func (c *choice) earliestIn(hosts *bitset.BitSet, freeAt func(host uint) int64) (at int64, ever bool) {
	// release is some neighbouring hosts that come free together.
	type release struct {
		at    int64
		hosts int
		room  float64
	}
	if int(hosts.Count()) < c.q.Min {
		return 0, false
	}
	releases := make([]release, 0, 128)
	for h, found := hosts.NextSet(0); found; h, found = hosts.NextSet(h + 1) {
		if at := freeAt(h); len(releases) == 0 || releases[len(releases)-1].at != at {
			releases = append(releases, release{at: at})
		}
		last := &releases[len(releases)-1]
		if last.hosts++; c.q.EmptyRoom != nil {
			last.room += float64(c.q.EmptyRoom[h])
		}
	}
	slices.SortFunc(releases, func(a, b release) int { return cmp.Compare(a.at, b.at) })
	size, count, room := place.Size{Nodes: max(c.q.Min, 1)}, 0, 0.0
	for _, r := range releases {
		if count, room = count+r.hosts, room+r.room; size.Holds(count, room) || c.q.EmptyRoom == nil && count >= size.Nodes {
			return r.at, true
		}
	}
	return 0, false
}

// plan reserves the first hosts that come free in any of some sets, and of two sets
// that are as early, in the first. It returns nil if none holds the job.
func (c *choice) plan(sets ...*bitset.BitSet) []Attempt {
	var start time.Time
	var among *bitset.BitSet
	for _, set := range sets {
		if at, part := c.earliest(set, c.freeAt); !at.IsZero() && (start.IsZero() || later(at, c.window).Before(later(start, c.window))) {
			start, among = at, part
		}
	}
	if among == nil {
		return nil
	}
	start = later(start, c.window)
	hosts := c.machine.Pack(c.request(c.freeBy(start, among, c.freeAt), c.q.EmptyRoom))
	if hosts == nil {
		return nil
	}
	return []Attempt{{Hosts: c.fabric.NewSet(hosts...), Start: start}}
}

// freeBy returns the part of some hosts that is free at a time.
func (c *choice) freeBy(t time.Time, hosts *bitset.BitSet, freeAt func(host uint) int64) *bitset.BitSet {
	free, by := c.fabric.NewSet(), t.Unix()
	for h, found := hosts.NextSet(0); found; h, found = hosts.NextSet(h + 1) {
		if freeAt(h) <= by {
			free.Set(h)
		}
	}
	return free
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
