package explain

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/site/config"
	"sfabric/gocore/site/slurm"
	"sfabric/gocore/site/stored"
	"sfabric/gocore/view/crossing"
	"sfabric/topology"
)

const nowPath = "/v1/explain/now"

// Now is how things stand with a job's nodes and links. Its links are inferred from today's fabric.
type Now struct {
	// Gbps is the modelled rate beside the jobs that run now. It is 0 unless the job
	// runs, on nodes that the fabric knows.
	Gbps       float64 `json:"gbps,omitempty"`
	Bottleneck string  `json:"bottleneck,omitempty"`
	// Nodes is set if the job has been resized.
	Nodes string `json:"nodes,omitempty"`
	// Unknown lists its nodes that the fabric does not know.
	Unknown string  `json:"unknown,omitempty"`
	Faults  []Fault `json:"faults"`
	Neighbours
}

// NowQuery asks about a job that the history has.
type NowQuery struct {
	history.JobID
	// SlurmSilent saves a second wait for a slurmctld that has just failed to answer.
	SlurmSilent bool `json:"slurm_silent,omitempty"`
}

// Now returns the present state of a job.
func (s Source) Now(ctx context.Context, query NowQuery) (now *Now, err error) {
	if s.Direct() {
		return s.now(ctx, query, Viewer{All: true})
	}
	err = s.Site.Ask(ctx, nowPath, query, &now)
	return now, err
}

func (s Source) now(ctx context.Context, query NowQuery, viewer Viewer) (*Now, error) {
	r, err := history.Find(s.Path(), query.JobID)
	if r == nil || !viewer.Sees(r.User, r.Account) {
		return nil, cmp.Or(err, errors.New("the history has no such job that you may see"))
	}
	site, err := s.Stored()
	if err != nil {
		return nil, err
	}
	now, fabric := &Now{}, crossing.New(site, false)
	var active activeJobs
	if r.Running && !query.SlurmSilent {
		active = askActive(ctx)
	}
	hosts := slices.Clone(fabric.Hosts(r.Nodes))
	nodes, runs := active.nodesOf(r.Job, r.Nodes, r.Running)
	if present := fabric.Hosts(nodes); runs && !slices.Equal(present, hosts) {
		now.Nodes, hosts = nodes, slices.Clone(present)
	}
	now.Unknown = topology.HostList(fabric.NamesOf(hosts[len(fabric.Known(hosts)):]))
	now.Faults = s.faults(site, fabric, r, hosts)
	if now.Neighbours, err = s.neighbours(fabric, r, hosts, active, viewer); err != nil || !runs || now.Unknown != "" {
		return now, err
	}
	priced, err := s.price(site, fabric, r, hosts, active)
	now.Gbps, now.Bottleneck = priced.Gbps, priced.Bottleneck
	return now, err
}

// activeJobs has the nodes of the jobs that run and are not suspended. It is nil if
// slurmctld has not said.
type activeJobs map[uint32]string

func askActive(ctx context.Context) activeJobs {
	ctx, cancel := context.WithTimeout(ctx, SlurmTimeout)
	defer cancel()
	rows, err := slurm.Client{}.Queue(ctx, []string{"JobID", "NodeList"}, "--states=RUNNING,CONFIGURING")
	if err != nil {
		return nil
	}
	active := activeJobs{}
	for _, row := range rows {
		if job, err := strconv.ParseUint(row[0], 10, 32); err == nil {
			active[uint32(job)] = row[1]
		}
	}
	return active
}

// nodesOf corrects what was recorded of a job, since the history follows no resize or suspension.
func (active activeJobs) nodesOf(job uint32, recorded string, running bool) (nodes string, runs bool) {
	if active == nil || !running {
		return recorded, running
	}
	nodes, runs = active[job]
	return nodes, runs
}

// price gives the rate that the plugin would report if the job started now.
func (s Source) price(site *stored.Site, fabric *crossing.Map, r *history.Record, hosts []int, active activeJobs) (place.Candidate, error) {
	settings := site.Config.Placement
	machine := place.NewMachine(site.Tree, settings, site.Config.Fabric.Routing == config.AdaptiveRouting)
	assumed := func(r *history.Record) place.Job {
		job := settings.JobAt(r.Level)
		job.Traffic, job.Share = r.Traffic, cmp.Or(r.Share, job.Share)
		return job
	}
	err := history.RunningOnSeveral(s.Path(), func(other *history.Record) {
		if nodes, runs := active.nodesOf(other.Job, other.Nodes, true); runs && other.Job != r.Job {
			machine.Begin(other.Job, assumed(other), slices.Clone(fabric.Known(fabric.Hosts(nodes))))
		}
	})
	return machine.Price(&place.Request{Job: assumed(r), Free: machine.NewSet()}, hosts), err
}

// lifetime is the time over which a job's neighbours count: this moment while it runs,
// and afterwards its whole run.
func lifetime(r *history.Record) history.Span {
	switch {
	case r.Running:
		return history.Span{Since: time.Now()}
	case r.Ended.After(r.Started):
		return history.Span{Since: r.Started, Until: r.Ended}
	}
	return history.Span{Since: r.Started, Until: r.Started.Add(time.Second)}
}
