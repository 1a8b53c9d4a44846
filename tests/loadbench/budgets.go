package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"sfabric/gocore/node/agent"
	"sfabric/gocore/node/telemetry"
	"sfabric/gocore/site/munge"
	"sfabric/gocore/site/serve"
	"sfabric/tests/agents"
	"sfabric/tests/cluster"
	"sfabric/topology"
)

const simulatedInterval = 15 * time.Second

// measureBudgets sends real, authenticated reports to a collector that has one
// core. The senders have a munged of their own, so that the cost of the
// collector's can be told apart. A real agent runs meanwhile, at the default interval.
func measureBudgets(t cluster.T, count, rails int, length time.Duration) {
	small := agents.Start(t, cluster.Start(t, cluster.Options{Select: cluster.Stock, Nodes: []string{"n1"}, Emulated: true}), "5s")
	small.StartAgents(func(string) []string { return nil })

	c := cluster.Start(t, cluster.Options{Select: cluster.Stock, Nodes: []string{"n1"}, Emulated: true})
	c.WriteFile("large.conf", fmt.Sprintf("Include {dir}/slurm.conf\nNodeName=sim[1-%d]\n", count))
	rig := agents.Start(t, c, simulatedInterval.String(), "SLURM_CONF="+c.Path("large.conf"), "GOMAXPROCS=1")
	senders := serve.Site{Munge: munge.Socket(c.Path("senders.sock"))}
	c.Spawn("senders", nil, "munged", "--foreground", "--force", "--socket="+c.Path("senders.sock"), "--key-file="+c.Path("munge.key"),
		"--pid-file="+c.Path("senders.pid"), "--seed-file="+c.Path("senders.seed"))
	c.Wait("the senders' munged", func() bool { _, err := senders.Munge.Encode(nil); return err == nil })

	template := simulatedReport(rails)
	round := func() int { return sendRound(senders, rig.Address, template, count) }
	round()
	var munged int
	_, _ = fmt.Sscan(c.ReadFile("munged.pid"), &munged)
	meters := []meter{startMeter(t, "agent", small.Agents["n1"].Pid()), startMeter(t, "collector", rig.Serve.Pid()), startMeter(t, "its munged", munged)}
	began, accepted, sent := time.Now(), 0, 0
	for time.Since(began) < length {
		accepted, sent = accepted+round(), sent+count
	}
	fmt.Printf("%d of %d reports accepted, %.0f a second, from %d agents with %d rails\n", accepted, sent, float64(accepted)/time.Since(began).Seconds(), count, rails)
	for _, m := range meters {
		m.print(time.Since(began))
	}
	began = time.Now()
	c.Run("sfabric", "nodes")
	_, peak := meters[1].read()
	fmt.Printf("sfabric nodes takes %.2f s, and the collector's peak is then %.0f MiB\n", time.Since(began).Seconds(), peak)
}

func simulatedReport(rails int) telemetry.Report {
	r := *(&agent.Agent{Machine: agent.Machine{Disk: "/"}}).First()
	r.IntervalSeconds, r.WindowSeconds = simulatedInterval.Seconds(), simulatedInterval.Seconds()
	r.Hardware.GPUs = []telemetry.GPU{{
		Count: uint32(rails), Model: "NVIDIA H100 80GB HBM3", Architecture: "Hopper", ComputeCapability: "9.0", Cores: 16896,
		MHz: 1980, MemoryBytes: 85_520_809_984, MemoryMHz: 2619, BusBits: 5120, Driver: "580.178.04", CUDA: "13.0",
	}}
	for rail := range rails {
		bytes, faults, guid := new(uint64(1<<50)), new(uint64(3)), topology.GUID(0x0c42a10300650000+rail)
		r.Ports = append(r.Ports, telemetry.Port{
			Device: fmt.Sprint("mlx5_", rail), Number: 1, AdapterGUID: guid, GUID: guid, LinkLayer: "InfiniBand", State: "ACTIVE",
			Gbps: new(400.0), SentBytes: bytes, ReceivedBytes: bytes, SymbolErrors: faults, ReceiveErrors: faults, LinkDowns: faults,
		})
	}
	return r
}

// sendRound spreads a report from each agent over one interval.
func sendRound(site serve.Site, address string, template telemetry.Report, count int) int {
	var accepted atomic.Int64
	var calls sync.WaitGroup
	began, slots := time.Now(), make(chan struct{}, 256)
	for n := 1; n <= count; n++ {
		time.Sleep(time.Until(began.Add(simulatedInterval * time.Duration(n) / time.Duration(count))))
		slots <- struct{}{}
		calls.Go(func() {
			defer func() { <-slots }()
			r := template
			r.Node, r.Taken = fmt.Sprint("sim", n), time.Now()
			if site.Call(context.Background(), address, telemetry.Path, r, nil) == nil {
				accepted.Add(1)
			}
		})
	}
	calls.Wait()
	return int(accepted.Load())
}

type meter struct {
	t     cluster.T
	name  string
	pid   int
	start float64
}

func startMeter(t cluster.T, name string, pid int) meter {
	m := meter{t: t, name: name, pid: pid}
	m.start, _ = m.read()
	return m
}

func (m meter) read() (cpuSeconds, peakMiB float64) {
	proc, err := procfs.NewProc(m.pid)
	if err != nil {
		m.t.Fatalf("%s: %v", m.name, err)
	}
	stat, statErr := proc.Stat()
	status, statusErr := proc.NewStatus()
	if err := errors.Join(statErr, statusErr); err != nil {
		m.t.Fatalf("%s: %v", m.name, err)
	}
	return stat.CPUTime(), float64(status.VmHWM) / (1 << 20)
}

func (m meter) print(over time.Duration) {
	cpu, peak := m.read()
	fmt.Printf("%-11s %5.2f%% of a core, at most %.0f MiB\n", m.name, 100*(cpu-m.start)/over.Seconds(), peak)
}
