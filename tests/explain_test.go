package tests

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/view/explain"
	"sfabric/tests/cluster"
	"sfabric/topology"
	"sfabric/topology/synthetic"
)

const threeLeaves = `
leaf1: n1 n2 n3 n4
leaf2: n5 n6 n7 n8
leaf3: n9 n10 n11 n12
spine1: leaf1 leaf2 leaf3
spine2: leaf1 leaf2 leaf3`

func discoveryText(t *testing.T, f *topology.Fabric) string {
	var text strings.Builder
	if err := synthetic.WriteDiscovery(&text, f); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// recable stores threeLeaves with some replacements, and waits until the plugin has it.
func recable(t *testing.T, c *cluster.Cluster, oldAndNew ...string) {
	time.Sleep(time.Second) // times are kept in seconds
	waitLogged(c, "sfabric: loaded a fabric", func() {
		c.Rebuild(discoveryText(t, synthetic.Draw(strings.NewReplacer(oldAndNew...).Replace(threeLeaves))))
	})
}

func expectText(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			t.Errorf("%q is missing from\n%s", want, text)
		}
	}
}

func neighboursOf(e explain.Explanation) string {
	var jobs []string
	for _, n := range e.Now.Listed {
		jobs = append(jobs, n.Job+" on "+n.Link)
	}
	return strings.Join(jobs, ", ")
}

func TestExplainNamesWhatHasDegradedSinceTheStart(t *testing.T) {
	t.Parallel()
	c := startTwelve(t, cluster.Options{Emulated: true, Fabric: discoveryText(t, synthetic.Draw(threeLeaves))})
	id, apart := launch(c, "-J solver -w n1,n6")["JobId"], launch(c, "-w n9,n10")["JobId"]
	expectText(t, c.Run("sfabric", "explain", id), "Name solver", "2 leaves in 1 pod", "Now 200 Gb/s", "none known", "LOCALITY")

	recable(t, c, "n6", "n6@1xSDR", "spine2: leaf1", "spine2: leaf1@1xHDR")
	expectText(t, c.Run("sfabric", "explain", id), "At the start level 3, 200 Gb/s predicted, bottleneck cable of n1",
		"Now 2 Gb/s predicted, bottleneck cable of n6; down from 200", "leaf2[2]", "leaf1[6]")
	late := launch(c, "-w n2,n6")["JobId"]
	expectText(t, c.Run("sfabric", "explain", late), "runs on broken hardware", "Broken then n6")
	for job, want := range map[string]explain.Found{id: explain.SinceStart, late: explain.BeforeStart} {
		if faults := explanation(t, c, job).Now.Faults; len(faults) != 2 || faults[0].Found != want || faults[1].Found != want {
			t.Errorf("job %s has the faults %+v, want two found %s", job, faults, want)
		}
	}
	if now := explanation(t, c, apart).Now; len(now.Faults) > 0 || now.Gbps != 200 {
		t.Errorf("a job on another leaf has %+v", now)
	}

	recable(t, c)
	expectText(t, c.Run("sfabric", "explain", late), "Now 200 Gb/s", "none known")
	if err := os.Remove(c.Path("state", "fabric.db")); err != nil {
		t.Fatal(err)
	}
	expectText(t, c.Run("sfabric", "explain", id), "Now not known: no fabric is stored", "VERDICT")
}

func TestExplainFollowsTheNeighbours(t *testing.T) {
	t.Parallel()
	oneSpine, _, _ := strings.Cut(threeLeaves, "\nspine2")
	c := startTwelve(t, cluster.Options{Fabric: discoveryText(t, synthetic.Draw(oneSpine))})
	run := func(options string) string { return c.WaitState(submit(c, options), "RUNNING")["JobId"] }
	id := run("-p fast --network=traffic=alltoall -w n[1-2,5-6]")
	run("-w n7,n8") // within a leaf
	other := run("-p fast --network=traffic=alltoall -w n[3-4,9-10]")
	explanation(t, c, other) // which waits for the history
	if e := explanation(t, c, id); neighboursOf(e) != other+" on uplink of leaf1" || e.Now.Gbps >= e.Placement.Chosen.Gbps || e.Now.Bottleneck != "uplink of leaf1" {
		t.Errorf("beside job %s: %+v", other, e.Now)
	}
	expectText(t, c.Run("sfabric", "explain", id), "1 other job on its links now", "NEIGHBOUR")

	c.Run("scontrol", "suspend", other)
	if e := explanation(t, c, id); neighboursOf(e) != "" || e.Now.Gbps != e.Placement.Chosen.Gbps {
		t.Errorf("beside a suspended job: %+v", e.Now)
	}
	c.Run("scontrol", "resume", other)
	c.Run("scontrol", "update", "JobId="+id, "NodeList=n1,n2")
	if e := explanation(t, c, id); neighboursOf(e) != "" || e.Now.Nodes != "n[1-2]" {
		t.Errorf("after a resize: %+v", e.Now)
	}

	time.Sleep(time.Second) // Slurm keeps whole seconds, and the two jobs must share one
	c.Cancel(id)
	explanation(t, c, run("-w n1,n11"))
	if e := explanation(t, c, id); neighboursOf(e) != other+" on uplink of leaf1" || e.Now.Gbps != 0 || e.Placement.Ended.IsZero() {
		t.Errorf("after its end: %+v", e.Now)
	}
	c.Run("scontrol", "requeuehold", other)
	c.WaitState(other, "PENDING")
	expectText(t, c.Run("sfabric", "explain", other), "does not hold it back")
}

func TestExplainSaysUntilWhenAJobWaitsAndHowLongItDid(t *testing.T) {
	t.Parallel()
	c := startTwelve(t, cluster.Options{Files: map[string]string{"fabric.toml": "[level.1]\nfloor = '200G'\nwait = '2h'\n"}})
	launch(c, "--exclusive -t 30 -w n9")
	id := submit(c, "-p fast -N4 --exclusive -t 10")
	waitComment(c, id, "waits for 200 Gb/s")
	if left := time.Until(explanation(t, c, id).WaitsUntil); left < time.Hour || left > 2*time.Hour {
		t.Errorf("it waits for %v more", left)
	}
	expectText(t, c.Run("sfabric", "explain", id), "waits for 200 Gb/s on 4 nodes", "Waits until")

	c.Slurmctld.Stop()
	waited := &history.Record{Job: 99, Level: 1, Nodes: "n1", NodeCount: 1, Started: time.Now(), WaitedSeconds: 4000}
	if err := history.Append(c.Path("state", history.FileName), []history.Event{waited}, history.Keep{Newest: 9}); err != nil {
		t.Fatal(err)
	}
	expectText(t, c.Run("sfabric", "explain", "99"), "State unknown", "slurmctld does not answer", "Nodes n1")
	c.Slurmctld.Start()
	expectText(t, c.Run("sfabric", "explain", "99"), "Waited 1h6m40s longer than under Slurm alone")
}

func TestExplainSaysWhenWeightBeatBandwidth(t *testing.T) {
	t.Parallel()
	c := startTwelve(t, cluster.Options{Nodes: []string{"n[1-4] Weight=1", "n[5-12] Weight=9"}})
	expectText(t, c.Run("sfabric", "explain", launch(c, "-p fast -N4")["JobId"]), "Weight put these nodes before faster ones", `node_weight = "ignore"`)
}

func TestNeighboursAndReportsKeepToPrivateData(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("acting as other users needs root")
	}
	t.Parallel()
	c := startTwelve(t, cluster.Options{Accounting: true, Conf: "PrivateData=jobs", Fabric: discoveryText(t, synthetic.Draw(threeLeaves))})
	c.WriteFile("fabric.toml", fmt.Sprintf("[serve]\nport = %d\n", c.FreePort()))
	server := c.Spawn("serve", nil, "sfabric", "serve")
	server.WaitLog("listening")
	c.Run("sacctmgr", "-i", "add", "account", "physics,other")
	c.Run("sacctmgr", "-i", "add", "user", "nobody", "account=physics")
	c.Run("sacctmgr", "-i", "add", "user", "daemon,bin", "account=other")
	as := func(user string, args ...string) string { return c.Output(c.CommandAs(user, "sfabric", args...)) }
	start := func(user, account, nodes string) string {
		id := c.Output(c.CommandAs(user, "sbatch", "--parsable", "-A", account, "-w", nodes, "-o/dev/null", "--wrap=sleep infinity"))
		c.WaitStarted(id)
		explanation(t, c, id)
		return id
	}
	own := start("daemon", "other", "n1,n5")
	start("nobody", "physics", "n2,n9")

	expectText(t, as("daemon", "explain", own), "1 other job on its links now, of which PrivateData hides 1")
	expectText(t, as("daemon", "report", "--cable=leaf1:5"), "daemon other", "Jobs: 1,", "PrivateData")
	expectText(t, as("bin", "report", "--by=account"), "no such job")
	for _, args := range [][]string{{"explain", own, "--json"}, {"report", "--json"}, {"report", "--by=user"}, {"report", "--csv", "--account=physics"}} {
		if text := as("daemon", args...); strings.Contains(text, "nobody") || strings.Contains(text, "physics") {
			t.Errorf("%s shows another user's job:\n%s", args, text)
		}
	}
	c.Run("sacctmgr", "-i", "add", "coordinator", "account=physics", "names=daemon")
	c.Run("sacctmgr", "-i", "modify", "user", "bin", "set", "adminlevel=operator")
	expectText(t, as("daemon", "explain", own), "nobody")
	expectText(t, as("daemon", "report", "--by=user"), "daemon 1", "nobody 1")
	expectText(t, as("bin", "report", "--by=account"), "other 1", "physics 1")

	c.Configure(cluster.Sfabric, "PrivateData=nodes\n"+levelPartitions)
	server.Restart()
	c.Wait("a report by switch to be refused", func() bool {
		out, _ := c.CommandAs("daemon", "sfabric", "report", "--by=switch").CombinedOutput()
		return strings.Contains(string(out), "PrivateData=nodes")
	})
}
