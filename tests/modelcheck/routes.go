package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"sfabric/tests/cluster"
	"sfabric/topology"
	"sfabric/topology/synthetic"
)

// subnet is a fabric, as synthetic.ParseIslands reads it, and OpenSM's engines for it.
type subnet struct{ Islands, Engine string }

// routed is a fabric with OpenSM's route between each two hosts.
type routed struct {
	*topology.Fabric
	tree *topology.Tree
	// paths[from][to] lists cables, each turned the way that the traffic goes.
	paths [][][]topology.Cable
}

// route starts ibsim, lets OpenSM route it, and reads back the fabric and the tables.
func (s subnet) route(t cluster.T, dir string) *routed {
	dir = must(os.MkdirTemp(dir, "ibsim"))(t) // OpenSM must not find another fabric's LIDs
	spec := synthetic.Spec{Islands: must(synthetic.ParseIslands(s.Islands))(t)}
	file := filepath.Join(dir, "fabric.txt")
	need(t, os.WriteFile(file, []byte(spec.Text()), 0o600))
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		cmd.Env = append(os.Environ(), "IBSIM_SOCKNAME="+filepath.Base(dir), "OSM_CACHE_DIR="+dir, "OSM_TMP_DIR="+dir)
		return cmd
	}
	ibsim := command("ibsim", "-s", "-n", file)
	need(t, ibsim.Start())
	defer func() { _, _ = ibsim.Process.Kill(), ibsim.Wait() }()
	for deadline := time.Now().Add(time.Minute); command("timeout", "5", "ibsim-run", "ibstat").Run() != nil; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("ibsim did not start; install ibsim-utils and infiniband-diags")
		}
	}
	output, err := command("ibsim-run", "opensm", "-o", "-R", s.Engine, "-f", "opensm.log").CombinedOutput()
	need(t, describe(err, output))
	for line := range bytes.Lines(must(os.ReadFile(filepath.Join(dir, "opensm.log")))(t)) {
		if bytes.Contains(line, []byte("tables configured")) {
			t.Logf("%s", bytes.TrimSpace(line))
		}
	}

	r := &routed{Fabric: must(topology.Read(bytes.NewReader(must(command("ibsim-run", "ibnetdiscover").Output())(t))))(t)}
	r.Tables = must(topology.ReadTables(bytes.NewReader(must(command("ibsim-run", "dump_fts").Output())(t)), r.Fabric))(t)
	r.tree = r.Tree(topology.Naming{})
	r.follow(t)
	return r
}

func (r *routed) follow(t cluster.T) {
	ports, owners, tracer := r.Ports(), r.Owners(topology.Naming{}), r.Tracer()
	var ends []topology.End
	for _, host := range r.tree.Hosts {
		ends = append(ends, ports[must(r.Find(host.Name, owners))(t)[0]][0].A)
	}
	for _, from := range ends {
		var row [][]topology.Cable
		for _, to := range ends {
			row = append(row, must(tracer.Path(from, to))(t))
		}
		r.paths = append(r.paths, row)
	}
}

func linkName(c topology.Cable) string { return fmt.Sprintf("d%dp%d", c.A.Device, c.A.Port) }
