package dispatch

import (
	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/site/config"
	"sfabric/gocore/site/slurm"
	"sfabric/topology"
	"sfabric/topology/hostlist"
)

// Bandwidth is the modelled rate of each node of a level 1 job that started now.
type Bandwidth struct {
	Nodes int     `json:"nodes"`
	Gbps  float64 `json:"gbps"`
}

// bandwidthNow places jobs of growing size on the idle nodes, beside the running jobs.
func bandwidthNow(tree *topology.Tree, site *config.Config, nodes []slurm.Node, jobs []slurm.Job) []Bandwidth {
	index := make(map[string]int, len(tree.Hosts))
	for h, host := range tree.Hosts {
		index[host.Name] = h
	}
	placer := place.New(tree, site.Placement)
	for _, job := range jobs {
		names, _ := hostlist.Expand(job.NodeList) // Slurm wrote it
		var hosts []int
		for _, name := range names {
			if h, ok := index[name]; ok {
				hosts = append(hosts, h)
			}
		}
		if len(hosts) > 1 {
			terms := site.Terms(config.Submission{Name: job.Name, Account: job.Account, Partition: job.Partition, QoS: job.QoS, Network: job.Network})
			placer.Begin(uint32(job.ID), place.Job{Level: terms.Level, Traffic: terms.Traffic}, hosts)
		}
	}
	free := bitset.New(uint(len(tree.Hosts)))
	for _, node := range nodes {
		if h, ok := index[node.Name]; ok && node.Usable() && node.AllocCPUs == 0 {
			free.Set(uint(h))
		}
	}
	rates := []Bandwidth{}
	for size, idle := 2, int(free.Count()); size/2 < idle; size *= 2 {
		request := place.Request{Job: place.Job{Level: place.BestLevel}, Nodes: min(size, idle), Free: free}
		if decision, ok := placer.Place(request); ok {
			rates = append(rates, Bandwidth{request.Nodes, decision.Chosen.Gbps})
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
