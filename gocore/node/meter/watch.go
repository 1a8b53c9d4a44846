package meter

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"sfabric/gocore/node/collector"
	"sfabric/gocore/scheduler/learned"
	"sfabric/gocore/site/config"
	"sfabric/gocore/site/slurm"
	"sfabric/gocore/site/stored"
	"sfabric/topology/hostlist"
)

const (
	// restFactor times the length of a round passes before the next, which spares a
	// large site's slurmctld. The rest is from two reports to longestRest.
	restFactor  = 20
	longestRest = 2 * time.Minute
	roundLimit  = time.Minute
	// maxUnstored bounds the jobs that wait for a store that cannot be written.
	maxUnstored = 10_000
)

// Watcher learns from the agents' port counters, in sfabric serve.
type Watcher struct {
	Nodes *collector.Collector
	// Config must have been good once.
	Config *config.Reloader
	Fabric func() (*stored.Site, error)

	tallies  tallies
	unstored []*tally
}

// Run learns until ctx ends. It logs each fault once.
func (w *Watcher) Run(ctx context.Context) {
	lastFault := ""
	for {
		began := time.Now()
		settings, _ := w.Config.Current() // the collector reports a bad file
		var err error
		if settings.Learn {
			err = w.round(ctx)
		}
		if fault := fmt.Sprint(err); fault != lastFault && ctx.Err() == nil {
			if lastFault = fault; err != nil {
				slog.Warn("cannot learn from the port counters for now", "why", fault)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(max(2*time.Duration(settings.Nodes.Interval), restFactor*time.Since(began)), longestRest)):
		}
	}
}

func (w *Watcher) round(ctx context.Context) error {
	reading := w.Nodes.Counters()
	if len(reading) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, roundLimit)
	defer cancel()
	jobs, err := listJobs(ctx)
	if err != nil {
		return err
	}
	for _, job := range w.tallies.advance(reading, jobs, time.Now()) {
		if job.measured() != nil && len(w.unstored) < maxUnstored {
			w.unstored = append(w.unstored, job)
		}
	}
	if len(w.unstored) == 0 {
		return nil
	}
	return w.store(ctx)
}

func (w *Watcher) store(ctx context.Context) error {
	site, err := w.Fabric()
	if err != nil {
		return err
	}
	m, runs := New(site), Runs{}
	for _, job := range w.unstored {
		m.add(runs, job.measured(), job.nodes)
	}
	if len(runs) > 0 {
		_, _, err = learned.Update(ctx, site.Slurm, runs, m.TopGbps)
	}
	if err == nil {
		w.unstored = nil
	}
	return err
}

// listJobs returns the jobs that have or had several nodes.
func listJobs(ctx context.Context) (jobs []listed, err error) {
	rows, err := slurm.Client{}.Queue(ctx, []string{"JobArrayID", "UserName", "Name", "Account", "Partition", "QOS", "State", "StartTime", "EndTime", "NumNodes", "NodeList"},
		"--states=RUNNING,SUSPENDED,COMPLETING,COMPLETED,CANCELLED,TIMEOUT,PREEMPTED,DEADLINE,FAILED,NODE_FAIL,OUT_OF_MEMORY")
	for _, row := range rows {
		text := func(field int) string { return strings.Clone(strings.TrimPrefix(row[field], "(null)")) }
		unix := func(field int) time.Time {
			seconds, _ := strconv.ParseInt(row[field], 10, 64)
			return time.Unix(seconds, 0)
		}
		job := listed{state: text(6), start: unix(7), measurement: measurement{
			id: text(0), user: text(1), ended: unix(8),
			Submission: config.Submission{Name: text(2), Account: text(3), Partition: text(4), QoS: text(5)},
		}}
		if job.state == "RUNNING" {
			job.nodes, _ = hostlist.Expand(text(10)) // Slurm wrote it
		}
		if row[9] != "1" || job.state == "COMPLETING" { // which counts only the nodes that it still holds
			jobs = append(jobs, job)
		}
	}
	return jobs, err
}
