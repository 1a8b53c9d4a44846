package policy

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/place"
)

// timeline says when hosts come free, the earliest first. A host may be in several
// releases, and is free after the last.
type timeline []release

// release is the end of a job at its time limit. Times are Unix times.
type release struct {
	at    int64
	hosts []place.Chunk // never changed
	// stockStart is set for a pending job, which only Slurm alone would run there. See planAsStock.
	stockStart int64
}

func (t timeline) with(r release) timeline {
	i, _ := slices.BinarySearchFunc(t, r.at+1, func(r release, at int64) int { return cmp.Compare(r.at, at) })
	return slices.Insert(t, i, r)
}

// rebuildTimeline drops the jobs that have ended. It keeps the pending ones if asked.
func (s *State) rebuildTimeline(keepPending bool) {
	s.timeline = slices.DeleteFunc(s.timeline, func(r release) bool { return r.stockStart == 0 || !keepPending })
	var last release
	for h, found := s.busy.NextSet(0); found; h, found = s.busy.NextSet(h + 1) {
		if until := s.hosts[h].until; until != last.at {
			s.timeline, last = append(s.timeline, last), release{at: until}
		}
		last.hosts = place.AppendHost(last.hosts, int(h))
	}
	s.timeline = append(s.timeline, last)
	slices.SortFunc(s.timeline, func(a, b release) int { return cmp.Compare(a.at, b.at) })
}

// earliest returns the first time, from a given one on, at which some hosts hold the job
// in one fabric, and those of them that are free by then. They are nil if they never will.
// asStock counts the pending jobs of the timeline too.
func (c *choice) earliest(hosts *bitset.BitSet, from time.Time, asStock bool) (at time.Time, free *bitset.BitSet) {
	for _, part := range c.byFabric(hosts) {
		if first, byThen := c.earliestIn(part, from, asStock); byThen != nil && (free == nil || first.Before(at)) {
			at, free = first, byThen
		}
	}
	return at, free
}

// earliestIn goes back in time from the end of all jobs, and takes away each one's hosts,
// until too few are left.
func (c *choice) earliestIn(hosts *bitset.BitSet, from time.Time, asStock bool) (time.Time, *bitset.BitSet) {
	size := place.Size{Nodes: max(c.q.Min, 1), Room: c.q.EmptyRoom}
	count, room := int(hosts.Count()), 1.0
	if size.Room != nil {
		room = size.RoomIn(place.Members(hosts)...)
	}
	if !size.Holds(count, room) {
		return time.Time{}, nil
	}
	left := hosts.Clone()
	words, busy, free := left.Words(), c.busy.Words(), c.free.Words()
	var taken []place.Chunk // by the releases of one time
	for i := len(c.timeline) - 1; i >= 0 && c.timeline[i].at > from.Unix(); i-- {
		r := &c.timeline[i]
		if i+1 < len(c.timeline) && c.timeline[i+1].at != r.at {
			taken = taken[:0]
		}
		if r.stockStart != 0 && !asStock {
			continue
		}
		for _, chunk := range r.hosts {
			if r.stockStart == 0 {
				chunk.Bits &= busy[chunk.Word] &^ free[chunk.Word]
			}
			if chunk.Bits &= words[chunk.Word]; chunk.Bits == 0 {
				continue
			}
			words[chunk.Word] &^= chunk.Bits
			taken, count, room = append(taken, chunk), count-bits.OnesCount64(chunk.Bits), room-roomIn(chunk, size.Room)
		}
		if !size.Holds(count, room) {
			for _, chunk := range taken {
				words[chunk.Word] |= chunk.Bits
			}
			return time.Unix(r.at, 0), left
		}
	}
	if from.After(c.now) {
		return from, left
	}
	switch now := left.Intersection(c.free); {
	case c.fitsIn(now, c.q.EmptyRoom):
		return c.now, now
	case c.barred != nil: // until the hosts' reports show that their jobs have ended
		return c.now.Add(retryInterval), left
	}
	return c.now.Add(time.Second), left // jobs are ending, or have overrun their limits
}

func roomIn(chunk place.Chunk, room []float32) (sum float64) {
	for rest := chunk.Bits; room != nil && rest != 0; rest &= rest - 1 {
		sum += float64(room[64*chunk.Word+bits.TrailingZeros64(rest)])
	}
	return sum
}
