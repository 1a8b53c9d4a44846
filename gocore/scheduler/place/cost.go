package place

import "sfabric/topology"

// Prices of what later jobs lose, in weighted node time. They are small beside a
// step in speed, and choose among sets of one rate.
const (
	fitPrice    = 0.01  // per host, at most; see fragmentation
	spanPrice   = 0.01  // per group spanned, for the hops that the flow model does not see
	openPrice   = 0.03  // per idle host that a sharing job takes
	uplinkPrice = 0.025 // per flow on an idle uplink that does not block
	crowdPrice  = 0.03  // and on top of that, per flow on a full one
	harmGuess   = 0.3   // of harm on one uplink, the part not already done on another
	holding     = 0.5   // of a job's extra run time, the part for which its damage counts
)

// quote is a priced set, without its hosts.
type quote struct {
	cost   Cost
	total  float64
	short  bool // of the floor
	pace   float64
	where  int // the smallest group that holds it, or NoGroup
	leaves int
	uplink int // the group whose uplink sets the pace, or NoGroup
	slow   int // a host of its slowest class
}

func (q *quote) beats(other *quote) bool {
	if q.short != other.short {
		return other.short
	}
	return q.total < other.total
}

// quote prices the required hosts and the takes together.
func (s *search) quote() quote {
	q := quote{where: topology.NoGroup, uplink: topology.NoGroup}
	var byClass [maxClasses]int
	slowest := s.tallyTakes(&q.cost, &byClass)
	q.pace, q.slow = s.cablePace(s.cells[slowest].class), s.anyHost(slowest)
	for _, g := range s.under.groups {
		hosts, u := s.under.hosts[g], &s.network.uplinks[g]
		if len(s.groups[g].children) == 0 {
			q.leaves++
		}
		q.cost.Fragmentation += s.fragmentation(g, hosts)
		if hosts == s.Nodes {
			q.where = max(q.where, g)
		} else if u.pace > 0 {
			flows := s.flows(hosts)
			if pace := u.pace * (u.load + flows); pace > q.pace*(1+1e-9) {
				q.pace, q.uplink = pace, g
			}
			q.cost.Fragmentation += s.crowding(g, flows*s.share)
			s.noteHarm(u, flows*s.share)
		}
	}
	perHost := 1 / float64(s.Nodes)
	held := s.stretch(q.pace) * perHost // a slow job does its damage for longer
	q.cost = Cost{
		Slowdown:      s.value * (q.pace - 1),
		Harm:          s.sumHarm() * held,
		Scarcity:      s.scarcity(&byClass) * held,
		Fragmentation: q.cost.Fragmentation * perHost,
		Hosts:         q.cost.Hosts * perHost,
	}
	q.total, q.short = q.cost.Total(), s.shortAt(q.pace)
	return q
}

// tallyTakes counts the set by group and by class, adds the costs of single hosts,
// and returns its slowest cell.
func (s *search) tallyTakes(cost *Cost, byClass *[maxClasses]int) (slowest int) {
	s.under.reset()
	slowest = -1
	for _, takes := range [...][]take{s.required, s.takes} {
		for _, t := range takes {
			cell := &s.cells[t.cell]
			s.under.add(cell.leaf, t.hosts)
			byClass[cell.class] += t.hosts
			if slowest < 0 || cell.class > s.cells[slowest].class {
				slowest = t.cell
			}
		}
	}
	for _, t := range s.takes {
		cost.Fragmentation += s.opening(t)
		cost.Hosts += s.unfitness(t)
	}
	if s.HostCost != nil {
		for _, t := range s.required {
			s.spare = s.cells[t.cell].appendHosts(s.spare[:0], s.must)
			cost.Hosts += s.sumHostCost(s.spare)
		}
	}
	return slowest
}

func (s *search) anyHost(cell int) int {
	if host, ok := s.cells[cell].first(s.must); ok {
		return host
	}
	host, _ := s.cells[cell].first(s.offered)
	return host
}

// opening prices the idle hosts that a job takes although it could share.
func (s *search) opening(t take) float64 {
	if s.Shared == nil {
		return 0
	}
	return openPrice * float64(max(0, t.hosts-min(s.cells[t.cell].count(s.shared), s.inCell[t.cell])))
}

// unfitness estimates HostCost by the cell's mean; pick corrects it for the winner.
func (s *search) unfitness(t take) float64 {
	if s.HostCost == nil {
		return 0
	}
	return s.cellCost[t.cell] * float64(t.hosts)
}

func (s *search) scarcity(byClass *[maxClasses]int) (price float64) {
	hosts := 0
	for k := range s.market.pools {
		if hosts += byClass[k]; hosts == s.Nodes {
			return price + s.hostPrice[k]*float64(hosts)
		} else if hosts > 0 {
			price += s.market.price(k, hosts)
		}
	}
	return price
}

// fragmentation prices what taking hosts from g leaves there. Jobs fill the tightest
// group, which keeps others whole. But under an uplink that blocks, only the first few
// free hosts can all talk at full rate, so there a job of several takes from the emptiest.
func (s *search) fragmentation(g, hosts int) (price float64) {
	group := &s.groups[g]
	left := float64(int(s.inClasses[len(s.classes)-1][g])+s.requiredUnder.hosts[g]-hosts) * group.perHost
	if group.blocks() && s.Nodes > 1 {
		left = 1 - left
	}
	if hosts < s.Nodes {
		price = spanPrice
	}
	return price + fitPrice*float64(hosts)*left
}

// crowding prices load on g's uplink, which later jobs there will meet.
func (s *search) crowding(g int, load float64) float64 {
	group := &s.groups[g]
	used := (s.network.uplinks[g].load + load/2) * group.flowShare
	return load * group.blocking * (uplinkPrice + crowdPrice*used)
}

// noteHarm finds the jobs that more load on an uplink would slow.
func (s *search) noteHarm(u *uplink, load float64) {
	if load <= s.network.slack(u) {
		return
	}
	for _, c := range u.crossings {
		t := c.talker
		if pace := u.paceFor(c) + u.pace*load; pace > max(t.pace, t.harmedTo) {
			if t.harmedTo == 0 {
				s.harmed = append(s.harmed, t)
			}
			t.harmedTo = pace
		}
	}
}

// sumHarm prices what noteHarm found, for the part of this job's run that each
// of the others can be expected to see.
func (s *search) sumHarm() (harm float64) {
	for _, t := range s.harmed {
		harm += t.stake * (t.harmedTo - t.pace) * t.hours / (t.hours + s.hours)
		t.harmedTo = 0
	}
	s.harmed = s.harmed[:0]
	return harm
}

// score estimates the cost per host of taking some from g, to rank it among its peers.
func (s *search) score(g, hosts int) float64 {
	inside := hosts + s.requiredUnder.hosts[g]
	cost := s.hostsScore(g, hosts) + s.fragmentation(g, inside)
	if load := s.flows(inside) * s.share; load > 0 {
		s.noteHarm(&s.network.uplinks[g], load)
		cost += s.crowding(g, load) + harmGuess*s.sumHarm()
	}
	return cost / float64(max(hosts, 1))
}

// hostsScore prices the slowest eligible hosts under g.
func (s *search) hostsScore(g, hosts int) (cost float64) {
	if group := &s.groups[g]; len(group.children) == 0 {
		for i := group.firstCell; i < group.endCell; i++ {
			if t := (take{i, min(s.inCell[i], hosts)}); t.hosts > 0 && s.cells[i].class <= s.class {
				cost += s.hostPrice[s.cells[i].class]*float64(t.hosts) + s.opening(t) + s.unfitness(t)
				hosts -= t.hosts
			}
		}
		return cost
	}
	for c := s.class; c >= 0 && hosts > 0; c-- {
		inClass := int(s.inClasses[c][g])
		if c > 0 {
			inClass -= int(s.inClasses[c-1][g])
		}
		cost += s.hostPrice[c] * float64(min(inClass, hosts))
		hosts -= min(inClass, hosts)
	}
	return cost
}

// scopeScore ranks g as the group that holds the whole job.
func (s *search) scopeScore(g int) float64 {
	cost := s.hostsScore(g, s.missing)
	for ; g != topology.NoGroup; g = s.groups[g].parent {
		cost += s.fragmentation(g, s.Nodes)
	}
	return cost
}
