package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Wait says why sfabric holds a job back.
type Wait struct {
	// Reason goes in the job's comment.
	Reason string
	// Until is when the job is worth another try, whatever happens.
	Until     time.Time
	StepAside StepAside
}

// StepAside names the jobs that leave the queue for a moment, since they could not
// start and would keep Slurm from looking at the jobs behind them. cbridge/sfabric.h
// has the same values.
type StepAside int

const (
	// Nobody steps aside.
	Nobody StepAside = iota
	// LaterAlike are the same user's later jobs of the same QoS, hints and size.
	LaterAlike
	// RestOfFamily are those of them that have the same name too.
	RestOfFamily
	// WholeFamily adds the job itself.
	WholeFamily
)

// mostFloorWaits is how many of one user's jobs wait for a floor in the queue itself.
// Backfill tests 500 jobs by default.
const mostFloorWaits = 16

const (
	timeLayout                = "2006-01-02T15:04:05"
	patienceMark, patienceEnd = "for better-suited nodes, until ", " at most"
)

// describe says what a job waits for. It is nil while stock Slurm would not start it either.
func (c *choice) describe(claim *claim, best string) *Wait {
	w, until := &Wait{Until: claim.until}, claim.until.Local().Format(timeLayout)
	switch {
	case claim.elsewhere:
		w.Reason = fmt.Sprintf("tries its other partitions or features first, where %.0f Gb/s nodes are idle", claim.options[0].gbps)
	case claim.floorGbps > 0:
		if best == "" {
			best = fmt.Sprintf("%d such nodes are free", claim.options[0].hosts.Difference(c.down).DifferenceCardinality(c.busy))
		}
		w.Reason = fmt.Sprintf("level %d waits for %.0f Gb/s on %d nodes, until %s at most; %s", c.terms.Level, claim.floorGbps, c.nodes(), until, best)
		if c.floorWaits() >= mostFloorWaits {
			w.StepAside = LaterAlike
		}
	case c.stockStart().IsZero():
		return c.barred
	default:
		var rates []string
		for _, o := range claim.options {
			rates = append(rates, fmt.Sprintf("%.0f", o.gbps))
		}
		slices.Sort(rates) // so that the comment does not change with the prices
		w.Reason = fmt.Sprintf("level %d waits %s%s%s: %d of %s Gb/s", c.terms.Level, patienceMark, until, patienceEnd, c.nodes(), strings.Join(rates, " or "))
	}
	return w
}

// floorWaits counts the user's other jobs that this pass has found waiting for a floor.
func (c *choice) floorWaits() (jobs int) {
	for id, job := range c.queue.jobs {
		if job.forFloor && job.user == c.q.User && job.pass == c.queue.pass && id != c.q.ID {
			jobs++
		}
	}
	return jobs
}

// stockStart is the earliest time at which Slurm alone has been seen to be able to
// start the job, or zero. After a restart of slurmctld the job's comment still has it.
func (c *choice) stockStart() time.Time {
	if c.stockStartKnown {
		return c.stockStartAt
	}
	known, found := c.queue.jobs[c.q.ID]
	start := known.stockStart
	if _, rest, told := strings.Cut(c.q.Comment, patienceMark); !found && told {
		text, _, _ := strings.Cut(rest, patienceEnd)
		if until, err := time.ParseInLocation(timeLayout, text, time.Local); err == nil {
			start = until.Add(-time.Duration(c.config.Patience))
		}
	}
	switch {
	case !start.IsZero() && !start.After(c.window):
	case c.fitsIn(c.free, c.q.Room):
		start = c.window
	case c.q.Question == Reserve:
		if at, _ := c.earliest(c.open); !at.IsZero() && (start.IsZero() || at.Before(start)) {
			start = later(at, c.window)
		}
	}
	c.stockStartAt, c.stockStartKnown = start, true
	return start
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// remember returns what State.Note is to keep.
func (c *choice) remember(claim *claim) (*pending, *reservation) {
	if c.q.Question == When {
		return nil, nil
	}
	job := c.queue.jobs[c.q.ID]
	job.Job, job.id, job.user, job.nodes, job.tasks = c.terms.Job, c.q.ID, c.q.User, c.nodes(), max(c.q.Tasks, 1)
	if job.reach == nil || !job.reach.Equal(c.reach()) {
		job.reach = c.reach().Clone()
	}
	if job.forFloor = claim != nil && claim.floorGbps > 0; c.stockStartKnown {
		job.stockStart = c.stockStartAt
	}
	if claim != nil && claim.elsewhere {
		job.passedOn = cmp.Or(job.passedOn, c.now)
	}
	if c.q.Question == RunNow {
		return &job, nil
	}
	job.pass = c.queue.pass
	if c.q.has(NoReservation) {
		return &job, &reservation{}
	}
	return &job, &reservation{job: c.q.ID, partition: c.q.Partition, start: c.window, end: c.window.Add(c.q.limit())}
}
