package agent

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	"github.com/prometheus/procfs/blockdevice"
	"golang.org/x/sys/unix"

	"sfabric/gocore/node/telemetry"
)

// counter only grows. Over a time, the growth of used as a share of the growth
// of capacity is the use of one device.
type counter struct{ used, capacity float64 }

// counters holds a resource's devices, by name.
type counters map[string]counter

// sample is the machine's counters at one moment.
type sample struct {
	at           time.Time
	cpu, io, net counters
	ports        []telemetry.Port
}

var epoch = time.Now()

func (m Machine) sample() sample {
	s := sample{at: time.Now(), ports: m.ports()}
	seconds := s.at.Sub(epoch).Seconds()
	s.cpu, s.io, s.net = m.cpu(seconds), m.io(seconds), m.net(seconds, s.ports)
	return s
}

func (m Machine) load(before, after sample) telemetry.Load {
	return telemetry.Load{
		CPU: busiest(before.cpu, after.cpu), IO: busiest(before.io, after.io), Net: busiest(before.net, after.net),
		Memory: m.memory(), Disk: m.disk(),
	}
}

// busiest is the use of the most used device. One that has come, gone or been
// reset between the samples is left out.
func busiest(before, after counters) (most *float64) {
	for name, now := range after {
		if then, ok := before[name]; ok && now.used >= then.used && now.capacity > then.capacity {
			if use := share(now.used-then.used, now.capacity-then.capacity); most == nil || *use > *most {
				most = use
			}
		}
	}
	return most
}

func share(used, total float64) *float64 {
	if total <= 0 {
		return nil
	}
	return new(math.Round(1e4*min(max(used/total, 0), 1)) / 1e4)
}

var cgroupUsage = regexp.MustCompile(`(?m)^usage_usec (\d+)$`)

func (m Machine) cpu(seconds float64) counters {
	if m.Cgroup != "" {
		text, _ := os.ReadFile(filepath.Join(m.Cgroup, "cpu.stat"))
		match := cgroupUsage.FindSubmatch(text)
		if match == nil {
			return nil
		}
		microseconds, _ := strconv.ParseFloat(string(match[1]), 64)
		return counters{"": {microseconds / 1e6, seconds * m.CgroupCPUs}}
	}
	stat, err := fromProc(m, procfs.FS.Stat)
	if err != nil {
		return nil
	}
	c := stat.CPUTotal // User and Nice include guests' time
	busy := c.User + c.Nice + c.System + c.IRQ + c.SoftIRQ + c.Steal
	return counters{"": {busy, busy + c.Idle + c.Iowait}}
}

var notADisk = regexp.MustCompile(`^(loop|ram|zram|sr|fd)\d`)

// io has the time that each disk was busy, and the time that tasks stalled on
// I/O, which is all that a diskless node has.
func (m Machine) io(seconds float64) counters {
	devices := counters{}
	if block, err := blockdevice.NewFS(m.path("proc"), m.path("sys")); err == nil {
		disks, _ := block.ProcDiskstats()
		for _, disk := range disks {
			if !notADisk.MatchString(disk.DeviceName) {
				devices[disk.DeviceName] = counter{float64(disk.IOsTotalTicks) / 1e3, seconds}
			}
		}
	}
	pressure, err := fromProc(m, func(proc procfs.FS) (procfs.PSIStats, error) { return proc.PSIStatsForResource("io") })
	if err == nil && pressure.Some != nil {
		devices[""] = counter{float64(pressure.Some.Total) / 1e6, seconds}
	}
	return devices
}

// net has each direction of each physical link whose speed is known. The speed
// is in the key, so that a link which changes speed counts as new.
func (m Machine) net(seconds float64, ports []telemetry.Port) counters {
	links := counters{}
	add := func(name string, sent, received uint64, gbps float64) {
		capacity := seconds * gbps * 1e9 / 8
		links[fmt.Sprint(name, " out ", gbps)] = counter{float64(sent), capacity}
		links[fmt.Sprint(name, " in ", gbps)] = counter{float64(received), capacity}
	}
	interfaces, _ := fromProc(m, procfs.FS.NetDev)
	for name, traffic := range interfaces {
		if m.exists("sys/class/net", name, "device") {
			if mbps, ok := m.number("sys/class/net", name, "speed"); ok {
				add(name, traffic.TxBytes, traffic.RxBytes, float64(mbps)/1e3)
			}
		}
	}
	for _, p := range ports {
		if p.Gbps != nil && p.SentBytes != nil && p.ReceivedBytes != nil {
			add(fmt.Sprint(p.Device, "/", p.Number), *p.SentBytes, *p.ReceivedBytes, *p.Gbps)
		}
	}
	return links
}

// memory leaves out caches that the kernel can drop.
func (m Machine) memory() *float64 {
	info, err := fromProc(m, procfs.FS.Meminfo)
	if err != nil || info.MemTotal == nil || info.MemAvailable == nil {
		return nil
	}
	return share(float64(*info.MemTotal)-float64(*info.MemAvailable), float64(*info.MemTotal))
}

// disk is what df shows: blocks kept for root count as neither used nor free.
func (m Machine) disk() *float64 {
	var stat unix.Statfs_t
	if unix.Statfs(m.Disk, &stat) != nil {
		return nil
	}
	used := float64(stat.Blocks - stat.Bfree)
	return share(used, used+float64(stat.Bavail))
}

func fromProc[T any](m Machine, read func(procfs.FS) (T, error)) (result T, err error) {
	proc, err := procfs.NewFS(m.path("proc"))
	if err != nil {
		return result, err
	}
	return read(proc)
}
