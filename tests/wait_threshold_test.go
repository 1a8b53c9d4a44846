package tests

import (
	"slices"
	"testing"

	"sfabric/gocore/node/collector"
	"sfabric/tests/agents"
	"sfabric/tests/cluster"
)

// startWithThreshold has a CPU threshold, and a script that makes its node's agent
// report a busy CPU until the job ends.
func startWithThreshold(t *testing.T, nodes, conf string) *agents.Rig {
	rig := agents.Start(t, cluster.Start(t, cluster.Options{Nodes: []string{nodes}, Fabric: oneLeaf(2).Text(), Conf: conf}), "500ms")
	rig.Set("nodes.expiry = '8s'\nnodes.thresholds = {cpu = '50%'}")
	rig.StartAgents(func(node string) []string {
		rig.WriteFile(node+"/cpu.stat", "usage_usec 0\n")
		return []string{"--cgroup", rig.Path(node), "--cgroup-cpus", "1"}
	})
	rig.WriteFile("busy.sh", "#!/bin/bash\nf={dir}/$SLURMD_NODENAME/cpu.stat; read _ used <$f\n"+
		"while sleep 0.2; do echo usage_usec $((used+=400000)) >$f.new; mv $f.new $f; done\n")
	return rig
}

func waitHeld(rig *agents.Rig, node string) {
	rig.Wait("the threshold to hold "+node, func() bool {
		return slices.ContainsFunc(rig.Queue(), func(n collector.Node) bool { return n.Name == node && n.Held != nil })
	})
}

func TestAThresholdLeavesAWideJobItsReservation(t *testing.T) {
	t.Parallel()
	rig := startWithThreshold(t, "n[1-2]", "")
	busy := rig.WaitState(rig.Submit("--exclusive", "-t5", "-wn1", "busy.sh"), "RUNNING")
	waitHeld(rig, "n1")
	wide := rig.Submit("-N2", "--exclusive", "-t2")
	later := rig.Submit("--exclusive", "-t10", "--nice=1000")
	afterBackfill(rig.Cluster)
	expectPending(t, rig.Cluster, later, "")
	if job := rig.Job(wide); job["StartTime"] != busy["EndTime"] {
		t.Errorf("the wide job is planned for %s, and the busy one ends at %s", job["StartTime"], busy["EndTime"])
	}
	rig.Cancel(busy["JobId"])
	rig.WaitStarted(wide)
}

func TestAThresholdDoesNotStopPreemption(t *testing.T) {
	t.Parallel()
	rig := startWithThreshold(t, "n1", preemption)
	victim := rig.WaitState(rig.Submit("-pslow", "--exclusive", "busy.sh"), "RUNNING")["JobId"]
	waitHeld(rig, "n1")
	rig.WaitStarted(rig.Submit("-pfast", "--exclusive"))
	rig.WaitState(victim, "PREEMPTED")
}
