package place

// Decision records a choice and the reasons for it.
type Decision struct {
	// Hosts indexes topology.Tree.Hosts, in ascending order.
	Hosts     []int       `json:"-"`
	Chosen    Candidate   `json:"chosen"`
	RunnersUp []Candidate `json:"runners_up,omitempty"`
}

// Candidate is one priced set of hosts.
type Candidate struct {
	// Where names the smallest group that holds the set.
	Where  string `json:"where"`
	Leaves int    `json:"leaves"`
	// Gbps is the modelled rate of each host.
	Gbps float64 `json:"gbps"`
	// Bottleneck names what sets that rate: "cable of n12" or "uplink of leaf3".
	Bottleneck string `json:"bottleneck"`
	Cost       Cost   `json:"cost"`
}

// Cost is a set's price. Every term is node time lost, as a share of the job's own.
type Cost struct {
	Slowdown      float64 `json:"slowdown"`      // to the job itself
	Harm          float64 `json:"harm"`          // to running jobs on the same uplinks
	Scarcity      float64 `json:"scarcity"`      // to later jobs that want these fast hosts
	Fragmentation float64 `json:"fragmentation"` // to later jobs that want whole leaves
	Hosts         float64 `json:"hosts"`         // from Request.HostCost
}

// Total is what placement minimises.
func (c Cost) Total() float64 {
	return c.Slowdown + c.Harm + c.Scarcity + c.Fragmentation + c.Hosts
}
