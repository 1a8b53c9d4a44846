// Package metrics shows the plugin, the fabric and the agents to Prometheus.
// Anyone who reaches the port may read it, so no label names a user, job or node.
package metrics

import (
	"net/http"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"sfabric/gocore/node/collector"
	"sfabric/gocore/scheduler/status"
	"sfabric/gocore/site/stored"
	"sfabric/topology/store"
)

const maxScrapes = 4 // at once

// Source is read at each scrape. The series of a part that cannot be read are
// left out, and a gauge says so.
type Source struct {
	StateDir string
	Stored   func() (*stored.Site, error)
	Nodes    *collector.Collector
	// Refused counts the calls that the server has answered with an error.
	Refused func() uint64

	waiting *waitingJobs
}

// Handler answers scrapes.
func (s Source) Handler() http.Handler {
	s.waiting = &waitingJobs{}
	registry := prometheus.NewRegistry()
	registry.MustRegister(s, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// Describe is silent, since the series come and go with their sources.
func (Source) Describe(chan<- *prometheus.Desc) {}

// Collect reads every source once.
func (s Source) Collect(metrics chan<- prometheus.Metric) {
	out := series(metrics)
	plugin, errStatus := status.Read(filepath.Join(s.StateDir, status.FileName))
	out.flag("plugin_status_readable", "Whether the plugin's status file can be read.", errStatus == nil)
	if errStatus == nil {
		out.plugin(plugin)
		out.decisions(plugin)
		out.levels(plugin)
	}
	site, errStored := s.Stored()
	out.flag("fabric_readable", "Whether the stored fabric can be read.", errStored == nil)
	if errStored == nil {
		out.health(site.Health)
		out.gauge("missing_devices", "Switches and adapters that the last discovery lacked.", float64(site.Fabric.Counts().Missing))
		out.gauge("fabric_stale_after_seconds", "stale_after of fabric.toml; 0 for never.", time.Duration(site.Config.Fabric.StaleAfter).Seconds())
	}
	if errStored == nil && errStatus == nil {
		out.uplinks(site.Tree, plugin.Uplinks)
	}
	if confirmed, err := store.Confirmed(filepath.Join(s.StateDir, store.FileName)); err == nil {
		out.gauge("fabric_age_seconds", "Time since a discovery last succeeded.", time.Since(confirmed).Seconds())
	}
	if listing, err := s.Nodes.List(collector.Query{}, time.Now()); err == nil {
		out.agents(listing.Nodes)
	}
	if jobs, known := s.waiting.count(); known {
		out.gauge("waiting_jobs", "Pending jobs that the plugin holds back.", float64(jobs))
	}
	out.counter("refused_calls_total", "Calls that sfabric serve answered with an error.", s.Refused())
}
