package tests

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/view/report"
	"sfabric/tests/cluster"
	"sfabric/topology/synthetic"
)

// waitReported waits for a list such as "1:ended 2:running 3:unknown".
func waitReported(c *cluster.Cluster, options, want string) (r report.Report) {
	c.Wait("report "+options+" to list "+want, func() bool {
		r = report.Report{}
		err := json.Unmarshal([]byte(c.Run("sfabric", strings.Fields("report --json "+options)...)), &r)
		var jobs []string
		for _, j := range r.Jobs {
			state := ":unknown"
			if j.Running {
				state = ":running"
			} else if !j.Ended.IsZero() {
				state = ":ended"
			}
			jobs = append(jobs, j.Job+state)
		}
		return err == nil && strings.Join(jobs, " ") == want
	})
	return r
}

func TestReportSaysWhichJobsCrossedACable(t *testing.T) {
	t.Parallel()
	fabric := synthetic.Routed(synthetic.Draw(threeLeaves))
	c := startTwelve(t, cluster.Options{Fabric: discoveryText(t, fabric)})
	waitReported(c, "", "")
	c.Cancel(c.Launch("-w", "n1,n5", "-J", "=cmd|'/c calc'!A1\x1b[2J")["JobId"])
	launch(c, "-p fast -w n2,n6")
	launch(c, "-w n9,n10")
	launch(c, "-w n1")
	waitReported(c, "--cable leaf1:5 --since 7d", "1:ended 2:running")
	waitReported(c, "--cable n1", "1:ended 4:running")
	waitReported(c, "--switch leaf3", "3:running")
	waitReported(c, "--level 1 --user root,0 --node n[5-9]", "2:running")
	waitReported(c, "--until 1h", "")
	expectText(t, c.Run("sfabric", "report", "--csv"), "job,name,user", "1,'=cmd|'/c calc'!A1?[2J,")
	expectText(t, c.Run("sfabric", "report", "--by", "level"), "all jobs 4")

	var tables strings.Builder
	if err := synthetic.WriteTables(&tables, fabric); err != nil {
		t.Fatal(err)
	}
	c.WriteFile("routes.txt", tables.String())
	c.Rebuild(discoveryText(t, fabric), "--routes", c.Path("routes.txt"))
	expectText(t, c.Run("sfabric", "report", "--cable", "leaf1[5]"), "n[1,5] routed", "Jobs: 1,", "today's routes", "other routes: 1")
	expectText(t, c.Run("sfabric", "report", "--by", "cable"), "leaf1[5] to spine1[1] 1", "leaf1[6] to spine2[1] 1")

	for options, want := range map[string]string{
		"--since yesterday": "2027-03-01", "--since 1h --until 2h": "is not after", "--level 6": "from 1 to 5", "--user no-such": "give the uid",
		"--csv --json": "not both", "--by colour": "choose one of", "--cable leaf1:99": "no cable at port 99", "--limit -1": "0 for all",
	} {
		if out, err := c.Try("sfabric", strings.Fields("report "+options)...); err == nil || !strings.Contains(out, want) {
			t.Errorf("%s: %v: %s", options, err, out)
		}
	}
}

func TestReportFollowsJobsThroughRestartsAndRequeues(t *testing.T) {
	t.Parallel()
	c := startTwelve(t, cluster.Options{Files: map[string]string{"fabric.toml": "history = 3\n"}})
	first, second := c.WaitState(submit(c, "-N2"), "RUNNING")["JobId"], c.WaitState(submit(c, "-N2"), "RUNNING")["JobId"]
	c.Slurmctld.Restart()
	c.Run("scontrol", "requeuehold", first)
	waitReported(c, "", "1:ended 2:running")

	c.Slurmctld.Stop()
	settings := c.ReadFile("fabric.toml")
	c.WriteFile("fabric.toml", "history = 0\n")
	c.Slurmctld.Start()
	c.Cancel(second) // unseen by the history
	waitLogged(c, "sfabric: reloaded", func() { c.WriteFile("fabric.toml", settings) })
	for range 5 {
		c.Cancel(launch(c, "-N1")["JobId"])
	}
	waitReported(c, "", "1:ended 2:unknown 5:ended 6:ended 7:ended")
}

func TestThePluginUpgradesTheFirstReleasesHistory(t *testing.T) {
	t.Parallel()
	c := startTwelve(t, cluster.Options{Emulated: true, Conf: "FirstJobId=100"})
	stored, err := os.ReadFile("../gocore/scheduler/history/testdata/format1.db")
	if err != nil {
		t.Fatal(err)
	}
	c.WriteFile("state/"+history.FileName, string(stored))
	const old = "1:unknown 2:unknown 3_4:unknown 3_3:unknown 5:unknown"
	waitReported(c, "", old)
	expectText(t, c.Run("sfabric", "explain", "1"), "200 Gb/s short of the 400", "VERDICT")
	launch(c, "-N2")
	c.Wait("the new job", func() bool { return strings.Contains(c.Run("sfabric", "report"), "Jobs: 6,") })
	waitReported(c, "--level 1,5", strings.Replace(old, " 2:unknown", "", 1))
	expectText(t, c.Run("sfabric", "explain", "3_3"), "n[1-2]", "hint ignored", "VERDICT")
}
