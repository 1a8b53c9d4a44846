package policy

import (
	"time"

	"sfabric/gocore/scheduler/place"
)

// noLimit is how long Slurm takes a job with no time limit to run.
const noLimit = 365 * 24 * time.Hour

// running is a job that holds hosts. Its slices are never changed.
type running struct {
	place.Job
	hosts     []int
	end       time.Time // at its time limit
	family    *family   // nil without slots=
	like      int       // see likestLevel
	suspended bool
}

// hostUse is what the ledger knows of one host.
type hostUse struct {
	jobs int32
	// until is the Unix time at which its last job reaches its limit or, with no
	// job, at which the last one ended.
	until int64
}

// family is the jobs that one slots= limit counts together.
type family struct {
	user uint32
	name string
}

// slot counts the jobs of a family on a host.
type slot struct {
	family
	host int
}

// Begin notes that a job has started on some hosts, in ascending order. It keeps the slice.
func (s *State) Begin(job *Job, hosts []int, now time.Time) {
	s.Update(job, hosts, false, now)
	end := release{at: s.running[job.ID].end.Unix()}
	for _, h := range hosts {
		end.hosts = place.AppendHost(end.hosts, h)
	}
	// With no queue to survey, the ended jobs would pile up.
	if s.timeline = s.timeline.with(end); len(s.timeline) > 2*len(s.running)+2*mostPlanned {
		s.rebuildTimeline(true)
	}
	delete(s.queue.jobs, job.ID)
	s.forecast.learn(len(hosts), len(s.hosts))
}

// Update is Begin for a job that started earlier, in place of what was known of it.
// A suspended job holds its slots, but sends nothing. The next survey finds its end.
func (s *State) Update(job *Job, hosts []int, suspended bool, now time.Time) {
	terms := s.Terms(job)
	r := running{Job: terms.Job, hosts: hosts, end: now.Add(job.limit()), suspended: suspended}
	r.like = likestLevel(&s.config.Placement, r.Value())
	if terms.Slots > 0 {
		r.family = &family{job.User, job.Name}
	}
	s.book(job.ID, r, now)
}

func (j *Job) limit() time.Duration {
	if j.Limit <= 0 {
		return noLimit
	}
	return j.Limit
}

func (s *State) book(id uint32, job running, now time.Time) {
	s.End(id, now)
	s.running[id] = job
	s.count(job, 1)
	for _, h := range job.hosts {
		s.hosts[h].until = max(s.hosts[h].until, job.end.Unix())
	}
	if !job.suspended {
		s.machine.Begin(id, job.Job, s.fabric.knownOf(job.hosts))
	}
}

// End notes that a job has ended, and reports whether that has freed a slot.
func (s *State) End(id uint32, now time.Time) (freedSlot bool) {
	job, runs := s.running[id]
	if !runs {
		return false
	}
	delete(s.running, id)
	s.count(job, -1)
	for _, h := range job.hosts {
		if s.hosts[h].jobs == 0 {
			s.hosts[h].until = now.Unix()
		}
	}
	s.machine.End(id)
	return job.family != nil
}

// EndAll forgets the running jobs, so that Update can bring them back.
func (s *State) EndAll(now time.Time) {
	for id := range s.running {
		s.End(id, now)
	}
}

// count adds a job to the counts, or with change -1 takes it away.
func (s *State) count(job running, change int) {
	if job.suspended {
		s.suspended += change
	}
	s.forecast.count(job.like, len(job.hosts), change)
	for _, h := range job.hosts {
		s.hosts[h].jobs += int32(change)
		s.busy.SetTo(uint(h), s.hosts[h].jobs > 0)
		if job.family != nil {
			key := slot{*job.family, h}
			if s.slots[key] += change; s.slots[key] == 0 {
				delete(s.slots, key)
			}
		}
	}
}

// setEnds takes in the running jobs' present time limits.
func (s *State) setEnds(ends map[uint32]time.Time) {
	for id, end := range ends {
		if job, runs := s.running[id]; runs {
			job.end = end
			s.running[id] = job
		}
	}
	for h := range s.busy.EachSet() {
		s.hosts[h].until = 0
	}
	for _, job := range s.running {
		for _, h := range job.hosts {
			s.hosts[h].until = max(s.hosts[h].until, job.end.Unix())
		}
	}
}
