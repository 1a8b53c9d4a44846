package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestInstallUnderAnotherPrefixAndUninstall(t *testing.T) {
	t.Parallel()
	prefix, conf := t.TempDir(), filepath.Join(t.TempDir(), "slurm.conf")
	runMake := func(target string) ([]byte, error) {
		cmd := exec.Command("make", "--directory=..", "--old-file=all", target, "PREFIX="+prefix)
		cmd.Env = append(os.Environ(), "SLURM_CONF="+conf)
		return cmd.CombinedOutput()
	}
	if out, err := runMake("install"); err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	// Cron gives a command only the variables of its file.
	cron, err := os.ReadFile(filepath.Join(prefix, "share/sfabric/sfabric.cron"))
	must(t, err)
	lookup := exec.Command("/bin/sh", "-c", "command -v topo-rebuild")
	lookup.Env = regexp.MustCompile(`(?m)^PATH=.*`).FindAllString(string(cron), -1)
	if out, _ := lookup.Output(); string(out) != prefix+"/bin/topo-rebuild\n" {
		t.Errorf("cron would run %q", out)
	}

	must(t, os.WriteFile(conf, []byte("SelectType=select/cons_tres_fabric\n"), 0o600))
	if out, err := runMake("uninstall"); err == nil || !strings.Contains(string(out), "still names the plugin") {
		t.Errorf("with the plugin in use: %v: %s", err, out)
	}
	must(t, os.WriteFile(conf, []byte("#SelectType=select/cons_tres_fabric\n"), 0o600))
	if out, err := runMake("uninstall"); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if left, err := exec.Command("find", prefix, "!", "-type", "d").Output(); err != nil || len(left) > 0 {
		t.Errorf("%v; these are left:\n%s", err, left)
	}
}
