package cluster

import (
	"regexp"
	"slices"
	"strings"

	"sfabric/topology/hostlist"
)

// Job has a job's fields as scontrol show job names them: JobState, Reason,
// NodeList, NumCPUs, SystemComment. A field that is not set is "".
type Job map[string]string

// Nodes lists the nodes that the job was given.
func (j Job) Nodes() []string {
	nodes, _ := hostlist.Expand(j["NodeList"])
	return nodes
}

// Submit runs sbatch and returns the job's id. Unless the arguments have a
// --wrap, the job runs until it is cancelled. Its output goes to slurm-ID.out.
func (c *Cluster) Submit(args ...string) string {
	c.t.Helper()
	cmd := c.Command("sbatch", append([]string{"--parsable"}, args...)...)
	cmd.Stdin = strings.NewReader("#!/bin/sh\nexec sleep infinity\n")
	id, _, _ := strings.Cut(c.Output(cmd), ";")
	return id
}

// Launch submits a job and waits until it has its nodes.
func (c *Cluster) Launch(args ...string) Job {
	c.t.Helper()
	return c.WaitStarted(c.Submit(args...))
}

// Free text runs to the end of its line; any other value, to the next space.
var jobField = regexp.MustCompile(`(?m)(?:^|\s)(?:(\w*Comment|JobName|Command|WorkDir|Std\w+)=(.*)|([^\s=]+)=(\S*))`)

// Jobs reads all that an id names, such as an array's tasks; with no id, every job.
func (c *Cluster) Jobs(id ...string) []Job {
	c.t.Helper()
	var jobs []Job
	for _, m := range jobField.FindAllStringSubmatch(c.Run("scontrol", append([]string{"show", "job"}, id...)...), -1) {
		key, value := m[1]+m[3], strings.TrimSpace(m[2]+m[4])
		if key == "JobId" {
			jobs = append(jobs, Job{})
		}
		if value != "(null)" {
			jobs[len(jobs)-1][key] = value
		}
	}
	return jobs
}

// Job reads one job.
func (c *Cluster) Job(id string) Job {
	c.t.Helper()
	return c.Jobs(id)[0]
}

var passingStates = []string{"PENDING", "CONFIGURING", "RUNNING", "SUSPENDED", "COMPLETING", "REQUEUED", "RESIZING"}

// WaitState waits until the job is in one of the states. It gives up at once if
// the job ends in another.
func (c *Cluster) WaitState(id string, states ...string) (job Job) {
	c.t.Helper()
	c.Wait("job "+id+" to be "+strings.Join(states, " or "), func() bool {
		job = c.Job(id)
		c.checkLaunch(job)
		return slices.Contains(states, job["JobState"]) || !slices.Contains(passingStates, job["JobState"])
	})
	if !slices.Contains(states, job["JobState"]) {
		c.t.Fatalf("job %s ended before it was %s: %v", id, strings.Join(states, " or "), job)
	}
	return job
}

// checkLaunch explains a job that Slurm requeued because its slurmstepd died.
func (c *Cluster) checkLaunch(job Job) {
	c.t.Helper()
	if job["JobState"] != "PENDING" || job["Restarts"] == "0" {
		return
	}
	for _, d := range c.Slurmd {
		if strings.Contains(d.Log(), "fatal: slurmstepd") {
			c.t.Fatalf("%s could not launch job %s:\n%s", d.name, job["JobId"], d.tail())
		}
	}
}

// WaitStarted waits until the job has been given nodes. On emulated nodes it
// then stays CONFIGURING.
func (c *Cluster) WaitStarted(id string) Job {
	c.t.Helper()
	return c.WaitState(id, "CONFIGURING", "RUNNING", "COMPLETING", "COMPLETED")
}

// Cancel ends jobs and waits until their nodes are free.
func (c *Cluster) Cancel(ids ...string) {
	c.t.Helper()
	c.Run("scancel", ids...)
	c.Wait("jobs to end", func() bool { return c.Run("squeue", "-h", "-j", strings.Join(ids, ",")) == "" })
}
