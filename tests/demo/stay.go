package main

import (
	"encoding/json"
	"fmt"

	"sfabric/tests/agents"
	"sfabric/tests/cluster"
)

// stay adds collectors, agents and the web page, and holds the clusters until the
// program is interrupted.
func stay(t cluster.T, ours, stock *cluster.Cluster) {
	fmt.Println("\nStarting sfabric serve, an agent for each node, and the web page...")
	rig := agents.Start(t, ours, "10s")
	rig.Set(fmt.Sprintf("dispatch.clusters.stock = %q", agents.Start(t, stock, "10s").Address))
	rig.StartAgents(func(string) []string { return nil })
	fmt.Printf(`
The cluster stays up until you press Ctrl-C here. Open its page:

  %s

Or, in another terminal:

  %s
  sfabric topo show
  sfabric explain 1
  sbatch --qos=sl1 -N6 --exclusive -o /dev/null --wrap 'sleep 600'
  squeue

Add settings to %s.
`, startPage(ours), ours.Export(), ours.Path("fabric.toml"))
	select {}
}

// startPage keeps the address out of the daemon's log, which other users can read.
func startPage(c *cluster.Cluster) string {
	c.Spawn("web", []string{"XDG_STATE_HOME=" + c.Path("home")}, "sh", "-c", "umask 077; exec sfabric web --json >web.json")
	var printed struct{ URL string }
	c.Wait("the page's address", func() bool { return json.Unmarshal([]byte(c.ReadFile("web.json")), &printed) == nil })
	return printed.URL
}
