package tests

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"sfabric/gocore/node/telemetry"
	"sfabric/gocore/site/munge"
	"sfabric/gocore/site/serve"
	"sfabric/tests/agents"
	"sfabric/tests/cluster"
)

func TestWebNamesJobsAsSlurmDoes(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: []string{"n[1-8]"}, Fabric: drawnFabric(t, fourLeaves)})
	array := c.Submit("--array=1-2", "-J", "sweep", "-w", "n7")
	c.WaitState(array+"_1", "RUNNING")
	b := openPage(t, startWeb(t, c.Command("sfabric", "web")))
	b.sees("#figures", "8 nodes")
	b.enter("#search", "leaf1\r")
	b.sees("#trail", "leaf1")

	b.enter("#job-filter", c.Job(array + "_1")["JobId"]+"\r")
	b.sees("#job-card", "Job "+array+"_1", "sweep", c.Run("id", "-un"), "running")
	b.sees("#trail", "leaf4")

	c.Run("scontrol", "suspend", array+"_1")
	b.enter("#job-filter", "_1")
	b.sees("#jobs button", "suspended")
	b.click("#jobs button")
	b.sees("#job", "suspended")
}

func TestWebSaysWhenASourceIsSilent(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: []string{"n[1-8]"}, Emulated: true, Conf: showEmulated, Fabric: drawnFabric(t, fourLeaves)})
	rig := agents.Start(t, c, "1h")
	running, pending := c.Launch("-N2", "-J", "solver"), c.Submit("--hold")
	c.Run("sfabric", "explain", running["JobId"]) // which waits for the history
	b := openPage(t, startWeb(t, c.Command("sfabric", "web")))
	b.sees("#figures", "6 free")
	b.sees("#jobs", "pending")
	b.tab("nodes")
	b.sees("#nodes", "8 silent")
	b.fillBatchForm("2", "true", "--hold")
	b.click("#submit")
	b.sees("#progress", "2 pending")
	b.tab("nodes")

	signal := func(s syscall.Signal) {
		for _, d := range []*cluster.Daemon{c.Slurmctld, rig.Serve} {
			if err := syscall.Kill(d.Pid(), s); err != nil {
				t.Error(err)
			}
		}
	}
	signal(syscall.SIGSTOP)
	b.sees("#nodes-problem", "sfabric serve", "is old, from")
	b.sees("#nodes.old")
	b.tab("clusters")
	b.sees("#clusters-problem", "has not answered")
	b.tab("batches")
	b.sees("#progress-problem", "has not answered", "is old, from")
	b.sees("#progress.old")
	b.sees("#batches .pill", "unknown")
	b.tab("fabric")
	b.sees("#states-problem", "slurmctld has not answered", "is old, from")
	b.sees("#jobs.old")
	b.enter("#job-filter", running["JobId"]+"\r")
	b.sees("#job-card", "unknown", "solver", running["NodeList"], "slurmctld does not answer")
	b.shoot("silent")
	signal(syscall.SIGCONT)
	b.sees("#figures:not(.old)", "6 free")

	c.Slurmctld.Stop()
	b.enter("#job-filter", pending+"\r")
	b.sees("#job-card", "Job "+pending, "unknown", "slurmctld does not answer")
}

func TestWebSurvivesATypoInTheConfiguration(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: []string{"n[1-8]"}, Emulated: true, Conf: showEmulated, Fabric: drawnFabric(t, fourLeaves)})
	rig := agents.Start(t, c, "1h")
	c.Launch("-N2")
	rig.Set("mdoe = 'on'")
	b := openPage(t, startWeb(t, c.Command("sfabric", "web")))
	b.sees("#about-problem", `"mdoe"`)
	b.sees("#figures", "8 nodes")
	b.enter("#search", "n5\r") // with no good configuration of its own, the page asks sfabric serve
	b.sees("#trail", "leaf3")
	for tab, text := range map[string]string{"bandwidth": "Level 3", "nodes": "8 silent", "clusters": "test (this one)"} {
		b.tab(tab)
		b.sees("#"+tab+"-tab", text)
	}
}

func TestWebComparesRatesOverTheSameJobs(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: []string{"n[1-8]"}, Emulated: true, Conf: showEmulated,
		Fabric: drawnFabric(t, "fast: n1 n2 n3 n4\nslow: n5@4xEDR n6@4xEDR n7@4xEDR n8@4xEDR\nspine: fast*4 slow*4"),
		Files:  map[string]string{"fabric.toml": "partition.all.level = 1"}})
	c.Launch("--exclusive", "-N2", "-w", "n[1-2]")
	modest := c.Launch("--exclusive", "-N2", "-w", "n[5-6]", "--network=bandwidth=80G")
	if said := c.Run("sfabric", "explain", modest["JobId"]); strings.Contains(said, "level 1,") { // which waits for the history
		t.Fatalf("bandwidth= did not change the job's level:\n%s", said)
	}
	b := openPage(t, startWeb(t, c.Command("sfabric", "web")))
	b.tab("bandwidth")
	b.sees("#levels .tile:only-child", "Level 1")
	b.sees("#levels .rates", "150 Gb/s got", "2 jobs in all")
	b.sees("#levels .rates + .rates", "100 Gb/s got, 80 asked for", "1 job that asked")
	b.shoot("asked")
}

func TestWebShowsHeldNodesBehindALongQueue(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: []string{"n[001-210]"}, Emulated: true, Conf: showEmulated})
	rig := agents.Start(t, c, "1h")
	rig.Set("nodes.thresholds.cpu = '50%'")
	for i, node := range c.Nodes {
		report := telemetry.Report{Version: telemetry.Version, Node: node, Taken: time.Now()}
		if report.Load.CPU = new(0.1); i == 209 {
			report.Load.CPU = new(0.9)
		}
		if err := (serve.Site{Munge: munge.Socket(c.MungeSocket())}).Call(t.Context(), rig.Address, telemetry.Path, report, nil); err != nil {
			t.Fatal(err)
		}
	}
	b := openPage(t, startWeb(t, c.Command("sfabric", "web")))
	b.tab("nodes")
	b.sees("#nodes table", "n210", "held: cpu over 50%")
	b.sees("#nodes", "The first 200 of 209")
	b.fitsAPhone("held")
	b.tab("clusters")
	b.sees("#clusters", fmt.Sprintf("0 of %d, and 4 held", 4*210))
}
