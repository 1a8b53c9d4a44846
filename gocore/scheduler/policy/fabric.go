package policy

import (
	"cmp"
	"slices"
	"sync"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/flow"
	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/site/config"
	"sfabric/topology"
)

// Fabric is a tree, made ready for decisions. It is immutable.
type Fabric struct {
	// Tree is the one given, and may be nil.
	Tree *topology.Tree
	// Hosts names the tree's hosts, and after them Slurm's nodes that it lacks.
	Hosts []string

	index          map[string]int
	idle           *place.Machine
	known, unknown *bitset.BitSet
	broken         *bitset.BitSet
	// parts has the hosts of each fabric that no cable joins to another. The
	// unknown hosts are in all, since they may be on any.
	parts      []*bitset.BitSet
	levelRates levelRates
	idleGbps   sync.Map // see choice.floorIsPossible
}

// NewFabric takes a tree, which may be nil, and the names of Slurm's nodes, which
// may have gaps. The nodes that the tree lacks get one switch of their own, so that
// load and packing can choose among them too.
func NewFabric(tree *topology.Tree, nodes []string, c *config.Config) *Fabric {
	f, all := &Fabric{Tree: tree, index: map[string]int{}}, *cmp.Or(tree, &topology.Tree{})
	known, slowest, roots := len(all.Hosts), 0.0, all.Roots
	for h, host := range all.Hosts {
		f.index[host.Name], slowest = h, min(cmp.Or(slowest, host.Gbps), host.Gbps)
	}
	all.Hosts = slices.Clip(all.Hosts)
	for _, name := range nodes {
		if _, found := f.index[name]; !found && name != "" {
			f.index[name] = len(all.Hosts)
			all.Hosts = append(all.Hosts, topology.Host{Name: name, Gbps: cmp.Or(slowest, 1), Leaf: len(all.Groups)})
		}
	}
	if len(all.Hosts) > known {
		all.Roots = append(slices.Clip(all.Roots), len(all.Groups))
		all.Groups = append(slices.Clip(all.Groups), topology.Group{Parent: topology.NoGroup, First: known, End: len(all.Hosts)})
	}

	f.idle = place.NewMachine(&all, c.Placement, c.Fabric.Routing == config.AdaptiveRouting)
	f.Hosts, f.levelRates = all.HostNames(topology.Group{End: len(all.Hosts)}), newLevelRates(all.Hosts[:known])
	f.known, f.broken = f.idle.NewSet().FlipRange(0, uint(known)), f.idle.NewSet()
	f.unknown = f.known.Complement()
	for h, host := range all.Hosts {
		f.broken.SetTo(uint(h), host.Fault != "")
	}
	for _, root := range roots {
		f.parts = append(f.parts, f.idle.Under(root, f.known).Union(f.unknown))
	}
	if len(f.parts) == 0 {
		f.parts = append(f.parts, f.unknown)
	}
	return f
}

// Model is the flow model by which rates are reported.
func (f *Fabric) Model() *flow.Model { return f.idle.Model() }

// isUniform reports whether all hosts are sound and of one class, and no static routes
// make some sets better than others. Nothing is then worth a wait.
func (f *Fabric) isUniform() bool {
	return len(f.idle.Classes) < 2 && f.broken.None() && !f.idle.KnowsRoutes()
}

// Find returns the index of a host.
func (f *Fabric) Find(name string) (host int, found bool) {
	host, found = f.index[name]
	return host, found
}

// FindAll returns the indexes of the hosts that it has, in ascending order.
func (f *Fabric) FindAll(names []string) (hosts []int) {
	for _, name := range names {
		if host, found := f.index[name]; found {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return hosts
}

// Names names some hosts.
func (f *Fabric) Names(hosts []int) []string {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = f.Hosts[h]
	}
	return names
}

// Unknown names Slurm's nodes that the tree lacks.
func (f *Fabric) Unknown() []string { return f.Hosts[f.known.Count():] }

// NewSet returns a set of some hosts, with room for all.
func (f *Fabric) NewSet(hosts ...int) *bitset.BitSet { return f.idle.NewSet(hosts...) }

// knownOf cuts ascending hosts down to those of the tree.
func (f *Fabric) knownOf(hosts []int) []int {
	end, _ := slices.BinarySearch(hosts, len(f.Hosts)-int(f.unknown.Count()))
	return hosts[:end]
}
