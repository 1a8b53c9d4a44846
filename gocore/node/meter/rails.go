package meter

import (
	"math"

	"sfabric/gocore/site/stored"
	"sfabric/topology"
)

// railsOf counts the ports that make up each host's rate.
func railsOf(site *stored.Site) map[string]float64 {
	owners, portGbps := site.Fabric.Owners(site.Naming), map[string]float64{}
	for _, cable := range site.Fabric.Cables {
		for _, end := range []topology.End{cable.A, cable.B} {
			host := owners[end.Device].Host
			portGbps[host] = max(portGbps[host], cable.Rate.Gbps)
		}
	}
	rails := map[string]float64{}
	for _, host := range site.Tree.Hosts {
		if portGbps[host.Name] > 0 {
			rails[host.Name] = math.Round(host.Gbps / portGbps[host.Name])
		}
	}
	return rails
}

// overAllRails is the rate of a node, given that of the one port that Slurm counts.
// The others are taken to send as much. A rate that no one port has is left alone.
func (m *Meter) overAllRails(portGbps float64, node string) float64 {
	if all := portGbps * max(m.rails[node], 1); all <= m.gbps[node]*beyondCable {
		return all
	}
	return portGbps
}
