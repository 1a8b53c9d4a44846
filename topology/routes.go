package topology

// maxHops is InfiniBand's limit on the length of a path.
const maxHops = 64

// Routes says which cables a tree's hosts reach each other over. It is immutable.
//
// Of a host's rails one stands for all, and the links that it uses are scaled to
// the rate of all. So a flow is always that of a whole host.
type Routes struct {
	// Links has each direction of each cable between the switches of the subnets in use.
	Links []Link

	switches []routedSwitch // by device
	nextHop  []int32        // by link: the switch that it leads to
	entries  []int32        // by group: the switch that a leaf's hosts send from, or -1
	targets  []target       // by host
}

// Link is one direction of a cable between switches.
type Link struct {
	Name  string // "leaf3 port 27 to spine1"
	Gbps  float64
	Cable int // the index in Fabric.Cables
}

type routedSwitch struct {
	// blocks and ports are the switch's table, as in packedTables; blocks is empty if it has none.
	blocks []uint32
	ports  []byte
	subnet int32
	links  []int32 // by port; -1 if it leads to no switch
	// out has the links that leave the switch. The opposite of link i is link i^1.
	out []int32
}

// target is where a host's traffic arrives.
type target struct {
	last   int32 // the last switch, or -1
	column int32
}

// AppendPath appends the links that traffic crosses from the hosts of a leaf, given
// as an index of Tree.Groups, to a host, given as an index of Tree.Hosts. There are
// none within a leaf. Where the tables have no such route, the path is one link out
// of the leaf and one into the host's. It allocates only to grow links.
func (r *Routes) AppendPath(links []int32, leaf, host int) []int32 {
	first, to := r.entries[leaf], r.targets[host]
	if first == to.last || first < 0 || to.last < 0 {
		return links
	}
	before, at := len(links), &r.switches[first]
	if len(at.blocks) > 0 && at.subnet == r.switches[to.last].subnet {
		block, offset := uint32(to.column)/blockSize, uint32(to.column)%blockSize
		for range maxHops {
			port := int(at.ports[at.blocks[block]+offset])
			if port >= len(at.links) || at.links[port] < 0 {
				break
			}
			link := at.links[port]
			if links = append(links, link); r.nextHop[link] == to.last {
				return links
			}
			at = &r.switches[r.nextHop[link]]
		}
	}
	links = links[:before]
	if out := r.switches[first].out; len(out) > 0 {
		links = append(links, out[host%len(out)])
	}
	if out := r.switches[to.last].out; len(out) > 0 {
		links = append(links, out[host%len(out)]^1)
	}
	return links
}
