package slurm

import (
	"testing"
	"time"
)

func TestWhichCommentsHoldAJobBack(t *testing.T) {
	noon := time.Date(2027, 3, 1, 12, 0, 0, 0, time.Local)
	for comment, want := range map[string]bool{
		"": false,
		"the site's own note\nsfabric: waits for a node that runs fewer than 2 jobs of this name":            true,
		"sfabric: level 1 waits for better-suited nodes, until 2027-03-01T12:00:01 at most: 4 of 200 Gb/s":   true,
		"sfabric: level 1 waits for 200 Gb/s on 4 nodes, until 2027-03-01T11:59:59 at most; 3 such are free": false,
		"sfabric: takes the first nodes that come free; its patience ended at 2027-03-01T11:00:00":           false,
		"sfabric: level 3, 200 Gb/s predicted, bottleneck cable of n1":                                       false, // requeued
	} {
		job := Job{State: "PENDING", Priority: 1, PluginComment: PluginCommentIn(comment)}
		if job.HeldBack(noon) != want {
			t.Errorf("%q: held back is not %v", comment, want)
		}
		if job.Priority = 0; job.HeldBack(noon) {
			t.Errorf("%q: a job on hold counts as held back", comment)
		}
	}
}
