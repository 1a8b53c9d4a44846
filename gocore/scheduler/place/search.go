package place

import (
	"cmp"
	"slices"
)

// Bounds on the search, which keep its work in step with the size of the fabric.
const (
	scopesPerTier = 4     // groups tried for each class at each height
	halvings      = 4     // of the range in which the best reachable pace lies
	goodEnough    = 0.002 // a gain in cost too small to search for
	runnersUp     = 3
)

// search is the state of one request. Its slices are reused, so that a decision
// allocates only what it returns.
type search struct {
	*Placer
	Request
	census
	filler
	pattern

	share, value, hours float64             // the job's
	poolPrice           [maxClasses]float64 // of the whole job in each pool, per host
	hostPrice           [maxClasses]float64 // of a host of each class

	quotes    []quote
	best      int // in quotes; -1 until there is one
	bestTakes []take
	under     tally
	harmed    []*Talker

	scopes   []ranked
	narrowed []uint64
	spare    []int
	costs    []float32
}

func newSearch(p *Placer) search {
	return search{Placer: p, census: newCensus(p), filler: newFiller(p), under: newTally(p.tree)}
}

// begin reads a request and reports whether its counts make sense.
func (s *search) begin(r Request) bool {
	if r.Nodes < 1 || r.Nodes > len(s.tree.Hosts) {
		return false
	}
	level := r.Level.index()
	s.Request, s.pattern = r, newPattern(r.Traffic, r.Nodes)
	s.share, s.value, s.hours = s.settings.CommShare[level], s.settings.value(level), r.hours()
	if r.Nodes == 1 {
		s.share, s.value = 0, 0
	}
	for k := range slices.Backward(s.market.pools) {
		s.poolPrice[k] = s.market.price(k, r.Nodes) / float64(r.Nodes)
		s.hostPrice[k] = s.hostPrice[k+1] + s.poolPrice[k]
	}
	s.quotes = s.quotes[:0]
	s.readSets()
	return s.missing >= 0
}

// decide searches the hosts that the request favours, and then all free ones.
func (s *search) decide() (Decision, bool) {
	var hosts []int
	chosen := -1
	among := func(offered []uint64) {
		if s.searchAmong(offered) {
			picked := s.pick()
			if chosen < 0 || s.quotes[s.best].beats(&s.quotes[chosen]) {
				hosts, chosen = picked, s.best
			}
		}
	}
	if s.HostCost != nil && s.missing > 0 {
		among(s.leastUsed(s.missing))
		if s.Nodes == 1 && chosen >= 0 && !s.quotes[chosen].short {
			return s.record(hosts, chosen), true
		}
		among(s.leastUsed(4 * s.missing))
	}
	if s.Shared != nil && s.Nodes > 1 {
		among(s.shared)
	}
	among(s.free)
	if chosen < 0 {
		return Decision{}, false
	}
	return s.record(hosts, chosen), true
}

// searchAmong tries each class as the slowest that the job may take, the most
// promising first, in each tier from the leaves up.
func (s *search) searchAmong(offered []uint64) bool {
	s.count(offered)
	s.best = -1
	var buffer [maxClasses]ranked
	classes := buffer[:0]
	for c := s.requiredClass; c < len(s.classes); c++ {
		classes = append(classes, rank(s.bound(c, s.cablePace(c)), c))
	}
	slices.Sort(classes)
	for i, entry := range classes {
		s.class = entry.index()
		tried := len(s.quotes)
		for _, tier := range s.tiers {
			// The next best classes get one quote even so, to show why they lost.
			if s.hopeless(s.cablePace(s.class)) && (i >= runnersUp || len(s.quotes) > tried) {
				break
			}
			s.searchTier(tier)
			if s.Nodes == 1 {
				break
			}
		}
	}
	return s.best >= 0
}

func (s *search) cablePace(class int) float64 { return s.network.paceOf(s.classes[class].gbps) }

// bound is about the least that a set of that slowest class and pace can cost.
func (s *search) bound(class int, pace float64) float64 {
	return s.value*(pace-1) + s.hostPrice[class]*s.stretch(pace)
}

func (s *search) stretch(pace float64) float64 { return 1 + holding*s.share*(pace-1) }

// hopeless reports whether no set of the class at hand and that pace can win.
func (s *search) hopeless(pace float64) bool {
	if s.best < 0 {
		return false
	}
	best := &s.quotes[s.best]
	if short := s.shortAt(pace); short != best.short {
		return short
	}
	return s.bound(s.class, pace)+min(goodEnough, s.value) > best.total
}

func (s *search) shortAt(pace float64) bool { return !Meets(s.network.topGbps/pace, s.FloorGbps) }

// searchTier tries the few groups of a tier that suit the job best.
func (s *search) searchTier(tier []int) {
	eligible, required := s.inClasses[s.class], s.Nodes-s.missing
	s.scopes = s.scopes[:0]
	for _, g := range tier {
		if int(eligible[g]) < s.missing || s.requiredUnder.hosts[g] != required {
			continue
		}
		if s.class > s.requiredClass && eligible[g] == s.inClasses[s.class-1][g] {
			continue // a faster class has the same hosts here
		}
		s.scopes = keepLeast(s.scopes, rank(s.scopeScore(g), g), scopesPerTier)
	}
	for i, scope := range s.scopes {
		if i > 0 && s.hopeless(s.cablePace(s.class)) {
			return
		}
		if g := scope.index(); len(s.groups[g].children) > 0 {
			s.searchScope(g)
		} else if s.try(g, limit{pace: unbounded}); i > 0 {
			return // leaves are ranked by their whole cost, so the rest lose
		}
	}
}

// searchScope tries a few ways to lay the job out under one group.
func (s *search) searchScope(g int) {
	cable := s.cablePace(s.class)
	if s.try(g, limit{pace: cable, harmless: true, roomy: true}) || s.try(g, limit{pace: cable, harmless: true}) {
		return
	}
	pace := cable
	if !s.try(g, limit{pace: cable}) {
		s.try(g, limit{pace: unbounded})
		packed := s.quotes[len(s.quotes)-1].pace
		if floor := s.network.paceOf(s.FloorGbps * nameplate); floor > cable && floor < packed {
			s.try(g, limit{pace: floor * (1 - 1e-6)})
		}
		if pace = s.leastPace(g, cable, packed); pace < packed {
			s.try(g, limit{pace: pace})
		}
	}
	if s.quotes[len(s.quotes)-1].cost.Harm > goodEnough && !s.hopeless(pace) {
		_ = pace > cable && s.try(g, limit{pace: pace, harmless: true}) || s.try(g, limit{pace: unbounded, harmless: true})
	}
}

// leastPace narrows down the best pace that the uplinks under g allow.
func (s *search) leastPace(g int, tooFast, reached float64) float64 {
	for range halvings {
		if s.hopeless(tooFast) || s.value*(reached-tooFast) < goodEnough {
			break
		}
		if middle := (tooFast + reached) / 2; s.measure(g, limit{pace: middle}) >= s.missing {
			reached = middle
		} else {
			tooFast = middle
		}
	}
	return reached
}

// try quotes a set under g that keeps within a limit, if there is one.
func (s *search) try(g int, l limit) bool {
	s.takes = s.takes[:0]
	if s.measure(g, l) < s.missing || s.fill(g, s.missing) < s.missing {
		return false
	}
	q := s.quote()
	s.quotes = append(s.quotes, q)
	if s.best < 0 || q.beats(&s.quotes[s.best]) {
		s.best = len(s.quotes) - 1
		s.takes, s.bestTakes = s.bestTakes, s.takes
	}
	return true
}

// pick turns the best counts into hosts, and prices their HostCost exactly.
func (s *search) pick() []int {
	hosts := make([]int, 0, s.Nodes)
	for _, t := range s.required {
		hosts = s.cells[t.cell].appendHosts(hosts, s.must)
	}
	slices.SortFunc(s.bestTakes, func(a, b take) int { return a.cell - b.cell })
	taken := 0
	for _, t := range s.bestTakes {
		s.spare = s.cells[t.cell].appendHosts(s.spare[:0], s.offered)
		if t.hosts < len(s.spare) {
			s.preferred(s.spare, taken)
			slices.Sort(s.spare[:t.hosts])
		}
		hosts = append(hosts, s.spare[:t.hosts]...)
		taken += t.hosts
	}
	if !slices.IsSorted(hosts) {
		slices.Sort(hosts)
	}
	if q := &s.quotes[s.best]; s.HostCost != nil {
		q.cost.Hosts = s.sumHostCost(hosts) / float64(s.Nodes)
		q.total = q.cost.Total()
	}
	return hosts
}

// preferred orders one cell's hosts. Static routes pick a spine by the destination's
// port, so an all-to-all job starts in each leaf at the port where it left off in the last.
func (s *search) preferred(hosts []int, taken int) {
	if s.allToAll && taken > 0 {
		leaf := &s.tree.Groups[s.tree.Hosts[hosts[0]].Leaf]
		at, _ := slices.BinarySearch(hosts, leaf.First+taken%(leaf.End-leaf.First))
		slices.Reverse(hosts[:at])
		slices.Reverse(hosts[at:])
		slices.Reverse(hosts)
	}
	if s.HostCost != nil || s.Shared != nil {
		slices.SortStableFunc(hosts, s.compareHosts)
	}
}

// compareHosts puts the least used first, and then those that are shared already.
func (s *search) compareHosts(a, b int) int {
	return cmp.Or(cmp.Compare(s.hostCost(a), s.hostCost(b)), cmp.Compare(s.shared[b/64]>>(b%64)&1, s.shared[a/64]>>(a%64)&1))
}
