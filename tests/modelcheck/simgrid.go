package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"sfabric/gocore/scheduler/flow"
	"sfabric/tests/cluster"
	"sfabric/topology"
)

//go:embed mpi/jobs.c
var program []byte

// roundBytes is what each rank sends in a round: enough for latency not to count.
const roundBytes = 64 << 20

// simulator runs mpi/jobs.c under SimGrid, on every cable and route of a fabric.
type simulator struct {
	dir          string
	tree         *topology.Tree
	roundSeconds float64 // at the best rate
}

func newSimulator(t cluster.T, dir string, r *routed) *simulator {
	s := &simulator{dir, r.tree, roundBytes * 8 / (flow.Summed(r.tree).TopGbps() * 1e9)}
	s.write(t, "jobs.c", program)
	s.write(t, "platform.xml", platform(r))
	s.command(t, "smpicc", "-O2", "-Wall", "-Wextra", "-Werror", "jobs.c", "-o", "jobs")
	return s
}

func (s *simulator) write(t cluster.T, name string, text []byte) {
	need(t, os.WriteFile(filepath.Join(s.dir, name), text, 0o600))
}

func (s *simulator) command(t cluster.T, args ...string) []byte {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = s.dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s, of libsimgrid-dev: %v", args[0], describe(err, output))
	}
	return output
}

func platform(r *routed) []byte {
	tree := r.tree
	text := []byte(`<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1"><zone id="fabric" routing="Full">` + "\n")
	for _, host := range tree.Hosts {
		text = fmt.Appendf(text, "<host id=%q speed=\"1Gf\"/>\n", host.Name)
	}
	for _, cables := range r.Ports() {
		for _, c := range cables {
			text = fmt.Appendf(text, "<link id=%q bandwidth=\"%gGbps\" latency=%q/>\n", linkName(c), c.Rate.Gbps, r.latency(c))
		}
	}
	for from, row := range r.paths {
		for to, path := range row {
			if from == to {
				continue
			}
			text = fmt.Appendf(text, `<route src=%q dst=%q symmetrical="NO">`, tree.Hosts[from].Name, tree.Hosts[to].Name)
			for _, c := range path {
				text = fmt.Appendf(text, "<link_ctn id=%q/>", linkName(c))
			}
			text = append(text, "</route>\n"...)
		}
	}
	return append(text, "</zone></platform>\n"...)
}

// latency is the same for every route, since it lies on the hosts' cables alone. SimGrid
// divides a link among flows in inverse proportion to their latencies, as TCP does.
// InfiniBand's adapters and switches serve their queues in turn.
func (r *routed) latency(c topology.Cable) string {
	if !*likeTCP && r.Devices[c.A.Device].Kind == topology.Switch && r.Devices[c.B.Device].Kind == topology.Switch {
		return "0us"
	}
	return "0.2us"
}

// run runs the jobs at once, and sets each one's Simulated.
func (s *simulator) run(t cluster.T, running []placed) {
	if len(running) == 0 {
		return
	}
	var hostfile []byte
	var specs []string
	for _, job := range running {
		for _, h := range job.Hosts {
			hostfile = fmt.Appendln(hostfile, s.tree.Hosts[h].Name)
		}
		specs = append(specs, fmt.Sprint(len(job.Hosts)), string(job.Traffic), fmt.Sprint(s.roundSeconds*(1-job.Share)/job.Share))
	}
	s.write(t, "hosts", hostfile)
	output := s.command(t, append([]string{
		"smpirun", "-platform", "platform.xml", "-hostfile", "hosts", "-np", fmt.Sprint(bytes.Count(hostfile, []byte("\n"))),
		// Flows share links max-min fairly, with none of the corrections that SimGrid has for TCP.
		"--cfg=network/model:CM02", "--cfg=network/crosstraffic:0", "--cfg=network/TCP-gamma:0",
		"--cfg=smpi/simulate-computation:no", "--cfg=smpi/privatization:no", "--cfg=smpi/shared-malloc:global",
		"--cfg=smpi/alltoall:" + *allToAll, "--cfg=smpi/allreduce:lr",
		"./jobs", fmt.Sprint(roundBytes), fmt.Sprint(*rounds * s.roundSeconds),
	}, specs...)...)
	found := 0
	for line := range bytes.Lines(output) {
		var job int
		var seconds float64
		if _, err := fmt.Sscanf(string(line), "job %d %g", &job, &seconds); err == nil {
			running[job].Simulated, found = seconds/s.roundSeconds, found+1
		}
	}
	if found != len(running) {
		t.Fatalf("%d of %d jobs reported:\n%s", found, len(running), output)
	}
}
