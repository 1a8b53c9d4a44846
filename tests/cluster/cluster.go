// Package cluster runs a private Slurm cluster on loopback, for the end-to-end
// tests, the demo and the benchmark. It needs no root and shares no file, port or
// key with a Slurm on the machine. docs/development.md lists its environment
// variables.
package cluster

import (
	"cmp"
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// The values of Options.Select.
const (
	Sfabric = "select/cons_tres_fabric"
	Stock   = "select/cons_tres"
)

// Options describe a cluster. In Conf and Files, {dir} stands for its folder.
type Options struct {
	// Name is the ClusterName; "test" by default.
	Name string
	// Select is the SelectType; Sfabric by default.
	Select string
	// Nodes has NodeName lines without that key: "n[1-4] Weight=10 Gres=gpu:2".
	// By default a node has 4 CPUs and 4000 MB, whatever the machine has. GPUs
	// get their gres.conf.
	Nodes []string
	// Emulated nodes have no slurmd. Jobs get nodes, run nothing, and hold the
	// nodes until they are cancelled.
	Emulated bool
	// Accounting starts MariaDB and slurmdbd, with QoS sl1 to sl5.
	Accounting bool
	// Beside shares that cluster's munged and slurmdbd, as sbatch -M needs.
	Beside *Cluster
	// Backup starts a backup controller.
	Backup bool
	// Conf has more lines for slurm.conf. Each replaces the default line of its
	// key, so any PartitionName replaces the partition "all".
	Conf string
	// Files go beside slurm.conf: fabric.toml, topology.conf, scripts.
	Files map[string]string
	// Fabric, if set, is given to topo-rebuild before slurmctld starts.
	Fabric string
	// Env has more NAME=value pairs for the controllers.
	Env []string
	// Prepare runs once the files are written and before any daemon starts.
	Prepare func(*Cluster)
}

// Cluster is a running cluster. Its methods end the test or program when they fail.
type Cluster struct {
	// Dir holds slurm.conf, the logs, state/ (StateSaveLocation) and plugins/ (a
	// copy of the build's). Commands run there.
	Dir string
	// Version is that of its Slurm.
	Version string
	// Nodes names every node, in the order of Options.Nodes.
	Nodes []string

	Slurmctld, Backup, Slurmdbd *Daemon
	// Slurmd has each node's daemon, unless the nodes are emulated.
	Slurmd map[string]*Daemon

	t           T
	options     Options
	mungeSocket string
	dbdPort     int
	ctldPort    int
	slurmdPort  int
	nodeLines   string
	daemons     []*Daemon
}

var (
	//go:embed janitor.sh
	janitorScript string
	//go:embed preload/loopback.c
	loopbackSource string
)

// Start returns once the cluster takes jobs. The cluster ends with t, or with
// the process, however that ends.
func Start(t T, options Options) *Cluster {
	t.Helper()
	options.Name, options.Select = cmp.Or(options.Name, "test"), cmp.Or(options.Select, Sfabric)
	c := &Cluster{t: t, options: options, Version: Version(), Slurmd: map[string]*Daemon{}}
	c.makeHome()
	c.copyPlugins()
	c.configure()
	if options.Fabric != "" {
		c.Rebuild(options.Fabric)
	}
	if options.Prepare != nil {
		options.Prepare(c)
	}
	if options.Beside == nil {
		c.startMunge()
		if options.Accounting {
			c.startAccounting()
		}
	}
	c.startControllers()
	if !options.Emulated {
		c.startNodes()
	}
	return c
}

func (c *Cluster) makeHome() {
	dir, err := os.MkdirTemp("", "sfabric-")
	c.check(err)
	c.Dir, err = filepath.EvalSymlinks(dir)
	c.check(err)

	janitor := exec.Command("sh", "-c", janitorScript, "janitor", c.Dir)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := janitor.StdinPipe()
	c.check(err)
	c.check(janitor.Start())
	c.t.Cleanup(func() {
		c.inspect()
		_ = lifeline.Close()
		if err := janitor.Wait(); err != nil {
			c.t.Errorf("removing %s: %v", c.Dir, err)
		}
	})

	c.check(os.Chmod(c.Dir, 0o755))
	c.check(os.Mkdir(c.Path("state"), 0o755))
	cc := exec.Command("cc", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-xc", "-", "-o", c.Path("loopback.so"))
	cc.Stdin = strings.NewReader(loopbackSource)
	c.Output(cc)
}

// inspect fails on a crash or a sanitizer's report, and shows the logs of a failure.
func (c *Cluster) inspect() {
	reports, _ := filepath.Glob(c.Path("sanitizer.*"))
	for _, report := range reports {
		c.t.Errorf("%s", c.ReadFile(filepath.Base(report)))
	}
	if d := c.crashed(); d != nil {
		c.t.Errorf("%s died:\n%s", d.name, d.tail())
	} else if c.t.Failed() && c.Slurmctld != nil {
		c.t.Logf("the end of slurmctld's log:\n%s", c.Slurmctld.tail())
	}
}

// Path is that of a file in the cluster's folder.
func (c *Cluster) Path(name ...string) string { return filepath.Join(c.Dir, filepath.Join(name...)) }

// WriteFile replaces a file in the cluster's folder at one stroke. A script is
// made executable.
func (c *Cluster) WriteFile(name, text string) {
	c.t.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	c.check(os.MkdirAll(filepath.Dir(c.Path(name)), 0o755))
	c.check(renameio.WriteFile(c.Path(name), []byte(strings.ReplaceAll(text, "{dir}", c.Dir)), mode, renameio.IgnoreUmask()))
}

// ReadFile returns a file in the cluster's folder, or "" if there is none yet.
func (c *Cluster) ReadFile(name string) string {
	c.t.Helper()
	text, err := os.ReadFile(c.Path(name))
	if !os.IsNotExist(err) {
		c.check(err)
	}
	return string(text)
}

// Rebuild stores a fabric, as cron would, and returns what topo-rebuild printed.
func (c *Cluster) Rebuild(fabric string, flags ...string) string {
	c.t.Helper()
	cmd := c.Command("topo-rebuild", append([]string{"--from", "-"}, flags...)...)
	cmd.Stdin = strings.NewReader(fabric)
	return c.Output(cmd)
}

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%v", err)
	}
}
