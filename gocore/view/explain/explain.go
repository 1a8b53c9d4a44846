// Package explain answers questions on past placements, under Slurm's PrivateData.
package explain

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/site/serve"
)

const (
	jobPath    = "/v1/explain/job"
	totalsPath = "/v1/explain/totals"
)

// Span asks for the totals since a time, in steps; see history.Sum.
type Span struct {
	Since time.Time     `json:"since"`
	Step  time.Duration `json:"step"`
}

type found struct {
	Record *history.Record `json:"record"`
}

// Source is a cluster's history. Root and SlurmUser read the file, where it is at
// hand; everyone else asks sfabric serve.
type Source struct {
	StateDir string
	Site     serve.Site
}

func (s Source) path() string { return filepath.Join(s.StateDir, history.FileName) }

// direct also holds where the plugin has yet to write a history.
func (s Source) direct() bool {
	err := unix.Access(s.path(), unix.R_OK)
	return err == nil || errors.Is(err, unix.ENOENT) && unix.Access(filepath.Join(s.StateDir, "clustername"), unix.R_OK) == nil
}

// Job returns the record of a job's latest start. It is nil if there is none, or
// none that the caller may see.
func (s Source) Job(ctx context.Context, id history.JobID) (*history.Record, error) {
	if s.direct() {
		return history.Find(s.path(), id)
	}
	var answer found
	err := s.Site.Ask(ctx, jobPath, id, &answer)
	return answer.Record, err
}

// Totals sums up all users' jobs.
func (s Source) Totals(ctx context.Context, span Span) (totals []history.Totals, err error) {
	if s.direct() {
		return history.Sum(s.path(), span.Since, span.Step)
	}
	err = s.Site.Ask(ctx, totalsPath, span, &totals)
	return totals, err
}

// Register makes a server answer for this history.
func (s Source) Register(server *serve.Server) {
	serve.Handle(server, jobPath, func(ctx context.Context, uid uint32, id *history.JobID) (*found, error) {
		record, err := history.Find(s.path(), *id)
		if record != nil && record.User != uid && !s.Site.Privileged(uid) && !maySee(ctx, uid, record.Account) {
			record = nil
		}
		return &found{record}, err
	})
	serve.Handle(server, totalsPath, func(ctx context.Context, uid uint32, span *Span) (*[]history.Totals, error) {
		if !s.Site.Privileged(uid) && !maySee(ctx, uid, "") {
			return nil, errors.New("PrivateData keeps the totals of all jobs to operators; name one of your own jobs")
		}
		totals, err := history.Sum(s.path(), span.Since, span.Step)
		return &totals, err
	})
}
