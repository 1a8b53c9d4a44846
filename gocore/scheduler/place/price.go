package place

import (
	"math"
	"slices"

	"sfabric/gocore/scheduler/flow"
	"sfabric/topology"
)

// priced is a set of hosts with its price.
type priced struct {
	hosts []int
	span  span
	cost  Cost
	total float64
	gbps  float64
	// linkCost is the part of total that addLinks has added.
	linkCost float64
	// class is the slowest among the hosts, and slowest a host at their lowest rate.
	class, slowest int
	// link sets the rate, unless it is flow.NoLink.
	link int
}

// span is how a set lies in the tree.
type span struct {
	leaves, pods int
	// where is the smallest group that holds the set, or topology.NoGroup.
	where int
	// leftOver sums, over the hosts, the share of each group above them that stays free.
	leftOver float64
	// Of its leaves, shared counts those that have other hosts too, and others sums
	// those hosts' share. broken counts such hosts on leaves that were wholly free.
	shared, others, broken float64
}

// Price prices any hosts, in ascending order, as if the job were to start there now.
func (m *Machine) Price(r *Request, hosts []int) Candidate {
	return m.describe(m.addLinks(r, m.price(r, hosts)))
}

// price has all that follows from the hosts alone. What addLinks then adds is never
// negative, so a set that loses here has lost.
func (m *Machine) price(r *Request, hosts []int) priced {
	p := priced{hosts: hosts, span: m.spanOf(r, hosts), slowest: hosts[0], link: flow.NoLink}
	var byClass ByClass
	var hostPrice, unfitness, opened float64
	for _, h := range hosts {
		if m.Tree.Hosts[h].Gbps < m.Tree.Hosts[p.slowest].Gbps {
			p.slowest = h
		}
		byClass[m.classOf[h]]++
		if r.HostCost != nil {
			unfitness += float64(r.HostCost[h])
		}
		if r.Shared != nil && !r.Shared.Test(uint(h)) {
			opened++
		}
	}
	p.class, p.gbps = m.ClassOf(p.slowest), m.Tree.Hosts[p.slowest].Gbps
	nodes := float64(len(hosts))
	if r.HostPrice != nil {
		hostPrice = r.HostPrice(byClass)
	}
	p.cost = m.CostAt(r.Job, len(hosts), p.gbps, hostPrice)
	p.cost.Locality = (quietValue + r.Value()) * (leafPrice*math.Log2(float64(p.span.leaves)) + podPrice*math.Log2(float64(p.span.pods)))
	p.cost.Fragmentation = (fitPrice*p.span.leftOver + openPrice*opened) / nodes
	if p.span.leaves > 1 { // within one leaf a job uses no cable between switches
		p.cost.Fragmentation += m.staticChance * (sharePrice*p.span.shared + breakPrice*p.span.broken) / nodes
	}
	p.cost.Hosts = unfitness / nodes
	p.total = p.cost.Total()
	return p
}

// CostAt is the part of a price that follows from the rate of the slowest host, and
// from Request.HostPrice.
func (m *Machine) CostAt(job Job, nodes int, gbps, hostPrice float64) Cost {
	delay := m.summed.SlowdownAt(gbps) - 1
	if nodes == 1 {
		delay = 0 // it has no one to talk to
	}
	return Cost{Slowdown: job.Value() * delay, Scarcity: hostPrice * (1 + job.Share*delay)} // a slow job holds its hosts for longer
}

// addLinks adds what the job's traffic between leaves costs itself and others.
func (m *Machine) addLinks(r *Request, p priced) priced {
	if p.span.leaves == 1 {
		return p
	}
	nodes := float64(len(p.hosts))
	add := func(network *flow.Network, chance, loadPrice, fullPrice float64) {
		if chance == 0 {
			return
		}
		o := network.Try(r.On(p.hosts))
		p.cost.Slowdown += chance * r.Value() * o.LinkSlowdown
		p.cost.Harm += chance * o.Harm / nodes
		p.cost.Fragmentation += chance * (loadPrice*o.Load + fullPrice*o.Crowding) / nodes
		if network == m.reported() && o.Bottleneck != flow.NoLink {
			p.gbps, p.link = m.summed.TopGbps()/o.Slowdown, o.Bottleneck
		}
	}
	add(m.summed, 1-m.staticChance, uplinkPrice, crowdPrice)
	add(m.cables, m.staticChance, cablePrice*p.span.others/float64(p.span.leaves), crowdPrice/2) // it counts the way down too
	p.total, p.linkCost = p.cost.Total(), p.cost.Total()-p.total
	return p
}

func (m *Machine) spanOf(r *Request, hosts []int) span {
	s := span{where: topology.NoGroup}
	for i, h := range hosts {
		// Each group is visited at the first of the job's hosts that it holds.
		for g := m.Tree.Hosts[h].Leaf; g != topology.NoGroup; g = m.Tree.Groups[g].Parent {
			group := &m.Tree.Groups[g]
			if i > 0 && hosts[i-1] >= group.First {
				break
			}
			inside, _ := slices.BinarySearch(hosts[i:], group.End)
			size, free := group.End-group.First, max(0, m.CountUnder(g, r.Free)-inside)
			if inside == len(hosts) && s.where == topology.NoGroup {
				s.where = g
			}
			if m.heights[g] == 0 {
				s.addLeaf(inside, free, size)
			} else if inside < len(hosts) {
				s.pods++
			}
			if group.Parent != topology.NoGroup {
				s.leftOver += float64(inside*free) / float64(size)
			}
		}
	}
	s.pods = max(s.pods, 1)
	return s
}

// addLeaf counts a leaf of that size, on which the job takes some hosts and leaves others free.
func (s *span) addLeaf(taken, free, size int) {
	s.leaves++
	if taken < size {
		s.shared, s.others = s.shared+1, s.others+1-float64(taken)/float64(size)
	}
	if taken+free == size {
		s.broken += float64(free)
	}
}

func (m *Machine) describe(p priced) Candidate {
	c := Candidate{Where: "several fabrics", Leaves: p.span.leaves, Pods: p.span.pods, Gbps: p.gbps, Cost: p.cost}
	if p.span.where != topology.NoGroup {
		c.Where = m.Tree.Groups[p.span.where].Name
	}
	if c.Bottleneck = "cable of " + m.Tree.Hosts[p.slowest].Name; p.link != flow.NoLink {
		c.Bottleneck = m.Model().LinkName(p.link)
	}
	return c
}
