package engine

import (
	"slices"
	"sort"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/place"
	"sfabric/topology"
)

const unknown = -1

// arena is a tree whose hosts are tied to Slurm's nodes.
type arena struct {
	tree     *topology.Tree
	hostOf   []int32 // by node; unknown if the tree lacks it
	nodeOf   []int32 // by host; unknown if Slurm has since dropped it
	rates    place.Rates
	idleGbps map[idleKey]float64
	placer   *place.Placer // nil until needed, and after a fault
}

func newArena(tree *topology.Tree, names []string) *arena {
	a := &arena{tree: tree, rates: place.LevelRates(tree), idleGbps: map[idleKey]float64{}}
	a.hostOf, a.nodeOf = make([]int32, len(names)), make([]int32, len(tree.Hosts))
	hosts := make(map[string]int32, len(tree.Hosts))
	for h, host := range tree.Hosts {
		hosts[host.Name], a.nodeOf[h] = int32(h), unknown
	}
	for node, name := range names {
		if host, ok := hosts[name]; ok {
			a.hostOf[node], a.nodeOf[host] = host, int32(node)
		} else {
			a.hostOf[node] = unknown
		}
	}
	return a
}

// install makes a, which may be nil, the fabric.
func (e *Engine) install(a *arena) {
	e.fabric, e.changed = a, true
	e.wakeIfHeld()
}

// flatArena has all nodes on one switch. It lets load and packing choose among
// nodes that the fabric does not know.
func (e *Engine) flatArena() *arena {
	if e.flat == nil {
		names := e.inputs.nodes.names
		tree := &topology.Tree{Groups: []topology.Group{{Parent: topology.NoGroup, End: len(names)}}, Roots: []int{0}}
		for _, name := range names {
			tree.Hosts = append(tree.Hosts, topology.Host{Name: name, Gbps: 1})
		}
		e.flat = newArena(tree, names)
		e.flat.placer = place.New(tree, e.inputs.config.Placement)
	}
	return e.flat
}

// placer returns the fabric's, which it first builds from the ledger if need be.
func (e *Engine) placer() *place.Placer {
	a := e.fabric
	if a.placer == nil {
		placer := place.New(a.tree, e.inputs.config.Placement)
		for id, job := range e.ledger.inOrder() {
			placer.Begin(id, job.Job, a.hosts(job.nodes))
		}
		a.placer = placer
	}
	return a.placer
}

// hosts leaves out the nodes that the tree lacks.
func (a *arena) hosts(nodes []uint32) []int {
	hosts := make([]int, 0, len(nodes))
	for _, node := range nodes {
		if host := a.hostOf[node]; host != unknown {
			hosts = append(hosts, int(host))
		}
	}
	slices.Sort(hosts)
	return hosts
}

func (a *arena) nodes(hosts []int) *bitset.BitSet {
	nodes := bitset.New(uint(len(a.hostOf)))
	for _, host := range hosts {
		nodes.Set(uint(a.nodeOf[host]))
	}
	return nodes
}

// cableGbps is 0 for a node that the tree lacks.
func (a *arena) cableGbps(node uint32) float64 {
	if host := a.hostOf[node]; host != unknown {
		return a.tree.Hosts[host].Gbps
	}
	return 0
}

// request puts a shape in the tree's terms. It fails if the shape needs a node
// that the tree lacks.
func (a *arena) request(s shape) (place.Request, bool) {
	size := uint(len(a.tree.Hosts))
	r := place.Request{Nodes: s.nodes, Free: bitset.New(size)}
	for _, offer := range s.offers[:s.forced] {
		if host := a.hostOf[offer.Node]; s.admits(offer) && host == unknown {
			return r, false
		} else if s.admits(offer) {
			r.Required = with(r.Required, size, host)
		}
	}
	// This loop is most of a decision's time, so it gathers a word's bits in a register.
	free, hostOf := r.Free.Words(), a.hostOf
	var word uint32
	var bits uint64
	for i := range s.offers {
		offer := &s.offers[i]
		host := hostOf[offer.Node]
		if host == unknown || !s.admits(*offer) {
			continue
		}
		if uint32(host)/64 != word {
			free[word] |= bits
			word, bits = uint32(host)/64, 0
		}
		if bits |= 1 << (uint32(host) % 64); offer.Shared {
			r.Shared = with(r.Shared, size, host)
		}
	}
	free[word] |= bits
	return r, true
}

func with(set *bitset.BitSet, size uint, member int32) *bitset.BitSet {
	if set == nil {
		set = bitset.New(size)
	}
	return set.Set(uint(member))
}

// hostCosts reorders costs, which may be nil, from nodes to hosts.
func (a *arena) hostCosts(costs []float32) []float32 {
	if costs == nil {
		return nil
	}
	byHost := make([]float32, len(a.nodeOf))
	for host, node := range a.nodeOf {
		if node != unknown {
			byHost[host] = costs[node]
		}
	}
	return byHost
}

// root returns the position in tree.Roots of a node's fabric, or unknown.
func (a *arena) root(node uint32) int {
	host := int(a.hostOf[node])
	if host == unknown {
		return unknown
	}
	return sort.Search(len(a.tree.Roots), func(r int) bool { return host < a.tree.Groups[a.tree.Roots[r]].End })
}

func (a *arena) knowsAll(offers []Offer) bool {
	return !slices.ContainsFunc(offers, func(o Offer) bool { return a.hostOf[o.Node] == unknown })
}
