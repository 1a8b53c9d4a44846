package history

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sfabric/gocore/scheduler/place"
)

// JobID is a job as users name it: 123, or 123_4 for a task of an array.
type JobID struct {
	Job  uint32  `json:"job"`
	Task *uint32 `json:"task,omitempty"`
}

// ParseJobID reads 123 or 123_4.
func ParseJobID(text string) (JobID, error) {
	jobText, taskText, isTask := strings.Cut(text, "_")
	job, err := strconv.ParseUint(jobText, 10, 32)
	task, errTask := strconv.ParseUint(taskText, 10, 32)
	switch {
	case err != nil || job == 0 || isTask && errTask != nil:
		return JobID{}, fmt.Errorf("%q is not a job id, such as 123 or 123_4", text)
	case isTask:
		return JobID{uint32(job), new(uint32(task))}, nil
	}
	return JobID{Job: uint32(job)}, nil
}

func (id JobID) String() string {
	if id.Task != nil {
		return fmt.Sprintf("%d_%d", id.Job, *id.Task)
	}
	return fmt.Sprint(id.Job)
}

// Find returns the latest start of a job, or nil.
func Find(path string, id JobID) (*Record, error) {
	where, args := "job = ?", []any{id.Job}
	if id.Task != nil {
		where, args = "array_job > 0 AND array_job = ? AND array_task = ?", append(args, *id.Task)
	}
	var record *Record
	err := each(path, "SELECT record FROM starts WHERE "+where+" ORDER BY seq DESC LIMIT 1", args,
		func(row *sql.Rows) error {
			var text []byte
			if err := row.Scan(&text); err != nil {
				return err
			}
			return json.Unmarshal(text, &record)
		})
	return record, err
}

// Totals sums up one level's priced jobs of more than one node. It names no job.
// Rates are modelled, and their means are weighted by nodes.
type Totals struct {
	From  time.Time   `json:"from"`
	Level place.Level `json:"level"`
	Jobs  int         `json:"jobs"`
	Gbps  float64     `json:"gbps"`
	// AskedGbps is the mean over the jobs that asked, and Short counts those that got less.
	AskedGbps float64 `json:"asked_gbps"`
	Short     int     `json:"short"`
	// Of the ShadowJobs, cons_tres gave StockGbps and sfabric would have given ShadowGbps.
	ShadowJobs int     `json:"shadow_jobs"`
	StockGbps  float64 `json:"stock_gbps"`
	ShadowGbps float64 `json:"shadow_gbps"`
}

// Sum returns the totals since a time, for each step and level; with a step of 0,
// for each level over the whole time.
func Sum(path string, since time.Time, step time.Duration) ([]Totals, error) {
	const query = `
SELECT coalesce(started / ?2 * ?2, min(started)), level, count(*), sum(gbps * nodes) / sum(nodes),
	coalesce(sum(asked_gbps * nodes) / sum(nodes * (asked_gbps > 0)), 0), sum(shortfall_gbps > 0),
	count(shadow_gbps),
	coalesce(sum(gbps * nodes * (shadow_gbps > 0)) / sum(nodes * (shadow_gbps > 0)), 0),
	coalesce(sum(shadow_gbps * nodes) / sum(nodes * (shadow_gbps > 0)), 0)
FROM starts WHERE started >= ?1 AND nodes > 1 AND gbps IS NOT NULL
GROUP BY started / ?2, level ORDER BY started / ?2, level`
	totals := []Totals{}
	err := each(path, query, []any{since.Unix(), int64(step.Seconds())}, func(row *sql.Rows) error {
		var t Totals
		var from int64
		err := row.Scan(&from, &t.Level, &t.Jobs, &t.Gbps, &t.AskedGbps, &t.Short, &t.ShadowJobs, &t.StockGbps, &t.ShadowGbps)
		t.From = time.Unix(from, 0)
		totals = append(totals, t)
		return err
	})
	return totals, err
}

// each treats a missing history as an empty one.
func each(path, query string, args []any, scan func(*sql.Rows) error) error {
	if err := scanRows(path, query, args, scan); err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func scanRows(path, query string, args []any, scan func(*sql.Rows) error) error {
	// SQLite does not say why it cannot open a file. Nor may this process close
	// one that another of its threads has locked, so it only asks.
	if err := unix.Access(path, unix.R_OK); err != nil {
		return err
	}
	db, err := open(path)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // nothing was written
	if err := checkFormat(db); err != nil {
		return err
	}
	rows, err := db.Query(query, args...)
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		err = scan(rows)
	}
	return errors.Join(err, rows.Err(), rows.Close())
}
