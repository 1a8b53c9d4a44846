package collector

import (
	"math"
	"time"
)

// Counters is what a node's RDMA ports had moved at its last report.
type Counters struct {
	SentBytes, ReceivedBytes uint64
	// Ports is how many are added up.
	Ports int
	// Taken is by the node's clock, and Arrived by the collector's.
	Taken, Arrived time.Time
}

// stuckBytes is where a port with 32-bit counters, of four bytes a unit, stops counting.
const stuckBytes = 4 * math.MaxUint32

// Counters has the nodes that report any.
func (c *Collector) Counters() map[string]Counters {
	s, all := c.state(), map[string]Counters{}
	for n, last := range s.latest {
		if last.Report == nil {
			continue
		}
		sum := Counters{Taken: last.Taken, Arrived: last.at}
		for _, port := range last.Ports {
			if port.SentBytes != nil && port.ReceivedBytes != nil && *port.SentBytes != stuckBytes && *port.ReceivedBytes != stuckBytes {
				sum.SentBytes, sum.ReceivedBytes, sum.Ports = sum.SentBytes+*port.SentBytes, sum.ReceivedBytes+*port.ReceivedBytes, sum.Ports+1
			}
		}
		if sum.Ports > 0 {
			all[s.names[n]] = sum
		}
	}
	return all
}
