package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"sfabric/tests/cluster"
)

// quotaPeriod, in microseconds, is long enough for every task of a crowded cgroup
// to get a turn within one quota. With a short one, some starve.
const quotaPeriod = 500_000

// Cgroup is a share of the machine's CPU that stands for a node or a core.
type Cgroup struct {
	// Dir is in the v2 hierarchy, which counts its use.
	Dir string
	// Pin, if set, is the one CPU on which its processes and its children's run. A small
	// quota is handed out by CPU, so with two of them the tasks on one can starve.
	Pin string
	// v1 limits it, on a machine that keeps the CPU controller in the old hierarchy.
	v1   string
	cpus float64
	t    cluster.T
}

// NewCgroup makes a cgroup with no limit, which takes root. Make it before the
// cluster, so that it is removed after the cluster's processes have ended.
func NewCgroup(t cluster.T) (Cgroup, error) {
	top := Cgroup{Dir: "/sys/fs/cgroup", t: t}
	if _, err := os.Stat("/sys/fs/cgroup/unified"); err == nil {
		top.Dir, top.v1 = "/sys/fs/cgroup/unified", "/sys/fs/cgroup/cpu"
	}
	g, err := top.make(fmt.Sprint("sfabric-", os.Getpid()))
	if err != nil {
		return g, err
	}
	// With a high weight its children get their small quotas on a busy machine too.
	// Otherwise a crowded one would seem half idle.
	if g.v1 != "" {
		return g, os.WriteFile(g.v1+"/cpu.shares", []byte("102400"), 0)
	}
	return g, os.WriteFile(g.Dir+"/cpu.weight", []byte("10000"), 0)
}

func (g Cgroup) make(name string) (Cgroup, error) {
	for _, dir := range []*string{&g.Dir, &g.v1} {
		if *dir == "" {
			continue
		}
		*dir = filepath.Join(*dir, name)
		if err := os.Mkdir(*dir, 0o755); err != nil {
			return g, err
		}
		g.t.Cleanup(func() { _ = os.Remove(*dir) })
	}
	return g, nil
}

// Child makes a cgroup within g that may use so many CPUs.
func (g Cgroup) Child(name string, cpus float64) Cgroup {
	child, err := g.make(name)
	child.cpus = cpus
	write := func(dir, file string, value any) {
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, file), fmt.Append(nil, value), 0)
		}
	}
	if quota := int(cpus * quotaPeriod); g.v1 != "" {
		write(child.v1, "cpu.cfs_period_us", quotaPeriod)
		write(child.v1, "cpu.cfs_quota_us", quota)
	} else {
		write(g.Dir, "cgroup.subtree_control", "+cpu")
		write(child.Dir, "cpu.max", fmt.Sprint(quota, quotaPeriod))
	}
	if err != nil {
		g.t.Fatalf("%v", err)
	}
	return child
}

// AgentFlags make an agent report the cgroup as its node's CPU.
func (g Cgroup) AgentFlags() []string {
	return []string{"--cgroup", g.Dir, "--cgroup-cpus", strconv.FormatFloat(g.cpus, 'g', -1, 64)}
}

// Enter is shell text that moves the shell into the cgroup.
func (g Cgroup) Enter() (script string) {
	for _, dir := range slices.DeleteFunc([]string{g.Dir, g.v1}, func(dir string) bool { return dir == "" }) {
		script += fmt.Sprintf("echo $$ >%s/cgroup.procs || exit 1; ", dir)
	}
	if g.Pin != "" {
		script += "taskset -pc " + g.Pin + " $$ >/dev/null || exit 1; "
	}
	return script
}

// Burn starts a busy loop in the cgroup, of which Slurm knows nothing.
func (r *Rig) Burn(g Cgroup) *cluster.Daemon {
	return r.Spawn("burn", nil, "sh", "-c", g.Enter()+"while :; do :; done")
}
