package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"sfabric/gocore/node/agent"
	"sfabric/gocore/node/telemetry"
	"sfabric/gocore/site/config"
	"sfabric/gocore/site/slurmconf"
)

func agentCommand() *cobra.Command {
	var a agent.Agent
	var once bool
	var servers []string
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Report this node's load and hardware to sfabric serve",
		Long: `Report this node's use of CPU, memory, I/O, disk and network, its hardware and
its RDMA ports to sfabric serve on each SlurmctldHost. Run it as root or SlurmUser;
only root can read the memory modules. With --once it prints one report and needs
neither Slurm nor MUNGE.`,
		Example: "  systemctl enable --now sfabric-agent\n  sfabric agent --once",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.Check(); err != nil {
				return err
			}
			if once {
				return reportOnce(cmd, &a)
			}
			return runAgent(cmd, &a, servers)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&once, "once", false, "print one report, and send nothing")
	flags.StringVar(&a.Name, "name", "", "the node's name in Slurm (default: found from the host name)")
	flags.StringSliceVar(&servers, "server", nil, "`host:port` of each sfabric serve (default: from slurm.conf and fabric.toml)")
	flags.StringVar(&a.Disk, "disk", "", "a `folder` on the file system to report (default: TmpFS)")
	flags.StringVar(&a.Cgroup, "cgroup", "", "measure the CPU of this cgroup v2 `folder`, for a node that is part of a machine")
	flags.Float64Var(&a.CgroupCPUs, "cgroup-cpus", 1, "how many CPUs that cgroup may use")
	flags.StringVar(&a.Root, "root", "/", "the `folder` that holds the node's proc and sys, for an agent in a container")
	return cmd
}

func fillFromConf(a *agent.Agent, conf *slurmconf.Conf) {
	a.Name, a.Disk = cmp.Or(a.Name, agent.NodeName(conf)), cmp.Or(a.Disk, conf.Get("TmpFS"), "/tmp")
}

func runAgent(cmd *cobra.Command, a *agent.Agent, servers []string) error {
	logTo(cmd)
	local, err := findClientWith(config.Read)
	if err != nil {
		return err
	}
	if !local.Privileged(uint32(os.Geteuid())) {
		return errors.New("only root and SlurmUser may send reports; run the agent as one of them, or add --once")
	}
	for _, server := range servers {
		if _, _, err := net.SplitHostPort(server); err != nil {
			return fmt.Errorf("--server: %w; write host:port", err)
		}
		local.Addresses = servers
	}
	fillFromConf(a, local.conf)
	runtime.GOMAXPROCS(1) // a thread on every core of a large node would only disturb its jobs
	slog.Info("reporting", "node", a.Name, "to", local.Addresses)
	a.Run(cmd.Context(), local.Site, time.Duration(local.config.Nodes.Interval))
	return nil
}

func reportOnce(cmd *cobra.Command, a *agent.Agent) error {
	conf, err := slurmconf.Read(slurmconf.Path())
	if err != nil {
		conf = &slurmconf.Conf{} // it gives only defaults
	}
	fillFromConf(a, conf)
	r := a.First()
	return report(cmd, r, func(p *page) {
		p.row("Node", r.Node)
		for i, share := range r.Load.ByResource() {
			p.row("Use of "+config.Resources[i], orUnknown("%.0f%%", share, 100))
		}
		showHardware(p, r.Hardware, r.Ports)
	})
}

func showHardware(p *page, h telemetry.Hardware, ports []telemetry.Port) {
	p.row("CPU", fmt.Sprintf("%s (%s, %s), %s MHz", given(h.CPU.Model), h.CPU.ISA, given(h.CPU.Microarchitecture), given(h.CPU.MHz)))
	p.row("Layout", fmt.Sprintf("sockets %s, cores %s, threads %s, NUMA nodes %s", given(h.Sockets), given(h.Cores), given(h.Threads), given(h.NUMANodes)))
	p.row("Caches", fmt.Sprintf("L1 %s KiB, L2 %s KiB, L3 %s KiB", given(h.CPU.L1Bytes>>10), given(h.CPU.L2Bytes>>10), given(h.CPU.L3Bytes>>10)))
	p.row("Memory", fmt.Sprintf("%s MiB, type %s, %s MT/s, %s channels", given(h.MemoryBytes>>20), given(h.Memory.Type), given(h.Memory.MegaTransfers), given(h.Memory.Channels)))
	if h.GPUs == nil {
		p.row("GPUs", "? (the bus has one that NVML does not describe)")
	} else if len(h.GPUs) == 0 {
		p.row("GPUs", "none")
	}
	for _, gpu := range h.GPUs {
		p.row("GPUs", fmt.Sprintf("%d x %s (%s), %s MiB, driver %s", gpu.Count, given(gpu.Model), given(gpu.Architecture), given(gpu.MemoryBytes>>20), given(gpu.Driver)))
	}
	for _, port := range ports {
		p.row(fmt.Sprintf("Port %s/%d", port.Device, port.Number),
			fmt.Sprintf("%s, %s Gb/s, GUID %s", given(port.State), orUnknown("%.4g", port.Gbps, 1), given(port.GUID)))
	}
}

// given prints a fact of which the zero value is unknown.
func given[T comparable](fact T) string {
	if fact == *new(T) {
		return "?"
	}
	return fmt.Sprint(fact)
}

func orUnknown(format string, value *float64, scale float64) string {
	if value == nil {
		return "?"
	}
	return fmt.Sprintf(format, *value*scale)
}
