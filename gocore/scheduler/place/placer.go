package place

import (
	"slices"

	"github.com/bits-and-blooms/bitset"

	"sfabric/topology"
)

// unbounded is a pace or a load beyond any real one, on which arithmetic stays finite.
const unbounded = 1e30

// Placer chooses hosts on one tree and keeps the ledger of the jobs that run
// there. It is not safe for concurrent use.
type Placer struct {
	*layout
	tree     *topology.Tree
	settings Settings
	network  *Network
	market   market
	running  map[uint32]entry
	tenants  []int32        // jobs on each host
	idle     *bitset.BitSet // hosts with none
	search   search
	empty    *Placer // this one with no jobs, for IdleGbps
}

type entry struct {
	level  int
	hosts  []int
	talker *Talker
}

// New returns a placer with an empty ledger. The settings must be valid.
func New(tree *topology.Tree, s Settings) *Placer {
	tree = s.Delivered(tree)
	return newPlacer(tree, newLayout(tree), s)
}

func newPlacer(tree *topology.Tree, l *layout, s Settings) *Placer {
	p := &Placer{
		layout: l, tree: tree, settings: s, network: NewNetwork(tree), running: map[uint32]entry{},
		tenants: make([]int32, len(tree.Hosts)), idle: bitset.New(uint(len(tree.Hosts))).SetAll(),
	}
	p.market = newMarket(l, p.network, &s)
	p.search = newSearch(p)
	return p
}

// Place returns the cheapest set that it finds, and false only if no one fabric
// has enough free hosts beside the required ones. It leaves the ledger as it is.
func (p *Placer) Place(r Request) (Decision, bool) {
	if !p.search.begin(r) {
		return Decision{}, false
	}
	return p.search.decide()
}

// Price prices any set of distinct hosts as if the job were to start there now.
func (p *Placer) Price(job Job, hosts []int) Candidate {
	set := bitset.New(uint(len(p.tree.Hosts)))
	for _, h := range hosts {
		set.Set(uint(h))
	}
	s := &p.search
	if !s.begin(Request{Job: job, Nodes: int(set.Count()), Free: p.idle, Required: set}) {
		return Candidate{}
	}
	s.count(s.free)
	s.takes = s.takes[:0]
	return s.describe(s.quote(), hosts)
}

// Begin enters a running job in the ledger, in place of any entry with its id.
func (p *Placer) Begin(id uint32, job Job, hosts []int) {
	p.End(id)
	level := job.Level.index()
	talker := p.network.Add(job.Traffic, p.settings.CommShare[level], hosts)
	talker.stake, talker.hours = p.settings.value(level)*float64(len(hosts)), job.hours()
	p.running[id] = entry{level, slices.Clone(hosts), talker}
	p.occupy(hosts, 1)
	p.market.count(level, len(hosts), 1)
	p.market.learn(len(hosts))
}

// End takes a job out of the ledger, if it is there.
func (p *Placer) End(id uint32) {
	e, ok := p.running[id]
	if !ok {
		return
	}
	delete(p.running, id)
	p.network.Remove(e.talker)
	p.occupy(e.hosts, -1)
	p.market.count(e.level, len(e.hosts), -1)
}

func (p *Placer) occupy(hosts []int, change int32) {
	var turned [maxClasses]int
	idle := p.idle.Words()
	for _, h := range hosts {
		before := p.tenants[h]
		p.tenants[h] += change
		if before == 0 || p.tenants[h] == 0 {
			idle[h/64] ^= 1 << (h % 64)
			turned[p.cells[p.cellOf[h]].class] += int(change)
		}
	}
	for class := range p.classes {
		p.market.occupy(class, turned[class])
	}
}

// UplinkLoad is what running jobs offer a group's uplink, averaged over time, as
// a share of its capacity. It may pass 1, and is 0 for a root.
func (p *Placer) UplinkLoad(group int) float64 {
	u, load := &p.network.uplinks[group], 0.0
	for _, c := range u.crossings {
		load += c.flows * c.talker.share * u.pace / c.talker.cablePace
	}
	return load
}

// hours is the job's time limit; a job with none is taken to run for a week.
func (j Job) hours() float64 {
	if j.Limit <= 0 {
		return 7 * 24
	}
	return j.Limit.Hours()
}
