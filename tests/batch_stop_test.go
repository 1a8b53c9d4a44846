package tests

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sfabric/gocore/submit/batch"
	"sfabric/tests/cluster"
)

// hidesFailure exits 0 however its work ends. Once the file "go" exists, the work is quick.
const hidesFailure = `./work; echo finished`

const slowWork = "#!/bin/sh\n[ -e go ] || { echo >>started; exec sleep 600; }\n" + logItems + "\n"

func (u batchUser) awaitStarts(count int) {
	u.t.Helper()
	u.Wait("the work to start", func() bool { return len(u.ReadFile("started")) == count })
}

func (u batchUser) awaitForgotten() {
	u.t.Helper()
	u.Wait("Slurm to forget the jobs", func() bool { return u.Run("squeue", "-h", "-t", "all") == "" })
}

func (u batchUser) retryAll(items int) {
	u.t.Helper()
	u.WriteFile("go", "")
	u.Output(u.sfabric("batch", "retry", "--wait"))
	u.expectEachItem(items, 1)
}

// limitQueue lets the user have that many jobs in the queue.
func limitQueue(c *cluster.Cluster, jobs int) {
	c.Run("sacctmgr", "-i", "modify", "qos", "normal", "set", fmt.Sprint("MaxSubmitJobsPerUser=", jobs))
	c.Wait("the limit to hold", func() bool {
		return !c.Succeeds("sbatch", "--test-only", fmt.Sprint("--array=0-", jobs), "--wrap=true")
	})
}

// trackByCgroup gives slurmd a freezer hierarchy of its own, or skips the test.
func trackByCgroup(t *testing.T, options *cluster.Options) {
	top, err := os.MkdirTemp("/sys/fs/cgroup/freezer", "sfabric-")
	if err != nil {
		t.Skip("proctrack/cgroup is tested as root on cgroup v1:", err)
	}
	t.Cleanup(func() {
		var groups []string
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				groups = append(groups, path)
			}
			return nil // slurmstepd removes its own groups meanwhile
		})
		for _, group := range slices.Backward(groups) {
			_ = os.Remove(group)
		}
	})
	options.Conf += "\nProctrackType=proctrack/cgroup"
	options.Files["cgroup.conf"] = "CgroupPlugin=cgroup/v1\nCgroupMountpoint={dir}\n"
	options.Prepare = func(c *cluster.Cluster) {
		if err := os.Symlink(top, c.Path("freezer")); err != nil {
			t.Fatal(err)
		}
	}
}

func TestBatchCountsNoCancelledSubtaskAsDone(t *testing.T) {
	for _, tracker := range []string{"linuxproc", "cgroup"} {
		t.Run(tracker, func(t *testing.T) {
			options := cluster.Options{Select: cluster.Stock, Nodes: []string{"n1 CPUs=12"}, Conf: "MinJobAge=2", Files: map[string]string{"work": slowWork}}
			if tracker == "cgroup" {
				trackByCgroup(t, &options)
			}
			u := startBatchCluster(t, options)
			// The odd subtasks always win the race, since they exit 0 at the SIGCONT before the SIGTERM.
			u.submit("batch", "--items", "14", "--", "sh", "-c",
				`[ $((SFABRIC_SUBTASK % 2)) = 0 ] || { trap 'exit 0' CONT; ./work & wait; exit; }; `+hidesFailure)
			u.awaitStarts(12)
			var c batch.Cancellation
			if u.decode(&c, "batch", "cancel"); c.Cancelled != 14 {
				t.Errorf("cancel gave %+v", c)
			}
			u.awaitForgotten()
			if s := u.status(); s.States[batch.Failed] != 14 || !s.Cancelled {
				t.Errorf("after the cancel: %+v", s)
			}
			u.retryAll(14)
		})
	}
}

func TestBatchRemembersTimeOuts(t *testing.T) {
	for _, accounting := range []bool{false, true} {
		t.Run(fmt.Sprint("accounting=", accounting), func(t *testing.T) {
			u := startBatchCluster(t, cluster.Options{Select: cluster.Stock, Nodes: []string{"n1 CPUs=8"}, Accounting: accounting,
				Conf: "MinJobAge=2", Files: map[string]string{"work": slowWork}})
			u.submit("batch", "--items", "8", "--time=1", "--", "sh", "-c", `[ $((SFABRIC_SUBTASK % 2)) = 0 ] || exec ./work; `+hidesFailure)
			u.awaitForgotten()
			u.Wait("eight time-outs", func() bool {
				failures := u.status().Failures
				return len(failures) == 8 && !slices.ContainsFunc(failures, func(f batch.Failure) bool { return f.Why != "TIMEOUT" })
			})
			u.retryAll(8)
		})
	}
}

func TestBatchRunsPreemptedSubtasksAgain(t *testing.T) {
	for _, mode := range []string{"CANCEL", "REQUEUE"} {
		t.Run(mode, func(t *testing.T) {
			u := startBatchCluster(t, cluster.Options{Select: cluster.Stock, Nodes: []string{"n1"}, Files: map[string]string{"work": slowWork},
				Conf: "PreemptType=preempt/partition_prio\nPreemptMode=" + mode +
					"\nPartitionName=low Nodes=ALL Default=YES\nPartitionName=high Nodes=ALL PriorityTier=2"})
			// The command exits 0 just after the job script has had its SIGCONT, and so before any SIGTERM.
			r := u.submit("batch", "--items", "4", "--", "sh", "-c", `trap 'kill -CONT $SLURM_TASK_PID; exit 0' CONT; ./work & wait`)
			u.awaitStarts(4)
			urgent := u.Launch("-p", "high", "-n4")
			if s := u.status(); s.States[batch.Done] != 0 {
				t.Errorf("after the preemption: %+v", s)
			}
			u.WriteFile("go", "")
			u.Cancel(urgent["JobId"])
			u.submit("batch", "retry")
			u.Wait("every subtask to run", func() bool {
				// Slurm keeps a requeued job back for two minutes.
				_ = u.Succeeds("scontrol", "update", fmt.Sprint("jobid=", r.Arrays[0].Job), "starttime=now")
				return u.status().States[batch.Done] == 4
			})
			u.expectEachItem(4, 1)
		})
	}
}

// Slurm's SIGKILL reaches a job script's squeue before it reaches the script.
func TestBatchNotesNoSuccessThatItCouldNotConfirm(t *testing.T) {
	u := startBatchCluster(t, cluster.Options{Select: cluster.Stock, Nodes: []string{"n1"}})
	submit := u.sfabric("batch", "--items=2", "--wait", "--", "sh", "-c", `[ $SFABRIC_SUBTASK = 1 ] || kill -CONT $SLURM_TASK_PID`)
	u.Output(u.withWrapper(submit, "squeue", `[ -z "$SFABRIC_SUBTASK" ] || kill -9 $$; exec $real "$@"`))
	if notes := filesIn(u.Path(".sfabric", u.status().ID, "ended")); !slices.Equal(notes, []string{"1"}) {
		t.Errorf("the notes are %q", notes)
	}
}

func TestBatchBelievesSlurmOverANote(t *testing.T) {
	u := startBatchCluster(t, cluster.Options{Select: cluster.Stock, Nodes: []string{"n1"}, Accounting: true, Conf: "MinJobAge=2",
		Files: map[string]string{"work": slowWork}})
	r := u.submit("batch", "--items", "2", "--", "./work")
	u.awaitStarts(2)
	u.Cancel(fmt.Sprint(r.Arrays[0].Job))
	u.WriteFile(".sfabric/"+r.ID+"/ended/1", "") // as a node that has no squeue may write it
	u.await(batch.Failed, 2)
	u.awaitForgotten()
	if s := u.await(batch.Failed, 2); s.Failures[0].Why != "CANCELLED" {
		t.Errorf("the failures are %+v", s.Failures)
	}
	u.retryAll(2)
}

func TestBatchStopsFeedingAFullQueueOnceCancelled(t *testing.T) {
	u := startBatchCluster(t, cluster.Options{Select: cluster.Stock, Nodes: []string{"n1"}, Accounting: true,
		Conf: "AccountingStorageEnforce=limits", Files: map[string]string{"work": slowWork}})
	limitQueue(u.Cluster, 3)
	for i, stop := range [][]string{{"scancel", "--me"}, {"sfabric", "batch", "cancel"}} {
		var said strings.Builder
		feeder := u.sfabric("batch", "--items", "7", "--again", "--wait", fmt.Sprint("--comment=", i), "--", "./work")
		feeder.Stderr = &said
		if err := feeder.Start(); err != nil {
			t.Fatal(err)
		}
		u.awaitStarts(3 * (i + 1))
		u.Run(stop[0], stop[1:]...)
		if err := feeder.Wait(); err == nil || !strings.Contains(said.String(), "no more of it is submitted") {
			t.Errorf("after %s, --wait gave %v: %s", stop, err, &said)
		}
		if s := u.await(batch.Failed, 3); s.States[batch.Unsubmitted] != 4 || u.Run("squeue", "-h") != "" {
			t.Errorf("after %s: %+v", stop, s)
		}
	}
	u.retryAll(7)
}
