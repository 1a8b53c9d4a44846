package slurm

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
)

// Job is a job, one task of an array, or all of an array's tasks that still wait.
type Job struct {
	ID int
	// ArrayID is the id that sbatch printed: ID, unless the job is part of an array.
	ArrayID int
	// Tasks holds the array indices; none outside an array.
	Tasks                                  []int
	Name, User, Partition, Comment, Reason string
	// State is the long form, such as PENDING or OUT_OF_MEMORY.
	State string
	// NodeList is a host list, empty until the job starts.
	NodeList string
	// CPUs are allocated, or asked for by each waiting task.
	CPUs int
	// Priority is 0 for a job on hold.
	Priority int
	// Network is the job's --network.
	Account, QoS, Network string
	PluginComment         PluginComment
	// Label is the id as squeue prints it, such as 12_[3-9].
	Label string
}

var ended = []string{"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL",
	"OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "TIMEOUT"}

// Ended reports whether the job has stopped for good.
func (j Job) Ended() bool { return slices.Contains(ended, j.State) }

// Jobs lists the jobs that pass squeue's filters, such as "--me". Jobs that have
// ended appear only with "--states=all", and only for MinJobAge.
func (c Client) Jobs(ctx context.Context, filters ...string) ([]Job, error) {
	rows, err := c.Queue(ctx, []string{"JobID", "ArrayJobID", "ArrayTaskID", "Name", "UserName",
		"Partition", "Comment", "Reason", "State", "NodeList", "NumCPUs", "PriorityLong", "Account", "QOS", "Network", "system_comment", "JobArrayID"}, filters...)
	jobs := make([]Job, len(rows))
	for i, r := range rows {
		number := func(field int) int { n, _ := strconv.Atoi(r[field]); return n }
		text := func(field int) string { return strings.TrimPrefix(r[field], "(null)") }
		jobs[i] = Job{number(0), number(1), parseTasks(r[2]), r[3], r[4], r[5],
			text(6), r[7], r[8], r[9], number(10), number(11), text(12), text(13), text(14), PluginCommentIn(r[15]), r[16]}
	}
	return jobs, err
}

// Cancel stops jobs, or whole arrays. One that has just ended is no error.
func (c Client) Cancel(ctx context.Context, ids ...int) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := c.Run(ctx, "scancel", append([]string{"--quiet"}, idTexts(ids)...)...)
	return err
}

func idTexts(ids []int) []string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.Itoa(id)
	}
	return texts
}

// Queue returns a row for each job, with the fields of squeue's --Format.
func (c Client) Queue(ctx context.Context, fields []string, filters ...string) ([][]string, error) {
	// A job's name may hold any character, but it cannot guess this.
	end := "|" + rand.Text()[:12]
	format := "--Format=" + strings.Join(fields, ":"+end+",") + ":" + end
	out, err := c.Run(ctx, "squeue", append([]string{"--noheader", "--all", "--local", format}, filters...)...)
	if err != nil {
		return nil, err
	}
	var rows [][]string
	for row := range slices.Chunk(strings.Split(out, end), len(fields)) {
		if len(row) == len(fields) {
			row[0] = row[0][strings.LastIndexByte(row[0], '\n')+1:] // drops "CLUSTER: name" too
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// parseTasks reads array indices such as "0-8:2,11%4"; "N/A" gives none.
func parseTasks(list string) []int {
	var tasks []int
	list, _, _ = strings.Cut(list, "%")
	for _, span := range split(list, ',') {
		span, stepText, _ := strings.Cut(span, ":")
		firstText, lastText, _ := strings.Cut(span, "-")
		first, err := strconv.Atoi(firstText)
		if err != nil {
			return nil
		}
		last, _ := strconv.Atoi(lastText)
		step, _ := strconv.Atoi(stepText)
		for task := first; task <= max(first, last); task += max(step, 1) {
			tasks = append(tasks, task)
		}
	}
	return tasks
}
