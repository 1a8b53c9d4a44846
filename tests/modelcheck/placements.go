package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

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
	replay.Scheduler
	started int
	running map[uint32]placed
	moments [][]placed
}

func capture(t cluster.T, tree *topology.Tree, jobs []replay.Job, scheduler replay.Scheduler) [][]placed {
	r := &recorder{Scheduler: scheduler, running: map[uint32]placed{}}
	must(replay.Run(context.Background(), flow.Summed(tree), jobs, r, nil))(t)
	return r.moments
}

func (r *recorder) Allocate(id uint32, job *replay.Job, free *bitset.BitSet, now float64) ([]int, error) {
	hosts, err := r.Scheduler.Allocate(id, job, free, now)
	if job.Nodes > 1 {
		r.running[id] = placed{job, slices.Sorted(slices.Values(hosts))}
	}
	if r.started++; r.started > warmUp && (r.started-warmUp)%betweenMoments == 0 && len(r.running) > 0 {
		var moment []placed
		for _, id := range slices.Sorted(maps.Keys(r.running)) {
			moment = append(moment, r.running[id])
		}
		r.moments = append(r.moments, moment)
	}
	return hosts, err
}

func (r *recorder) Release(id uint32, now float64) error {
	delete(r.running, id)
	return r.Scheduler.Release(id, now)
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

func (s *slurmTree) Allocate(id uint32, job *replay.Job, _ *bitset.BitSet, _ float64) (hosts []int, _ error) {
	started := s.Launch("--exclusive", fmt.Sprint("--nodes=", job.Nodes))
	s.ids[id] = started["JobId"]
	for _, name := range started.Nodes() {
		hosts = append(hosts, s.hosts[name])
	}
	return hosts, nil
}

func (s *slurmTree) Release(id uint32, _ float64) error {
	s.Cancel(s.ids[id])
	return nil
}
