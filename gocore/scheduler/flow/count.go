package flow

// mostPeers bounds the work for a wide all-to-all job: each of its leaves sends to
// a sample of the hosts that has from this many to twice as many.
const mostPeers = 256

// crossing is what one job sends over one link.
type crossing struct {
	link  int32
	flows float32
}

// counter adds up a job's flows on each link. It keeps its memory between jobs.
type counter struct {
	*Model
	flows     []float32 // by link; all 0 between jobs
	crossings []crossing
	path      []int32
}

// count returns the links that a job crosses, valid until the next call. The ranks
// are in the order of hosts, which ascend.
func (c *counter) count(traffic Traffic, hosts []int) []crossing {
	c.crossings = c.crossings[:0]
	if len(hosts) < 2 || c.leafOf(hosts[0]) == c.leafOf(hosts[len(hosts)-1]) {
		return nil
	}
	if traffic == AllToAll {
		c.allToAll(hosts)
	} else {
		c.toNeighbours(traffic, hosts)
	}
	for i, crossed := range c.crossings {
		c.crossings[i].flows, c.flows[crossed.link] = c.flows[crossed.link], 0
	}
	return c.crossings
}

func (c *counter) leafOf(host int) int { return c.tree.Hosts[host].Leaf }

func (c *counter) send(leaf, host int, flows float32) {
	if group := &c.tree.Groups[leaf]; group.First <= host && host < group.End {
		return
	}
	c.path = c.appendPath(c.path[:0], leaf, host)
	for _, link := range c.path {
		if c.flows[link] == 0 {
			c.crossings = append(c.crossings, crossing{link: link})
		}
		c.flows[link] += flows
	}
}

func (c *counter) allToAll(hosts []int) {
	var leaves [][]int
	for rest := hosts; len(rest) > 0; {
		inLeaf, end := 1, c.tree.Groups[c.leafOf(rest[0])].End
		for inLeaf < len(rest) && rest[inLeaf] < end {
			inLeaf++
		}
		leaves, rest = append(leaves, rest[:inLeaf]), rest[inLeaf:]
	}
	for i, senders := range leaves {
		leaf, toEach := c.leafOf(senders[0]), float32(len(senders))/float32(len(hosts)-1)
		if c.byLeaf {
			stride := sampleStride(len(leaves))
			for to := i % stride; to < len(leaves); to += stride {
				c.send(leaf, leaves[to][0], toEach*float32(stride*len(leaves[to])))
			}
			continue
		}
		stride := sampleStride(len(hosts))
		for to := i % stride; to < len(hosts); to += stride {
			c.send(leaf, hosts[to], toEach*float32(stride))
		}
	}
}

// sampleStride is odd, because switches have even numbers of uplinks and a sample
// must not fall on the same few.
func sampleStride(peers int) int { return max(peers/mostPeers-1, 0) | 1 }

func (c *counter) toNeighbours(traffic Traffic, hosts []int) {
	grid, steps := traffic.grid(len(hosts)), []int{1, -1}
	if traffic == AllReduce {
		steps = steps[:1] // a ring turns one way
	}
	neighbours := 0
	for _, size := range grid {
		if size > 1 {
			neighbours += len(steps)
		}
	}
	stride := 1
	for _, size := range grid {
		for rank := 0; size > 1 && rank < len(hosts); rank++ {
			at := rank / stride % size
			for _, step := range steps {
				neighbour := rank + ((at+step+size)%size-at)*stride
				c.send(c.leafOf(hosts[rank]), hosts[neighbour], 1/float32(neighbours))
			}
		}
		stride *= size
	}
}
