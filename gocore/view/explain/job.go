package explain

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/site/slurm"
)

// The plugin writes its history every two seconds, so a job that has just started or ended is
// worth this wait.
const recordDelay = 5 * time.Second

// Explanation is all that is known of a job's placement.
type Explanation struct {
	Job string `json:"job"`
	// State is "" for a job that slurmctld has forgotten.
	State string `json:"state,omitempty"`
	// Comment is the plugin's line in the job's SystemComment.
	Comment string `json:"comment,omitempty"`
	// Waits is that line if it says what a pending job waits for, and WaitsUntil when it stops waiting for that.
	Waits      string    `json:"waits,omitempty"`
	WaitsUntil time.Time `json:"waits_until,omitzero"`
	// A pending job has Slurm's Reason, and may have a start that backfill has planned.
	Reason       string          `json:"reason,omitempty"`
	PlannedStart time.Time       `json:"planned_start,omitzero"`
	Placement    *history.Record `json:"placement,omitempty"`
	// NoPlacement says why a job that has started has no Placement.
	NoPlacement string `json:"no_placement,omitempty"`
	// Explain leaves these to its caller: the answer of Source.Now, or why there is none.
	Now   *Now   `json:"now,omitempty"`
	NoNow string `json:"no_now,omitempty"`
}

var (
	// startComment matches history.Record.Summary, which a requeued job keeps.
	startComment = regexp.MustCompile(`^level \d+(?:[,;]|$)`)
	// waitsUntil matches the time in a policy.Wait.
	waitsUntil = regexp.MustCompile(`until (\S+) at most`)
)

func (e *Explanation) readWait() {
	if startComment.MatchString(e.Comment) {
		return
	}
	e.Waits = e.Comment
	if until := waitsUntil.FindStringSubmatch(e.Comment); until != nil {
		e.WaitsUntil, _ = time.ParseInLocation("2006-01-02T15:04:05", until[1], time.Local) // or Waits alone tells
	}
}

// Explain asks slurmctld, which applies PrivateData itself, and then the history.
func (s Source) Explain(ctx context.Context, id history.JobID) (Explanation, error) {
	e, start := queued(ctx, id)
	if e.State == "PENDING" {
		e.PlannedStart = start
		e.readWait()
		return e, nil
	}
	e.Reason = ""
	var err error
	for giveUp := time.Now().Add(recordDelay); ; time.Sleep(200 * time.Millisecond) {
		e.Placement, err = s.Job(ctx, id)
		current := e.Placement != nil && !e.Placement.Started.Before(start.Add(-time.Second))
		current = current && (!e.Placement.Running || !slurm.Job{State: e.State}.Ended())
		if err != nil || current || !startComment.MatchString(e.Comment) || time.Now().After(giveUp) {
			break
		}
	}
	switch {
	case e.State == "" && err != nil:
		return e, err
	case e.State == "" && e.Placement == nil:
		return e, fmt.Errorf("neither Slurm nor the history has a job %s that you may see", id)
	case err != nil:
		e.NoPlacement = err.Error()
	case e.Placement == nil:
		e.NoPlacement = "the history has no record of it: it never started, or sfabric was off"
	}
	return e, nil
}

// queued has no State if slurmctld is down or does not show the job.
func queued(ctx context.Context, id history.JobID) (e Explanation, start time.Time) {
	e.Job = id.String()
	rows, _ := slurm.Client{}.Queue(ctx, []string{"JobID", "State", "Reason", "StartTime", "system_comment"},
		"--states=all", "--jobs="+e.Job)
	if len(rows) == 0 {
		return e, start
	}
	row := rows[0]
	for _, other := range rows { // an array's id also lists its other tasks
		if other[0] == e.Job {
			row = other
		}
	}
	if seconds, err := strconv.ParseInt(row[3], 10, 64); err == nil {
		start = time.Unix(seconds, 0)
	}
	e.State, e.Reason, e.Comment = row[1], row[2], slurm.PluginComment(row[4])
	return e, start
}
