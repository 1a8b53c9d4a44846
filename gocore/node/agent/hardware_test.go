package agent

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// Two cores of two threads are in two NUMA nodes, and share one L3.
func TestEachCacheCountsOnce(t *testing.T) {
	for _, identity := range []string{"id", "shared_cpu_map"} {
		m, files := Machine{Root: t.TempDir()}, map[string]string{}
		for cpu := range 4 {
			core := fmt.Sprint(cpu / 2)
			for index, cache := range [][4]string{
				{"1", "Instruction", "32K", core}, {"1", "Data", "48K", core}, {"2", "Unified", "2048K", core}, {"3", "Unified", "102400K", "0"},
			} {
				for i, name := range []string{"level", "type", "size", identity} {
					files[fmt.Sprintf("sys/devices/system/node/node%s/cpu%d/cache/index%d/%s", core, cpu, index, name)] = cache[i] + "\n"
				}
			}
		}
		write(t, m, files)
		if h := m.Hardware(); h.CPU.L1Bytes != 96<<10 || h.CPU.L2Bytes != 4<<20 || h.CPU.L3Bytes != 100<<20 || h.NUMANodes != 2 {
			t.Errorf("by %s: %+v in %d NUMA nodes", identity, h.CPU, h.NUMANodes)
		}
	}
}

func TestThisMachinesCachesAreThoseOfLscpu(t *testing.T) {
	out, err := exec.Command("lscpu", "--caches=NAME,ALL-SIZE", "--bytes").Output()
	if err != nil || !(Machine{}).exists("sys/devices/system/node") {
		t.Skipf("lscpu lists no caches, or the kernel no NUMA nodes: %v", err)
	}
	want := map[string]uint64{}
	for line := range strings.Lines(string(out)) {
		name, size, _ := strings.Cut(strings.TrimSpace(line), " ")
		want[name], _ = strconv.ParseUint(strings.TrimSpace(size), 10, 64)
	}
	if got := (Machine{}).Hardware().CPU; got.L1Bytes != want["L1d"] || got.L2Bytes != want["L2"] || got.L3Bytes != want["L3"] {
		t.Errorf("got %+v, and lscpu says\n%s", got, out)
	}
}
