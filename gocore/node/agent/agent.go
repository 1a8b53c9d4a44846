package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sfabric/gocore/node/telemetry"
	"sfabric/gocore/site/serve"
	"sfabric/gocore/site/slurmconf"
)

// firstWindow is the time that the first report measures.
const firstWindow = 500 * time.Millisecond

// Agent reports one node.
type Agent struct {
	Machine
	Name string

	last     sample
	hardware atomic.Pointer[telemetry.Hardware]
}

// NodeName finds this machine among slurm.conf's nodes, or else is its short host name.
func NodeName(conf *slurmconf.Conf) string {
	full, _ := os.Hostname()
	short, _, _ := strings.Cut(full, ".")
	for _, name := range conf.Nodes {
		if host := cmp.Or(conf.Hostnames[name], name); host == short || host == full {
			return name
		}
	}
	return short
}

// First reads the hardware and measures the node for a moment.
func (a *Agent) First() *telemetry.Report {
	a.hardware.Store(new(a.Hardware()))
	a.last = a.sample()
	time.Sleep(firstWindow)
	return a.next()
}

func (a *Agent) next() *telemetry.Report {
	before := a.last
	a.last = a.sample()
	return &telemetry.Report{
		Version: telemetry.Version, Node: a.Name, Taken: a.last.at, WindowSeconds: a.last.at.Sub(before.at).Seconds(),
		Load: a.load(before, a.last), Hardware: *a.hardware.Load(), Ports: a.last.ports, UptimeSeconds: a.uptimeSeconds(),
	}
}

// Run reports until ctx ends, to every collector, so that a backup controller has
// the same view. The interval holds until a collector names the site's.
func (a *Agent) Run(ctx context.Context, site serve.Site, interval time.Duration) {
	report := a.First()
	go a.followHardware(ctx)
	failures := make([]string, len(site.Addresses))
	// A shorter first wait spreads out agents that were started together.
	for part := 0.1 + 0.9*rand.Float64(); ; part = 1 {
		interval = send(ctx, site, report, interval, failures)
		if !sleep(ctx, time.Until(report.Taken.Add(time.Duration(part*float64(interval))))) {
			return
		}
		report = a.next()
	}
}

// followHardware looks again at growing intervals, since drivers load late in a
// boot. It runs apart from the heartbeat, which a sick GPU must not stop.
func (a *Agent) followHardware(ctx context.Context) {
	for wait := time.Minute; sleep(ctx, wait); wait = min(4*wait, time.Hour) {
		a.hardware.Store(new(a.Hardware()))
	}
}

// send returns the interval to use from now on. It logs a collector's failure
// when that differs from the last one.
func send(ctx context.Context, site serve.Site, report *telemetry.Report, interval time.Duration, failures []string) time.Duration {
	call, cancel := context.WithTimeout(ctx, max(interval, time.Second))
	defer cancel()
	report.IntervalSeconds = interval.Seconds()
	receipts := make([]telemetry.Receipt, len(site.Addresses))
	var calls sync.WaitGroup
	for i, address := range site.Addresses {
		calls.Go(func() {
			failure := ""
			if err := site.Call(call, address, telemetry.Path, report, &receipts[i]); err != nil && !errors.Is(err, serve.ErrNoReply) {
				failure = err.Error()
			}
			switch {
			case failure == failures[i] || ctx.Err() != nil:
			case failure == "":
				slog.Info("reports are accepted again", "collector", address)
			default:
				slog.Warn("a report was not accepted; the agent keeps trying", "why", failure)
			}
			failures[i] = failure
		})
	}
	calls.Wait()
	if i := slices.IndexFunc(receipts, func(r telemetry.Receipt) bool { return r.IntervalSeconds > 0 }); i >= 0 {
		return time.Duration(math.Round(receipts[i].IntervalSeconds * float64(time.Second)))
	}
	return interval
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
