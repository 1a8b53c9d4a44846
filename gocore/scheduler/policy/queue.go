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
	// floorWaits counts, by user, the jobs that this pass has found waiting for a floor.
	floorWaits map[uint32]int
	// reaches has the latest few, which jobs share. It is never changed in place.
	reaches []*bitset.BitSet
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
		q.pass, q.planned = q.pass+1, 0
		clear(q.floorWaits)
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
		if q.counts(job) {
			queued = append(queued, job)
			q.addDemand(job)
		}
		if q.counts(job) || !job.stockStart.IsZero() || !job.passedOn.IsZero() {
			jobs[id] = job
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

// Note keeps what a decision has shown of a pending job.
func (s *State) Note(d *Decision) {
	q, job := &s.queue, d.pending
	if job == nil {
		return
	}
	if job.forFloor && job.pass == q.pass && q.jobs[job.id].pass != q.pass {
		q.floorWaits[job.user]++
	}
	if !slices.Contains(q.reaches, job.reach) {
		q.reaches = append([]*bitset.BitSet{job.reach}, q.reaches[:min(len(q.reaches), 2*mostDemands)]...)
	}
	if d.asStock != nil && q.planned < mostPlanned {
		s.timeline, q.planned = s.timeline.with(*d.asStock), q.planned+1
	}
	q.jobs[job.id] = *job
}

// shared returns a set equal to a job's reach that can be kept.
func (q *queue) shared(reach *bitset.BitSet) *bitset.BitSet {
	if i := slices.IndexFunc(q.reaches, reach.Equal); i >= 0 {
		return q.reaches[i]
	}
	return reach.Clone()
}

// on returns the queue for another fabric.
func (q *queue) on(f, earlier *Fabric) queue {
	moved := queue{jobs: maps.Clone(q.jobs), pass: q.pass, floorWaits: maps.Clone(q.floorWaits)}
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
