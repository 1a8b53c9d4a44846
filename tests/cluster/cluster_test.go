package cluster

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestJobsRunOnRealNodes(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{Select: Stock, Accounting: true, Nodes: []string{"n[1-2]", "g1 CPUs=64 Gres=gpu:a100:2"}})
	id := c.Submit("--qos=sl1", "-N2", "--gres=none", "-x", "g1", "--comment=two words", "--wrap=srun printenv SLURMD_NODENAME")
	job := c.WaitState(id, "COMPLETED")
	ran := slices.Sorted(strings.FieldsSeq(c.ReadFile("slurm-" + id + ".out")))
	if !slices.Equal(ran, []string{"n1", "n2"}) || job["QOS"] != "sl1" || job["Comment"] != "two words" {
		t.Errorf("ran on %q as %v", ran, job)
	}
	if job := c.Launch("--gres=gpu:a100:2", "-n64"); job["NodeList"] != "g1" {
		t.Errorf("the GPU job is %v", job)
	}

	other := Start(t, Options{Select: Stock, Name: "other", Beside: c, Nodes: []string{"m1"}})
	other.WaitState(c.Submit("-M", "other", "--wrap=true"), "COMPLETED")

	if os.Geteuid() == 0 {
		id := c.Output(c.CommandAs("nobody", "sbatch", "--parsable", "-o", "/dev/null", "--wrap=true"))
		if job := c.WaitState(id, "COMPLETED"); !strings.HasPrefix(job["UserId"], "nobody") {
			t.Errorf("nobody's job is %v", job)
		}
	}
}

func TestEmulatedNodesAreHeldAndFreed(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{Select: Stock, Emulated: true, Nodes: []string{"n[1-500] Gres=gpu:2"}})
	for range 2 {
		job := c.Launch("-N500", "--exclusive", "--gres=gpu:2")
		if !slices.Equal(job.Nodes(), c.Nodes) {
			t.Errorf("the job is %v", job)
		}
		c.Cancel(job["JobId"])
	}
}

func TestAJobOutlivesItsDaemons(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{Select: Stock, Backup: true, Nodes: []string{"n1"}})
	id := c.Launch()["JobId"]
	c.Slurmctld.Restart()
	c.Slurmd["n1"].Restart()
	c.Slurmctld.Kill()
	c.Slurmctld.Daemonize()
	c.Reconfigure()
	c.Slurmctld.Kill()
	c.Backup.WaitLog("Running as primary")
	c.WaitState(id, "RUNNING")
	c.Backup.Stop()
}
