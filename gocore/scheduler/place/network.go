package place

import (
	"slices"

	"sfabric/topology"
)

// leastGbps stands in for a rate of 0, so that every pace is finite.
const leastGbps = 1e-3

// Network is the flow model: a job talks at the rate of its slowest host cable
// or its most loaded uplink, and other jobs load an uplink only for the share of
// time that they communicate.
//
// It reckons in pace, the fabric's best host rate over the rate at hand: at pace
// 2 a message takes twice as long as it could.
type Network struct {
	tree    *topology.Tree
	topGbps float64
	uplinks []uplink // by group
	tally   tally
	changes uint64
}

type uplink struct {
	pace      float64 // that each flow adds; 0 for a root
	load      float64 // flows, each scaled by its job's share of time communicating
	crossings []crossing
	slack     float64 // cached by Network.slack
	slackAt   uint64
}

// crossing is one job's traffic on one uplink.
type crossing struct {
	talker *Talker
	flows  float64
}

// Talker is a running job in a Network.
type Talker struct {
	share     float64
	cablePace float64
	pace      float64
	exits     []exit

	// For the placer, which prices harm to this job.
	stake    float64 // weighted node time lost per unit of pace
	hours    float64 // its time limit
	harmedTo float64 // its pace if the set being priced ran too
}

type exit struct {
	group int
	flows float64
}

// NewNetwork returns an idle network.
func NewNetwork(tree *topology.Tree) *Network {
	n := &Network{tree: tree, topGbps: leastGbps, uplinks: make([]uplink, len(tree.Groups)), tally: newTally(tree), changes: 1}
	for _, host := range tree.Hosts {
		n.topGbps = max(n.topGbps, host.Gbps)
	}
	for g, group := range tree.Groups {
		if group.Parent != topology.NoGroup {
			n.uplinks[g].pace = n.paceOf(group.UplinkGbps)
		}
	}
	return n
}

// TopGbps is the rate of the fastest host.
func (n *Network) TopGbps() float64 { return n.topGbps }

func (n *Network) paceOf(gbps float64) float64 { return n.topGbps / max(gbps, leastGbps) }

// Stretch is the job's run time now over its run time on a perfect network.
func (t *Talker) Stretch() float64 { return 1 + t.share*(t.pace-1) }

// Pace is the time that the job's messages take now, over their time at TopGbps.
func (t *Talker) Pace() float64 { return t.pace }

// Add starts a job that communicates for share of its time on a perfect network.
func (n *Network) Add(traffic Traffic, share float64, hosts []int) *Talker {
	t := &Talker{share: share, cablePace: 1, pace: 1}
	if len(hosts) < 2 {
		return t
	}
	slowest := n.topGbps
	n.tally.reset()
	for rest := hosts; len(rest) > 0; {
		leaf, run := n.tree.Hosts[rest[0]].Leaf, 0
		for ; run < len(rest) && n.tree.Hosts[rest[run]].Leaf == leaf; run++ {
			slowest = min(slowest, n.tree.Hosts[rest[run]].Gbps)
		}
		n.tally.add(leaf, run)
		rest = rest[run:]
	}
	t.cablePace = n.paceOf(slowest)
	t.pace = t.cablePace

	pattern := newPattern(traffic, len(hosts))
	t.exits = make([]exit, 0, len(n.tally.groups))
	for _, g := range n.tally.groups {
		if flows := pattern.flows(n.tally.hosts[g]); flows > 0 && n.uplinks[g].pace > 0 {
			t.exits = append(t.exits, exit{g, flows})
			n.uplinks[g].join(crossing{t, flows})
		}
	}
	n.changes++
	return t
}

func (u *uplink) join(c crossing) {
	u.crossings = append(u.crossings, c)
	u.load += c.flows * c.talker.share
	for _, c := range u.crossings {
		c.talker.pace = max(c.talker.pace, u.paceFor(c))
	}
}

// paceFor counts the job's own flows in full, since its hosts talk at once.
func (u *uplink) paceFor(c crossing) float64 {
	return u.pace * (u.load + c.flows*(1-c.talker.share))
}

// Remove ends a job.
func (n *Network) Remove(t *Talker) {
	for _, e := range t.exits {
		u := &n.uplinks[e.group]
		u.crossings = slices.DeleteFunc(u.crossings, func(c crossing) bool { return c.talker == t })
		u.load = 0 // summed afresh, so that rounding cannot build up
		for _, c := range u.crossings {
			u.load += c.flows * c.talker.share
			c.talker.pace = 0
		}
	}
	for _, e := range t.exits {
		for _, c := range n.uplinks[e.group].crossings {
			if c.talker.pace == 0 {
				n.repace(c.talker)
			}
		}
	}
	t.exits = nil
	n.changes++
}

func (n *Network) repace(t *Talker) {
	pace := t.cablePace
	for _, e := range t.exits {
		pace = max(pace, n.uplinks[e.group].paceFor(crossing{t, e.flows}))
	}
	t.pace = pace
}

// slack is the load that an uplink can gain before any job on it slows.
func (n *Network) slack(u *uplink) float64 {
	if u.slackAt != n.changes {
		spare := unbounded
		for _, c := range u.crossings {
			spare = min(spare, c.talker.pace-u.paceFor(c))
		}
		u.slack, u.slackAt = spare/u.pace, n.changes
	}
	return u.slack
}

// tally counts a set's hosts in every group that holds some.
type tally struct {
	parents []int
	hosts   []int // by group
	groups  []int // those with hosts
}

func newTally(tree *topology.Tree) tally {
	t := tally{parents: make([]int, len(tree.Groups)), hosts: make([]int, len(tree.Groups))}
	for g, group := range tree.Groups {
		t.parents[g] = group.Parent
	}
	return t
}

func (t *tally) reset() {
	for _, g := range t.groups {
		t.hosts[g] = 0
	}
	t.groups = t.groups[:0]
}

func (t *tally) add(leaf, hosts int) {
	for g := leaf; g != topology.NoGroup; g = t.parents[g] {
		if t.hosts[g] == 0 {
			t.groups = append(t.groups, g)
		}
		t.hosts[g] += hosts
	}
}
