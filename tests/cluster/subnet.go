package cluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Route starts ibsim on a discovery and lets OpenSM route it, with the first of some engines
// that can, such as "ftree,updn". It returns what ibnetdiscover and dump_fts then print.
func Route(t T, discovery, engines string) (routed, tables string) {
	t.Helper()
	need := func(what string, err error) {
		if err != nil {
			t.Fatalf("%s: %v; it needs ibsim-utils, libumad2sim0, opensm and infiniband-diags", what, err)
		}
	}
	dir, err := os.MkdirTemp("", "sfabric-subnet-")
	need("ibsim's folder", err)
	defer func() { _ = os.RemoveAll(dir) }()
	need("ibsim's file", os.WriteFile(filepath.Join(dir, "fabric.txt"), []byte(discovery), 0o600))
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		cmd.Env = append(os.Environ(), "IBSIM_SOCKNAME="+filepath.Base(dir), "OSM_CACHE_DIR="+dir, "OSM_TMP_DIR="+dir)
		return cmd
	}
	output := func(args ...string) string {
		text, err := command(args...).Output()
		need(strings.Join(args, " "), err)
		return string(text)
	}

	ibsim := command("ibsim", "-s", "-n", "-N", "30000", "-S", "3000", "-P", "150000", "fabric.txt")
	need("ibsim", ibsim.Start())
	defer func() { _, _ = ibsim.Process.Kill(), ibsim.Wait() }()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if err := command("timeout", "5", "ibsim-run", "ibstat").Run(); err == nil || time.Now().After(deadline) {
			need("ibsim does not answer", err)
			break
		}
	}
	output("ibsim-run", "opensm", "-o", "-R", engines, "-f", "opensm.log")
	for line := range strings.Lines(output("cat", "opensm.log")) {
		if strings.Contains(line, "tables configured") {
			t.Logf("%s", strings.TrimSpace(line))
		}
	}
	return output("ibsim-run", "ibnetdiscover"), output("ibsim-run", "dump_fts")
}
