package engine

import (
	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/policy"
)

// Offer is a node that a job may ever have. cbridge/sfabric.h has the same layout.
type Offer struct {
	Node uint32
	// Offered is set if the question at hand is about it. The rest are as in policy.Query.
	Offered, Required, Shared, Asleep bool
	Weight                            uint64
	Room, EmptyRoom                   float32
}

// noNode marks a gap in Slurm's node table, and a host that Slurm has dropped.
const noNode = -1

// nodeMap ties Slurm's nodes to a fabric's hosts.
type nodeMap struct {
	fabric         *policy.Fabric
	hostOf, nodeOf []int32
	// These are lent to one query at a time.
	room, emptyRoom []float32
	weight          []uint64
}

func newNodeMap(f *policy.Fabric, names []string) *nodeMap {
	hosts := len(f.Hosts)
	m := &nodeMap{f, make([]int32, len(names)), make([]int32, hosts), make([]float32, hosts), make([]float32, hosts), make([]uint64, hosts)}
	for h := range m.nodeOf {
		m.nodeOf[h] = noNode
	}
	for node, name := range names {
		m.hostOf[node] = noNode
		if host, found := f.Find(name); found {
			m.hostOf[node], m.nodeOf[host] = int32(host), int32(node)
		}
	}
	return m
}

// fill puts offers in a query's terms. It leaves nil what is the same for all hosts.
func (m *nodeMap) fill(q *policy.Query, offers []Offer) {
	q.Reach, q.Offered, q.Free = m.fabric.NewSet(), m.fabric.NewSet(), m.fabric.NewSet()
	reach, offered, free := q.Reach.Words(), q.Offered.Words(), q.Free.Words()
	var first *Offer
	part, tooSmall := 1/float32(max(q.Min, 1)), false
	for i := range offers {
		o := &offers[i]
		h := m.hostOf[o.Node]
		word, bit := h/64, uint64(1)<<(h%64)
		m.room[h], m.emptyRoom[h], m.weight[h] = o.Room, o.EmptyRoom, o.Weight
		if o.EmptyRoom > 0 {
			reach[word] |= bit
		}
		if o.Required {
			q.Required = m.with(q.Required, h)
		}
		tooSmall = tooSmall || o.EmptyRoom < part
		if !o.Offered {
			continue
		}
		if offered[word] |= bit; o.Room > 0 {
			free[word] |= bit
		}
		if o.Shared && o.Room > 0 {
			q.Shared = m.with(q.Shared, h)
		}
		if o.Asleep {
			q.Asleep = m.with(q.Asleep, h)
		}
		if first == nil {
			first = o
		} else if o.Weight != first.Weight {
			q.Weight = m.weight
		}
	}
	if q.Min <= 1 && q.Want <= 1 && first != nil && first.EmptyRoom >= 2 {
		q.Portion = 1 / float64(first.EmptyRoom)
	}
	if q.Room = m.room; tooSmall {
		q.EmptyRoom = m.emptyRoom
	}
}

func (m *nodeMap) with(set *bitset.BitSet, host int32) *bitset.BitSet {
	if set == nil {
		set = m.fabric.NewSet()
	}
	return set.Set(uint(host))
}

func (m *nodeMap) hosts(nodes []uint32) *bitset.BitSet {
	hosts := m.fabric.NewSet()
	for _, node := range nodes {
		hosts.Set(uint(m.hostOf[node]))
	}
	return hosts
}

func (m *nodeMap) nodes(hosts *bitset.BitSet) []uint32 {
	nodes := make([]uint32, 0, hosts.Count())
	for h := range hosts.EachSet() {
		if node := m.nodeOf[h]; node != noNode {
			nodes = append(nodes, uint32(node))
		}
	}
	return nodes
}
