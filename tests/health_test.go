package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"sfabric/tests/cluster"
)

const brokenHardware = "runs on broken hardware"

// sixteenHosts has four leaves of four hosts. The spine comes first, so that a change to a leaf moves no other cable.
const sixteenHosts = `spine: a*4 b*4 c*4 d*4
a: n1 n2 n3 n4
b: n5 n6 n7 n8
c: n9 n10 n11 n12
d: n13 n14 n15 n16`

// withSlowHost draws them with n2 at 1xSDR.
func withSlowHost(t *testing.T) string {
	return drawnFabric(t, strings.Replace(sixteenHosts, "n2 ", "n2@1xSDR ", 1))
}

const allButN2 = "n[1,3-16]"

func startSixteen(t *testing.T, fabric, conf string) *cluster.Cluster {
	return startTwelve(t, cluster.Options{Nodes: []string{"n[1-16] CPUs=16"}, Emulated: true, Fabric: fabric, Conf: conf})
}

// checked is a finding as sfabric check --json prints it.
type checked struct {
	Severity, Kind, Subject, Avoided, Drain string
	Jobs                                    []string
}

// findings returns those of one kind.
func findings(t *testing.T, c *cluster.Cluster, kind string) []checked {
	t.Helper()
	var all struct{ Findings []checked }
	text, _ := c.Command("sfabric", "check", "--json").Output() // warnings make it exit 1
	must(t, json.Unmarshal(text, &all))
	return slices.DeleteFunc(all.Findings, func(f checked) bool { return f.Kind != kind })
}

func TestADeadLeafIsTheLastResort(t *testing.T) {
	t.Parallel()
	discovery := func(name string) string {
		text, err := os.ReadFile("../topology/testdata/" + name)
		must(t, err)
		return string(text)
	}
	c := startTwelve(t, cluster.Options{Nodes: []string{"n[000001-000024]"}, Emulated: true, Fabric: discovery("small.txt")})
	waitLogged(c, "broken hardware on 4 nodes (n[000013-000016])", func() { c.Rebuild(discovery("dead-leaf.txt")) })
	const sound = "n[000001-000012,000017-000024]"
	for _, options := range []string{"", "-p fast", "-p slow", "--contiguous", "--switches=1"} {
		expectWithin(t, launch(c, "-N4 --exclusive "+options), 4, sound)
	}
	last := launch(c, "-N4 --exclusive")
	expectWithin(t, last, 4, "n[000013-000016]", brokenHardware, "i1-leaf1: missing since")
	if f := findings(t, c, "missing-switch"); len(f) != 1 || !slices.Equal(f[0].Jobs, []string{last["JobId"]}) {
		t.Errorf("check says %+v", f)
	}
	waitLogged(c, "no node has broken hardware", func() { c.Rebuild(discovery("small.txt")) })
}

func TestASlowHostIsTheLastResort(t *testing.T) {
	t.Parallel()
	c := startSixteen(t, withSlowHost(t), "")
	probe(t, c, "-N4-16", 15, allButN2)
	probe(t, c, "-N4 --contiguous", 4, allButN2)
	probe(t, c, "-N4 --switches=1", 4, allButN2)
	probe(t, c, "-N15 -p slow", 15, allButN2)
	probe(t, c, "-N16", 16, "n[1-16]", brokenHardware, "n2", "1xSDR")
	probe(t, c, "-w n2", 1, "n2", brokenHardware)

	parts := c.Jobs(launch(c, "-N7 --exclusive : -N8 --exclusive")["JobId"])
	expectWithin(t, parts[0], len(parts[0].Nodes()), allButN2)
	expectWithin(t, parts[1], 15-len(parts[0].Nodes()), allButN2)
	c.Cancel(parts[0]["HetJobId"])

	for range 15 {
		expectWithin(t, launch(c, "-N1 --exclusive -p fast"), 1, allButN2)
	}
	expectWithin(t, launch(c, "-N1 --exclusive -p fast"), 1, "n2", brokenHardware)
}

func TestTasksOnPartUsedNodesLeaveASlowHostOut(t *testing.T) {
	t.Parallel()
	c := startSixteen(t, withSlowHost(t), "")
	launch(c, "-N15 -n15 --mem=10 -x n2") // which leaves n2 the emptiest
	probe(t, c, "-n220 --mem=10", 15, allButN2)
	probe(t, c, "-n226 --mem=10", 15, "n[1-16]", brokenHardware)
}

func TestPreemptionLeavesTheJobOnASlowHost(t *testing.T) {
	t.Parallel()
	c := startSixteen(t, withSlowHost(t), "PreemptType=preempt/partition_prio\nPreemptMode=CANCEL\n"+
		"PartitionName=all Nodes=ALL Default=YES PriorityTier=1\nPartitionName=fast Nodes=ALL PriorityTier=9")
	// The first is the smallest victim that would do.
	onSlowHost := launch(c, "--exclusive -w n[1-4]")["JobId"]
	launch(c, "--exclusive -w n[5-10]")
	launch(c, "--exclusive -w n[11-16]")
	expectWithin(t, launch(c, "-N4 --exclusive -p fast"), 4, "n[5-16]")
	if state := c.Job(onSlowHost)["JobState"]; state == "PREEMPTED" {
		t.Errorf("the job on n2 is %s", state)
	}
}

func TestALeafWithAnUplinkThatCrawlsIsTheLastResort(t *testing.T) {
	t.Parallel()
	c := startSixteen(t, drawnFabric(t, strings.Replace(sixteenHosts, "a*4 b*4", "a*3 a@1xSDR b*3", 1)), "")
	// b has lost an uplink, and is only thinner.
	probe(t, c, "-N12", 12, "n[5-16]")
	var sound []string
	for _, options := range []string{"-p fast", "-p slow", "--contiguous"} {
		job := launch(c, "-N4 --exclusive "+options)
		expectWithin(t, job, 4, "n[5-16]")
		sound = append(sound, job["JobId"])
	}
	within := launch(c, "-N2 --exclusive")
	expectWithin(t, within, 2, "n[1-4]", brokenHardware, "1xSDR")
	c.Cancel(sound[0])
	across := launch(c, "-N6 --exclusive")
	if f := findings(t, c, "narrow-cable"); len(f) != 1 || f[0].Avoided != "n[1-4]" || !slices.Equal(f[0].Jobs, []string{across["JobId"]}) {
		t.Errorf("check says %+v, and only job %s crosses the uplink", f, across["JobId"])
	}
}

func TestCheckDrainsAndAcknowledges(t *testing.T) {
	t.Parallel()
	c := startSixteen(t, withSlowHost(t), showEmulated)
	launch(c, "-N2")
	hurt := launch(c, "-w n[2-3]")["JobId"]
	drain := findings(t, c, "narrow-cable")[0].Drain
	if text, err := c.Try("sfabric", "check"); err == nil || !strings.Contains(text, "Running jobs: "+hurt+"\n") || !strings.Contains(text, drain) {
		t.Errorf("check printed %s (%v)", text, err)
	}
	if text := c.Run("sfabric", "place", "-N16"); !strings.Contains(text, "Broken:") || !strings.Contains(text, "1xSDR") {
		t.Errorf("place printed %s", text)
	}
	c.Cancel(hurt)

	const known = "[[health.known]]\nkind = 'narrow-cable'\nsubject = 'n2'\nnote = 'cable ordered'\n"
	reload(c, known)
	if text := c.Run("sfabric", "check"); !strings.Contains(text, "Acknowledged: cable ordered") {
		t.Errorf("check printed %s", text)
	}
	probe(t, c, "-w n2", 1, "n2", brokenHardware)
	waitLogged(c, "no node has broken hardware", func() { c.WriteFile("fabric.toml", known+"by_design = true") })

	c.Run("sh", "-c", drain)
	if got := c.Run("sinfo", "-hR", "-o", "%N %E"); !strings.HasPrefix(got, "n2 sfabric: narrow-cable a[6] to n2") {
		t.Errorf("after %s, sinfo says %q", drain, got)
	}
}

func TestAMissingHostIsBrokenOnlyIfSlurmHadItUp(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: []string{"n[1-4]"}, Fabric: drawnFabric(t, "leaf: n4 n3 n2 n1")})
	c.Run("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=off")
	waitLogged(c, "broken hardware on 1 nodes (n1)", func() { c.Rebuild(drawnFabric(t, "leaf: n4 n3")) })
	var got []string
	for _, f := range findings(t, c, "missing-host") {
		got = append(got, fmt.Sprint(f.Severity, " ", f.Subject))
	}
	if !slices.Equal(got, []string{"warning n1", "notice n2"}) {
		t.Errorf("check says %q", got)
	}
	// n2 boots before the next discovery.
	c.Run("scontrol", "update", "NodeName=n2", "State=RESUME")
	c.Wait("n2 to be idle", func() bool { return c.Run("sinfo", "-h", "-n", "n2", "-o", "%T") == "idle" })
	probe(t, c, "-N3", 3, "n[2-4]")
	probe(t, c, "-N4", 4, "n[1-4]", brokenHardware, "n1: ")
}

func TestCheckOnTheReportedInputs(t *testing.T) {
	t.Parallel()
	w := newWorkstation(t, "n[1-3]")
	w.write("sdr", drawnFabric(t, "leaf1: n1 n2\nleaf2: n3@4xSDR\nspine1: leaf1 leaf2\nspine2: leaf1 leaf2"))
	w.expect("sfabric check --from sdr", 1, "slow-cable", "to n3", "NodeName='n3' State=DRAIN")
	w.write("cut", drawnFabric(t, "leaf1: n1\nleaf2: n2\nleaf3: n3\nspine: leaf1 leaf2"))
	w.expect("sfabric check --from cut", 1, "no-uplinks", "leaf3")
}
