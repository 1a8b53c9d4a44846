package meter

import (
	"time"

	"sfabric/gocore/node/collector"
)

// leastSeen is the part of a job's node time that the agents must have covered.
const leastSeen = 0.25

// listed is a job on several nodes, as squeue shows it.
type listed struct {
	measurement
	state string
	start time.Time
	nodes []string
}

// tally is what the counters have shown of a running job.
type tally struct {
	listed
	// bytes is over all its nodes, in nodeSeconds. otherSeconds is the time that
	// other jobs had on those nodes meanwhile.
	bytes, nodeSeconds, otherSeconds float64
}

// tallies follows the running jobs from one reading of the counters to the next.
type tallies struct {
	jobs map[string]*tally
	last map[string]collector.Counters
}

// advance takes a reading and the jobs as they were just after it, and returns those
// that have ended well. Only time that lies wholly within a job counts for it.
func (t *tallies) advance(reading map[string]collector.Counters, jobs []listed, now time.Time) (ended []*tally) {
	tenants := map[string]int{}
	for _, job := range jobs {
		for i := 0; job.state == "RUNNING" && i < len(job.nodes); i++ {
			tenants[job.nodes[i]]++
		}
	}
	going := map[string]*tally{}
	for _, job := range jobs {
		known := t.jobs[job.id]
		delete(t.jobs, job.id)
		if known == nil || !known.start.Equal(job.start) { // new, or requeued
			known = &tally{}
		}
		switch {
		case ranWell(job.state):
			known.ended = job.ended
			ended = append(ended, known)
			continue
		case job.state == "RUNNING" && known.state != "SUSPENDED":
			known.listed = job
			known.count(t.last, reading, tenants)
		case job.state == "RUNNING" || job.state == "SUSPENDED" || job.state == "COMPLETING":
			known.state = job.state
		default:
			continue
		}
		going[job.id] = known
	}
	for _, forgotten := range t.jobs { // by slurmctld, after MinJobAge
		forgotten.ended = now
		ended = append(ended, forgotten)
	}
	t.jobs, t.last = going, reading
	return ended
}

// count adds the time between two readings. What a job's nodes send to each other
// they also receive, so any excess either way is traffic with storage.
func (job *tally) count(before, after map[string]collector.Counters, tenants map[string]int) {
	var sent, received uint64
	for _, node := range job.nodes {
		a, b := before[node], after[node]
		restarted := a.Ports != b.Ports || b.SentBytes < a.SentBytes || b.ReceivedBytes < a.ReceivedBytes
		if restarted || !a.Arrived.After(job.start.Add(time.Second)) || !b.Taken.After(a.Taken) { // Slurm's times are whole seconds
			continue
		}
		seconds := b.Taken.Sub(a.Taken).Seconds()
		sent, received = sent+b.SentBytes-a.SentBytes, received+b.ReceivedBytes-a.ReceivedBytes
		job.nodeSeconds += seconds
		job.otherSeconds += seconds * float64(tenants[node]-1)
	}
	job.bytes += float64(min(sent, received))
}

// measured is nil for a job of which too little was seen.
func (job *tally) measured() *measurement {
	m := job.measurement
	m.elapsed = m.ended.Sub(job.start)
	if job.nodeSeconds == 0 || m.elapsed <= 0 || job.nodeSeconds < leastSeen*m.elapsed.Seconds()*float64(len(job.nodes)) {
		return nil
	}
	m.sentGbps, m.others = gigabits(job.bytes)/job.nodeSeconds, job.otherSeconds/job.nodeSeconds
	return &m
}
