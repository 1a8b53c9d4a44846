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
	// WholeFamily is the job itself, and those of them that have its name too.
	WholeFamily
)

// mostFloorWaits is how many of one user's jobs wait for a floor in the queue itself.
// Backfill tests 500 jobs by default.
const mostFloorWaits = 16

const timeLayout = "2006-01-02T15:04:05"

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
		if c.queue.floorWaits[c.q.User] >= mostFloorWaits {
			w.StepAside = LaterAlike
		}
	case c.stockStart.IsZero() || c.stockStart.After(c.now):
		return c.barred
	default:
		var rates []string
		for _, o := range claim.options {
			rates = append(rates, fmt.Sprintf("%.0f", o.gbps))
		}
		slices.Sort(rates) // so that the comment does not change with the prices
		w.Reason = fmt.Sprintf("level %d waits for better-suited nodes, until %s at most: %d of %s Gb/s", c.terms.Level, until, c.nodes(), strings.Join(rates, " or "))
	}
	return w
}

// afterPatience tells a job that has waited in vain. It is nil for any other.
func (c *choice) afterPatience() *Wait {
	end := c.stockStart.Add(time.Duration(c.config.Patience))
	if c.stockStart.IsZero() || c.now.Before(end) || c.config.Patience == 0 || c.fabric.isUniform() {
		return nil
	}
	return &Wait{Reason: "takes the first nodes that come free; its patience ended at " + end.Local().Format(timeLayout), Until: c.now.Add(retryInterval)}
}

// remember returns what State.Note is to keep.
func (c *choice) remember(claim *claim) *pending {
	if c.q.Question == When {
		return nil
	}
	job := c.queue.jobs[c.q.ID]
	job.Job, job.id, job.user, job.nodes, job.tasks = c.terms.Job, c.q.ID, c.q.User, c.nodes(), max(c.q.Tasks, 1)
	job.reach = c.queue.shared(c.reach())
	job.portion, job.forFloor = cmp.Or(c.q.Portion, 1), claim != nil && claim.floorGbps > 0
	if job.stockStart, job.wants = c.stockStart, allClasses; claim != nil {
		job.wants = claim.wants
	}
	if claim != nil && claim.elsewhere {
		job.passedOn = cmp.Or(job.passedOn, c.now)
	}
	if c.q.has(InReservation) {
		job.portion = 0 // it is no rival of other jobs
	}
	if c.q.Question == Reserve {
		job.pass = c.queue.pass
	}
	return &job
}
