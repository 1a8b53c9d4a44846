package dispatch

import (
	"time"

	"sfabric/gocore/scheduler/learned"
	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/scheduler/policy"
	"sfabric/gocore/site/config"
	"sfabric/gocore/site/slurm"
	"sfabric/gocore/site/stored"
	"sfabric/topology/hostlist"
)

// Bandwidth is the modelled rate of each node of a level 1 job that started now.
type Bandwidth struct {
	Nodes int     `json:"nodes"`
	Gbps  float64 `json:"gbps"`
}

// bandwidthNow places jobs of growing size on the idle nodes, beside the running jobs.
func bandwidthNow(site *stored.Site, nodes []slurm.Node, jobs []slurm.Job) []Bandwidth {
	fabric, now := policy.NewFabric(site.Tree, nil, site.Config), time.Now()
	state := policy.NewState(fabric, site.Config)
	users := learned.Users{}
	state.Learned, _ = learned.Load(site.Slurm.StateDir(), users) // the plugin reports a bad store
	for _, job := range jobs {
		names, _ := hostlist.Expand(job.NodeList) // Slurm wrote it
		submission := config.Submission{Name: job.Name, Account: job.Account, Partition: job.Partition, QoS: job.QoS, Network: job.Network}
		uid, _ := users.UID(job.User)
		state.Update(&policy.Job{ID: uint32(job.ID), User: uid, Submission: submission}, fabric.FindAll(names), job.State == "SUSPENDED", now)
	}
	free := fabric.NewSet()
	for _, node := range nodes {
		if h, found := fabric.Find(node.Name); found && node.Usable() && node.AllocCPUs == 0 {
			free.Set(uint(h))
		}
	}

	firstLevel := *site.Config
	firstLevel.Mode, firstLevel.DefaultLevel, firstLevel.Learn = config.On, config.Level(place.BestLevel), false
	state.Configure(&firstLevel, now)
	rates := []Bandwidth{}
	for size, idle := 2, int(free.Count()); size/2 < idle; size *= 2 {
		q := policy.ForWholeHosts(policy.Job{}, policy.RunNow, min(size, idle), free, free)
		if d := policy.Decide(state, q, now); d.Proposal != nil {
			rates = append(rates, Bandwidth{q.Min, d.Proposal.Chosen.Gbps})
		}
	}
	return rates
}

// GbpsFor is the rate of the smallest published size that holds a job; 0 if none does.
func (c *Capacity) GbpsFor(nodes int) float64 {
	for _, b := range c.Bandwidth {
		if b.Nodes >= nodes {
			return b.Gbps
		}
	}
	return 0
}
