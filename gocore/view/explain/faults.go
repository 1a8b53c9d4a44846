package explain

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/site/stored"
	"sfabric/gocore/view/crossing"
	"sfabric/topology/health"
	"sfabric/topology/store"
)

// Fault is a problem that sfabric check finds now, on a job's nodes or links.
type Fault struct {
	Kind    health.Kind `json:"kind"`
	Subject string      `json:"subject"`
	Detail  string      `json:"detail"`
	// Found is "" if nothing stored tells.
	Found Found `json:"found,omitempty"`
}

// Found says when a fault was first seen.
type Found string

// A fault may be older than its finding.
const (
	BeforeStart Found = "before the start"
	SinceStart  Found = "since the start"
)

func (s Source) faults(site *stored.Site, fabric *crossing.Map, r *history.Record, hosts []int) []Fault {
	faults := []Fault{}
	links, broken := slices.Clone(fabric.Links(hosts)), slices.Clone(fabric.Hosts(r.BrokenNodes))
	earlier := sync.OnceValue(func() *health.Verdict { return s.verdictAt(site, r.Started) })
	for _, p := range site.Health.Affecting(fabric.NamesOf(hosts)) {
		if fabric.Routed && p.Cable != health.None && site.Fabric.Trunk(site.Fabric.Cables[p.Cable]) && !slices.Contains(links, p.Cable) {
			continue // the job's routes pass it by
		}
		fault := Fault{Kind: p.Kind, Subject: p.Subject, Detail: p.Detail}
		same := func(then health.Problem) bool { return then.Kind == p.Kind && then.Subject == p.Subject }
		switch {
		case strings.Contains(r.Broken, p.Subject+": "), earlier() != nil && slices.ContainsFunc(earlier().Problems, same):
			fault.Found = BeforeStart
		case p.Avoided() && r.Name != "": // a record with no name is of a plugin that recorded no faults
			if len(common(broken, p.Hosts)) < len(common(hosts, p.Hosts)) {
				fault.Found = SinceStart
			}
		case earlier() != nil && p.Kind != health.Flapping && p.Kind != health.RisingErrors: // which no discovery shows
			fault.Found = SinceStart
		}
		faults = append(faults, fault)
	}
	return faults
}

// verdictAt judges the discovery that was in force at a time. It is nil if the store does not reach back to it.
func (s Source) verdictAt(site *stored.Site, at time.Time) *health.Verdict {
	path := filepath.Join(s.StateDir, store.FileName)
	discoveries, _ := store.History(path) // the site has just been read from that file
	back := slices.IndexFunc(discoveries, func(d store.Discovery) bool { return !d.Time.After(at) })
	if back < 0 {
		return nil
	}
	then, err := site.Earlier(path, back)
	if err != nil {
		return nil
	}
	return then.Health
}
