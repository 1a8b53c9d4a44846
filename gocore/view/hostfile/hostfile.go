// Package hostfile orders a job's nodes by topology, for MPI and NCCL ranks.
package hostfile

import (
	"context"
	"slices"

	"sfabric/gocore/site/serve"
	"sfabric/gocore/site/stored"
	"sfabric/topology"
	"sfabric/topology/hostlist"
)

// Path is where sfabric serve answers a list of nodes with its Order.
const Path = "/v1/hostfile"

// Order is a job's nodes, those of one switch together.
type Order struct {
	Nodes []string `json:"nodes"`
	// Unknown nodes are not in the fabric, and come last in Nodes.
	Unknown []string `json:"unknown,omitempty"`
}

// Register answers users who cannot read the store.
func Register(server *serve.Server, current func() (*stored.Site, error)) {
	serve.Handle(server, Path, func(_ context.Context, _ uint32, list *string) (*Order, error) {
		nodes, err := hostlist.ExpandAtMost(*list, hostlist.MaxSlurmNodes)
		if err != nil {
			return nil, err
		}
		site, err := current()
		if err != nil {
			return nil, err
		}
		return new(Sort(site.Tree, nodes)), nil
	})
}

// Sort puts nodes in the tree's order.
func Sort(tree *topology.Tree, nodes []string) (order Order) {
	wanted := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		wanted[node] = true
	}
	for _, host := range tree.Hosts {
		if wanted[host.Name] {
			order.Nodes = append(order.Nodes, host.Name)
			delete(wanted, host.Name)
		}
	}
	for _, node := range nodes {
		if wanted[node] {
			order.Unknown = append(order.Unknown, node)
			delete(wanted, node)
		}
	}
	order.Nodes = slices.Concat(order.Nodes, order.Unknown)
	return order
}
