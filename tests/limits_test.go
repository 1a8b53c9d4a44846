package tests

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sfabric/tests/cluster"
)

// capMemory lets a daemon's address space grow by 1 GiB, so that a fault ends the
// daemon and not the machine. The sanitizers cannot run under such a cap.
func capMemory(t *testing.T, d *cluster.Daemon) {
	t.Helper()
	if os.Getenv("SFABRIC_SANITIZED") == "" {
		most := uint64(d.Stat().VirtualMemory()) + 1<<30
		must(t, unix.Prlimit(d.Pid(), unix.RLIMIT_AS, &unix.Rlimit{Cur: most, Max: most}, nil))
	}
}

func TestSlurmctldOutlivesAFabricTomlPastTheLimits(t *testing.T) {
	t.Parallel()
	// Each arena of glibc's reserves 64 MiB of the capped address space.
	c := startTwelve(t, cluster.Options{Emulated: true, Env: []string{"MALLOC_ARENA_MAX=2"}})
	capMemory(t, c.Slurmctld)
	rule := "[[rule]]\nname = 'traffic*'\ntraffic = 'halo'\n"
	for want, text := range map[string]string{
		"line 1: keys, tables and arrays nest more": strings.Repeat("a.", 30000) + "a = 1\n",
		"line 2: keys, tables and arrays nest more": "\na=" + strings.Repeat("{a=", 4000) + "1" + strings.Repeat("}", 4000),
		"line 3: keys, tables and arrays nest more": "\n\na=" + strings.Repeat("[", 200000),
		`line 6001 (key "rule.a"): no such key`:     strings.Repeat(rule, 2000) + "a = 1\n",
	} {
		waitLogged(c, want, func() { c.WriteFile("fabric.toml", text) })
	}
	waitLogged(c, "larger than 256 KiB; the last good one stays in force", func() {
		must(t, os.Truncate(c.Path("fabric.toml"), 4<<30))
	})
	probe(t, c, "-p fast -N4", 4, hdrNodes, "level 1")
	if out, err := c.Try("sfabric", "check"); err == nil || !strings.Contains(out, "larger than 256 KiB") {
		t.Errorf("check gave %v: %s", err, out)
	}
	t.Logf("slurmctld holds %d MiB", c.Slurmctld.Stat().ResidentMemory()>>20)
}
