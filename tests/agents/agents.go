// Package agents adds sfabric serve and an agent for each node to a private
// cluster, and lets the nodes of one machine carry different loads.
package agents

import (
	"encoding/json"
	"fmt"
	"slices"

	"sfabric/gocore/node/collector"
	"sfabric/tests/cluster"
)

// Rig is a cluster's collector and agents.
type Rig struct {
	*cluster.Cluster
	Serve  *cluster.Daemon
	Agents map[string]*cluster.Daemon
	// Address is the collector's host:port.
	Address string

	t    cluster.T
	base string // the part of fabric.toml that never changes
}

// Start returns once the collector answers.
func Start(t cluster.T, c *cluster.Cluster, interval string, env ...string) *Rig {
	port := c.FreePort()
	r := &Rig{Cluster: c, Agents: map[string]*cluster.Daemon{}, Address: fmt.Sprint("127.0.0.1:", port), t: t}
	r.base = fmt.Sprintf("serve.port = %d\nnodes.interval = %q\n", port, interval)
	r.Set("")
	r.Serve = c.Spawn("serve", env, "sfabric", "serve")
	r.Serve.WaitLog("listening")
	return r
}

// Set replaces the rest of fabric.toml.
func (r *Rig) Set(toml string) { r.WriteFile("fabric.toml", r.base+toml+"\n") }

// StartAgents gives each node an agent with these further flags, and waits until all have reported.
func (r *Rig) StartAgents(flags func(node string) []string) {
	for _, node := range r.Nodes {
		r.Agents[node] = r.Spawn("agent-"+node, nil, append([]string{"sfabric", "agent", "--name", node}, flags(node)...)...)
	}
	r.Wait("every agent to report", func() bool {
		return !slices.ContainsFunc(r.Queue(), func(n collector.Node) bool { return !n.Alive })
	})
}

// Queue runs sfabric nodes.
func (r *Rig) Queue(flags ...string) []collector.Node {
	var listing collector.Listing
	if err := json.Unmarshal([]byte(r.Run("sfabric", append([]string{"nodes", "--json"}, flags...)...)), &listing); err != nil {
		r.t.Fatalf("%v", err)
	}
	return listing.Nodes
}
