package policy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/site/config"
	"sfabric/topology/hostlist"
)

// mostNameRunes is how much of a job's name is recorded.
const mostNameRunes = 100

// Record tells how a job came to start on some hosts, in ascending order, after a
// decision. Call it before Begin, so that the job is priced without itself.
func (s *State) Record(job *Job, hosts []int, d Decision, now time.Time) history.Record {
	terms := s.Terms(job)
	r := history.Record{
		Job: job.ID, ArrayJob: job.ArrayID, ArrayTask: job.ArrayTask, User: job.User,
		Account: job.Account, Partition: job.Partition, Name: fmt.Sprintf("%.*s", mostNameRunes, job.Name), Started: now, Running: true,
		Level: terms.Level, OwnLevel: terms.OwnLevel, Traffic: terms.Traffic, Ignored: terms.Ignored, AskedGbps: terms.AskedGbps(),
		NodeCount: len(hosts), Nodes: hostlist.Compress(s.fabric.Names(hosts)), Fallback: d.Cause, ByWeight: d.ByWeight,
	}
	proposed := d.Proposal != nil && s.fabric.NewSet(d.Proposal.Hosts...).IsSuperSet(s.fabric.NewSet(hosts...))
	switch {
	case terms.Mode == config.Shadow:
		if r.Fallback = history.ShadowMode; d.Proposal != nil {
			r.Shadow = &history.Alternative{Nodes: hostlist.Compress(s.fabric.Names(d.Proposal.Hosts)), Candidate: d.Proposal.Chosen}
		}
	case d.Proposal != nil && !proposed:
		r.Fallback = history.Refused
	}
	switch {
	case len(s.fabric.knownOf(hosts)) < len(hosts) || r.Fallback == history.Fault:
	case r.Fallback == "" && d.Proposal != nil && slices.Equal(d.Proposal.Hosts, hosts):
		r.Chosen, r.RunnersUp = &d.Proposal.Chosen, d.Proposal.RunnersUp
	default:
		idle := s.busy.Complement()
		r.Chosen = new(s.machine.Price(&place.Request{Job: terms.Job, Free: idle, HostPrice: s.forecastPrice()}, hosts))
	}
	if r.Chosen != nil && len(hosts) > 1 && !place.Meets(r.Chosen.Gbps, r.AskedGbps) {
		r.ShortfallGbps = r.AskedGbps - r.Chosen.Gbps
	}
	if i := slices.IndexFunc(hosts, func(h int) bool { return s.fabric.broken.Test(uint(h)) }); i >= 0 {
		host := s.machine.Tree.Hosts[hosts[i]]
		r.Broken = host.Name + ": " + host.Fault
		r.BrokenNodes = hostlist.Compress(s.fabric.Names(place.Members(s.fabric.NewSet(hosts...).Intersection(s.fabric.broken))))
	}
	if start := d.stockStart(); !start.IsZero() && start.Before(now) {
		r.WaitedSeconds = int(now.Sub(start).Seconds())
	}
	return r
}

// Census lists the jobs that hold hosts.
func (s *State) Census() history.Census { return slices.Collect(maps.Keys(s.running)) }

func (d *Decision) stockStart() time.Time {
	if d.pending == nil {
		return time.Time{}
	}
	return d.pending.stockStart
}
