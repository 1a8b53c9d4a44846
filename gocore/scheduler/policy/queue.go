package policy

import (
	"maps"
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/place"
)

// passesKept is for how many passes of backfill a job counts as queued after it was
// last tested. A pass may be cut short, and one that a limit holds is not tested.
const passesKept = 3

// queue is the pending jobs that Slurm has asked about.
type queue struct {
	jobs map[uint32]pending
	// pass counts backfill's passes, from 1.
	pass uint32
	// reserved has this pass's reservations, by their start. The last answer is not
	// among them yet, since backfill may ask about the same job again.
	reserved []reservation
	last     *reservation
	// planned counts the pending jobs in the timeline.
	planned int

	// As of the last survey:
	demands []queuedDemand
	prices  []float64 // of a host of each class, over one of the slowest
}

// pending is a job in the queue.
type pending struct {
	place.Job
	id, user     uint32
	nodes, tasks int
	reach        *bitset.BitSet // never changed
	pass         uint32         // in which backfill last tested it; 0 for none
	// stockStart is when Slurm alone would have started it, at the latest; zero if not known.
	stockStart time.Time
	// passedOn is when it first passed up one partition or feature for another.
	passedOn time.Time
	forFloor bool // it waits for a floor
	// wants has the classes that suit it, and portion how much it takes of each host.
	wants   classSet
	portion float64
}

// classSet has a bit for each of place.Layout.Classes.
type classSet uint16

const allClasses = ^classSet(0)

func (s classSet) has(class int) bool { return s>>class&1 == 1 }

// hosts is how many whole hosts all its tasks come to.
func (job *pending) hosts() float64 { return float64(job.nodes*job.tasks) * job.portion }

// queuedDemand is the hosts that the jobs with one reach wait for: in all, and of the
// jobs that each class suits.
type queuedDemand struct {
	reach   *bitset.BitSet
	hosts   float64
	byClass [place.MostClasses]float64
}

// reservation mirrors one of backfill's.
type reservation struct {
	job        uint32
	partition  string
	hosts      *bitset.BitSet // nil until there is an answer
	start, end time.Time
}

// Survey is what Slurm's tables show of all jobs and nodes.
type Survey struct {
	// NewPass is set if backfill has begun a pass since the last survey.
	NewPass bool
	Pending []uint32
	// Ends has each running job's end at its time limit. It may be nil.
	Ends map[uint32]time.Time
	// Down, if set, holds the hosts that are down, drained or in a reservation.
	Down *bitset.BitSet
}

// Take brings the state up to date with a survey, and prices the classes by the queue.
func (s *State) Take(survey Survey, now time.Time) {
	q := &s.queue
	if survey.NewPass {
		q.pass, q.reserved, q.last, q.planned = q.pass+1, q.reserved[:0], nil, 0
	}
	if survey.Down != nil {
		s.down = survey.Down
	}
	if survey.Ends != nil {
		s.setEnds(survey.Ends)
	}
	s.rebuildTimeline(!survey.NewPass)

	jobs, queued := make(map[uint32]pending, len(q.jobs)), make([]pending, 0, len(q.jobs))
	q.demands = nil
	for _, id := range survey.Pending {
		job, known := q.jobs[id]
		if !known {
			continue
		}
		if jobs[id] = job; q.counts(job) {
			queued = append(queued, job)
			q.addDemand(job)
		}
	}
	q.jobs, q.prices = jobs, s.queuePrices(queued, now)
}

func (q *queue) counts(job pending) bool { return job.pass > 0 && q.pass-job.pass <= passesKept }

// mostDemands bounds the time of a decision. Past it, reaches are merged.
const mostDemands = 32

func (q *queue) addDemand(job pending) {
	i := slices.IndexFunc(q.demands, func(d queuedDemand) bool { return d.reach == job.reach || d.reach.Equal(job.reach) })
	if i < 0 && len(q.demands) < mostDemands {
		i, q.demands = len(q.demands), append(q.demands, queuedDemand{reach: job.reach})
	} else if i < 0 {
		i = mostDemands - 1
		q.demands[i].reach = q.demands[i].reach.Union(job.reach)
	}
	q.demands[i].hosts += job.hosts()
	for class := range place.MostClasses {
		if job.wants.has(class) {
			q.demands[i].byClass[class] += job.hosts()
		}
	}
}

// Note keeps what a decision has shown of a pending job and of backfill's plan.
func (s *State) Note(d *Decision) {
	q := &s.queue
	if d.pending != nil {
		q.jobs[d.pending.id] = *d.pending
	}
	if d.reservation == nil {
		return
	}
	if d.asStock != nil && q.planned < mostPlanned {
		s.timeline, q.planned = s.timeline.with(*d.asStock), q.planned+1
	}
	if last := q.last; last.holds(d.reservation.job, d.reservation.partition) {
		at, _ := slices.BinarySearchFunc(q.reserved, last.start, func(r reservation, t time.Time) int { return r.start.Compare(t) })
		q.reserved = slices.Insert(q.reserved, at, *last)
	}
	q.last = d.reservation
}

// Reserved takes in cons_tres's answer to the last question of backfill.
func (s *State) Reserved(hosts *bitset.BitSet, start time.Time) {
	if last := s.queue.last; last != nil && last.job != 0 {
		delay := max(start.Sub(last.start), 0)
		s.queue.last = &reservation{last.job, last.partition, hosts, last.start.Add(delay), last.end.Add(delay)}
	}
}

// holds reports whether the last answer stands, now that backfill asks about this job.
func (last *reservation) holds(job uint32, partition string) bool {
	return last != nil && last.hosts != nil && (last.job != job || last.partition != partition)
}

// unlessOf drops the answer for a job that has started, since it reserves nothing.
func (last *reservation) unlessOf(job *Job) *reservation {
	if last != nil && (last.job == job.ID || last.job == job.ArrayID) {
		return nil
	}
	return last
}

// window works out the start that backfill is asking about, which Slurm does not
// tell: the first at which no reservation would keep the offered hosts from the job.
func (q *queue) window(query *Query, now time.Time) time.Time {
	start, limit := now, query.limit()
	delay := func(r *reservation) {
		if r.end.After(start) && !r.start.After(start.Add(limit)) && r.hosts.IntersectionCardinality(query.Offered) > 0 {
			start = r.end
		}
	}
	last := q.last
	if !last.holds(query.ID, query.Partition) {
		last = nil
	}
	for i := range q.reserved {
		if last != nil && last.start.Before(q.reserved[i].start) {
			delay(last)
			last = nil
		}
		delay(&q.reserved[i])
	}
	if last != nil {
		delay(last)
	}
	return start
}

// on returns the queue for another fabric.
func (q *queue) on(f, earlier *Fabric) queue {
	moved := queue{jobs: maps.Clone(q.jobs), pass: q.pass}
	reaches := map[*bitset.BitSet]*bitset.BitSet{}
	for id, job := range moved.jobs {
		if reaches[job.reach] == nil {
			reaches[job.reach] = f.NewSet(f.FindAll(earlier.Names(place.Members(job.reach)))...)
		}
		job.reach = reaches[job.reach]
		moved.jobs[id] = job
	}
	return moved
}
