package explain

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/site/slurm"
)

// The plugin writes its history every two seconds, so a job that has just started or ended is
// worth this wait.
const recordDelay = 5 * time.Second

// SlurmTimeout is how long slurmctld is waited for where there is an answer without it.
// Slurm's commands would try a silent one for all of MessageTimeout, or longer.
const SlurmTimeout = 5 * time.Second

// Explanation is all that is known of a job's placement.
type Explanation struct {
	Job string `json:"job"`
	// Label, the id as squeue prints it, Name and User are from slurmctld.
	Label string `json:"label,omitempty"`
	Name  string `json:"name,omitempty"`
	User  string `json:"user,omitempty"`
	// State is "" for a job that slurmctld has forgotten, and if Unknown is set.
	State string `json:"state,omitempty"`
	// Unknown says why slurmctld has told nothing of the job.
	Unknown string              `json:"unknown,omitempty"`
	Comment slurm.PluginComment `json:"comment,omitempty"`
	// Waits is the Comment if it says what a pending job waits for, and WaitsUntil when it stops waiting for that.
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

// Explain asks slurmctld, which applies PrivateData itself, and then the history.
// If slurmctld does not answer within the timeout, it gives what the history has, if anything.
func (s Source) Explain(ctx context.Context, id history.JobID, timeout time.Duration) (Explanation, error) {
	e, start := queued(ctx, id, timeout)
	if e.Unknown != "" {
		e.Placement, _ = s.Job(ctx, id) // Unknown already says that facts are lacking
		return e, nil
	}
	if e.State == "PENDING" {
		e.PlannedStart = start
		e.Waits, e.WaitsUntil = e.Comment.Wait()
		return e, nil
	}
	e.Reason = ""
	var err error
	for giveUp := time.Now().Add(recordDelay); ; time.Sleep(200 * time.Millisecond) {
		e.Placement, err = s.Job(ctx, id)
		current := e.Placement != nil && !e.Placement.Started.Before(start.Add(-time.Second))
		current = current && (!e.Placement.Running || !slurm.Job{State: e.State}.Ended())
		if err != nil || current || !e.Comment.TellsOfAStart() || time.Now().After(giveUp) {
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
func queued(ctx context.Context, id history.JobID, timeout time.Duration) (e Explanation, start time.Time) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no reply in %v", timeout))
	defer cancel()
	e.Job = id.String()
	rows, err := slurm.Client{}.Queue(ctx, []string{"JobID", "State", "Reason", "StartTime", "system_comment", "JobArrayID", "Name", "UserName"},
		"--states=all", "--jobs="+e.Job)
	if err != nil && !strings.Contains(err.Error(), "Invalid job id") {
		e.Unknown = "slurmctld does not answer: " + err.Error()
	}
	if len(rows) == 0 {
		return e, start
	}
	// An array's id also lists its other tasks.
	row := rows[max(0, slices.IndexFunc(rows, func(row []string) bool { return row[0] == e.Job }))]
	if seconds, err := strconv.ParseInt(row[3], 10, 64); err == nil {
		start = time.Unix(seconds, 0)
	}
	e.State, e.Reason, e.Comment = row[1], row[2], slurm.PluginCommentIn(row[4])
	e.Label, e.Name, e.User = row[5], row[6], row[7]
	return e, start
}
