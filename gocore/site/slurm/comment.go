package slurm

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"
)

// PluginComment is the plugin's line in a job's SystemComment.
type PluginComment string

var (
	// startComment matches history.Record.Summary, which a requeued job keeps.
	startComment = regexp.MustCompile(`^level \d+(?:[,;]|$)`)
	// These match the reasons of policy.Wait.
	waitsUntil    = regexp.MustCompile(`, until (\S+) at most`)
	patienceEnded = regexp.MustCompile(`its patience ended at \S+$`)
)

// PluginCommentIn picks the plugin's line out of a job's SystemComment.
func PluginCommentIn(systemComment string) PluginComment {
	_, rest, _ := strings.Cut(systemComment, "sfabric: ")
	line, _, _ := strings.Cut(rest, "\n")
	return PluginComment(line)
}

// TellsOfAStart reports whether the line describes the nodes that the job got.
func (c PluginComment) TellsOfAStart() bool { return startComment.MatchString(string(c)) }

// Wait returns what the line says a pending job waits for, or "", and the time at which
// it stops waiting for that, if there is one.
func (c PluginComment) Wait() (reason string, until time.Time) {
	if c.TellsOfAStart() {
		return "", until
	}
	if found := waitsUntil.FindStringSubmatch(string(c)); found != nil {
		until, _ = time.ParseInLocation("2006-01-02T15:04:05", found[1], time.Local) // or the reason alone tells
	}
	return string(c), until
}

// WithoutTime is the line for a reader who is shown the end of the wait beside it.
func (c PluginComment) WithoutTime() string { return waitsUntil.ReplaceAllString(string(c), "") }

// HeldBack reports whether the plugin keeps the job waiting now. A job keeps its comment
// until Slurm tests it again, which it does not while the job is on hold.
func (j Job) HeldBack(now time.Time) bool {
	reason, until := j.PluginComment.Wait()
	over := patienceEnded.MatchString(reason) || !until.IsZero() && until.Before(now)
	return j.State == "PENDING" && j.Priority > 0 && reason != "" && !over
}

// HeldBack lists the jobs that the plugin keeps waiting, in the order of their priority.
func (c Client) HeldBack(ctx context.Context) ([]Job, error) {
	jobs, err := c.Jobs(ctx, "--states=PENDING", "--sort=-p,i")
	now := time.Now()
	return slices.DeleteFunc(jobs, func(j Job) bool { return !j.HeldBack(now) }), err
}
