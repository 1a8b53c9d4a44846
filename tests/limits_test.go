package tests

import (
	"os"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"sfabric/gocore/site/config"
	"sfabric/gocore/site/serve"
	"sfabric/gocore/site/slurmconf"
	"sfabric/gocore/view/hostfile"
	"sfabric/tests/agents"
	"sfabric/tests/cluster"
	"sfabric/topology/hostlist"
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

func TestServeOutlivesHostListsPastTheLimits(t *testing.T) {
	t.Parallel()
	c := startTwelve(t, cluster.Options{Emulated: true})
	rig := agents.Start(t, c, "1s", "MALLOC_ARENA_MAX=2")
	capMemory(t, rig.Serve)
	conf, err := slurmconf.Read(c.Path("slurm.conf"))
	must(t, err)
	site, err := serve.SiteOf(conf, config.Default().Serve)
	must(t, err)
	long := strings.Repeat("n", 240)
	for list, want := range map[string]string{
		long + "[1-999999999]": "it has more than",
		"n[1-500000]":          "it has more than",
		long + long + "[1-2]":  "longer than 255 bytes",
	} {
		if out, err := c.Try("sfabric", "nodes", list); err == nil || !strings.Contains(out, want) {
			t.Errorf("nodes gave %v: %.300s", err, out)
		}
		if err := site.Call(t.Context(), rig.Address, hostfile.Path, list, new(hostfile.Order)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the hostfile call gave %.300v", err)
		}
	}
	// The largest list that passes, from as many callers as serve answers at once.
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			var order hostfile.Order
			if err := site.Call(t.Context(), rig.Address, hostfile.Path, long[:59]+"[1-65536]", &order); err != nil || len(order.Nodes) != hostlist.MaxSlurmNodes {
				t.Errorf("got %d nodes, %v", len(order.Nodes), err)
			}
		})
	}
	callers.Wait()
	if got := rig.Queue("n[1-2]"); len(got) != 2 {
		t.Errorf("serve now lists %v", got)
	}
}
