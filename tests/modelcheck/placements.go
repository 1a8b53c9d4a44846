package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sfabric/gocore/scheduler/flow"
	"sfabric/gocore/view/replay"
	"sfabric/tests/cluster"
	"sfabric/topology"
	"sfabric/topology/export"
)

// In jobs started. Moments are far enough apart to share few jobs.
const (
	warmUp         = 20
	betweenMoments = 12
)

// placed is a running job. Its ranks are in the order of its hosts in the tree.
type placed struct {
	*replay.Job
	hosts []int
}

// recorder notes the running jobs of several nodes at regular moments.
type recorder struct {
	replay.Controller
	jobs    []replay.Job
	started int
	running map[uint32]placed
	moments [][]placed
}

func capture(t cluster.T, m *replay.Machine, jobs []replay.Job, selector replay.Selector) [][]placed {
	r := &recorder{Controller: m.Slurm(selector), jobs: jobs, running: map[uint32]placed{}}
	must(m.Run(context.Background(), jobs, r, replay.Options{}))(t)
	return r.moments
}

func (r *recorder) Schedule(now float64) ([]replay.Start, float64, error) {
	started, next, err := r.Controller.Schedule(now)
	for _, s := range started {
		if len(s.Hosts) > 1 {
			r.running[s.ID] = placed{&r.jobs[s.ID-1], s.Hosts}
		}
		if r.started++; r.started > warmUp && (r.started-warmUp)%betweenMoments == 0 && len(r.running) > 0 {
			var moment []placed
			for _, id := range slices.Sorted(maps.Keys(r.running)) {
				moment = append(moment, r.running[id])
			}
			r.moments = append(r.moments, moment)
		}
	}
	return started, next, err
}

func (r *recorder) End(id uint32, now float64) error {
	delete(r.running, id)
	return r.Controller.End(id, now)
}

// modelledPaces gives each job's slowdown under a model.
func modelledPaces(model *flow.Model, running []placed) (paces []float64) {
	network := flow.NewNetwork(model)
	for id, job := range running {
		network.Add(uint32(id), flow.Job{Hosts: job.hosts, Traffic: job.Traffic, Share: job.Share})
	}
	for id := range running {
		paces = append(paces, network.Slowdown(uint32(id)))
	}
	return paces
}

// slurmTree places jobs through a real slurmctld with topology/tree.
type slurmTree struct {
	*cluster.Cluster
	// Stock answers backfill.
	*replay.Stock
	hosts map[string]int
	ids   map[uint32]string
}

func newSlurmTree(t cluster.T, tree *topology.Tree) *slurmTree {
	s := &slurmTree{hosts: map[string]int{}, ids: map[uint32]string{}}
	for h, host := range tree.Hosts {
		s.hosts[host.Name] = h
	}
	var conf strings.Builder
	need(t, export.TopologyConf(&conf, tree))
	s.Cluster = cluster.Start(t, cluster.Options{
		Select: cluster.Stock, Emulated: true, Nodes: []string{topology.HostList(slices.Collect(maps.Keys(s.hosts)))},
		Conf: "TopologyPlugin=topology/tree", Files: map[string]string{"topology.conf": conf.String()},
	})
	return s
}

func (s *slurmTree) Allocate(o *replay.Offer) (hosts []int, _ error) {
	started := s.Launch("--exclusive", fmt.Sprint("--nodes=", o.Job.Nodes))
	s.ids[o.ID] = started["JobId"]
	for _, name := range started.Nodes() {
		hosts = append(hosts, s.hosts[name])
	}
	return hosts, nil
}

func (s *slurmTree) Release(id uint32, _ float64) error {
	s.Cancel(s.ids[id])
	return nil
}
