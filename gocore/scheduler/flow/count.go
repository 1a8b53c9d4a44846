package flow

// These bound the work for a wide all-to-all job. From sampledFrom hosts on, each of
// its leaves sends only to a sample of about samplePeers.
const sampledFrom, samplePeers = 1024, 220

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
	var samples [][]int
	if !c.byLeaf {
		samples = c.deal(hosts)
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
		for _, to := range samples[i%len(samples)] {
			c.send(leaf, to, toEach*float32(len(samples)))
		}
	}
}

// sampleStride is how many peers each one in a sample stands for.
func sampleStride(peers int) int {
	if peers < sampledFrom {
		return 1
	}
	return peers / samplePeers
}

// deal divides hosts of several leaves into samples, for the leaves to take in turn.
// Taking every third host would not do: on leaves with 9 or 18 uplinks, the routes to
// those all take the same few. So it deals out the hosts behind each uplink of one leaf,
// and relies on the other leaves to choose their uplinks much alike.
func (c *counter) deal(hosts []int) [][]int {
	count := sampleStride(len(hosts))
	if count == 1 {
		return [][]int{hosts}
	}
	samples := make([][]int, count)
	for i := range samples {
		samples[i] = make([]int, 0, 2*samplePeers)
	}
	turns, uplinks := make([]int32, len(c.flows)+1), int32(0) // the last is for hosts with no path
	firstLeaf, lastLeaf := c.leafOf(hosts[0]), c.leafOf(hosts[len(hosts)-1])
	for _, h := range hosts {
		from, turn := firstLeaf, &turns[len(c.flows)]
		if from == c.leafOf(h) {
			from = lastLeaf
		}
		if c.path = c.appendPath(c.path[:0], from, h); len(c.path) > 0 {
			turn = &turns[c.path[0]]
		}
		if *turn == 0 { // each uplink begins elsewhere, so that the remainders go to different samples
			uplinks++
			*turn = uplinks
		}
		sample := &samples[int(*turn)%count]
		*sample = append(*sample, h)
		*turn++
	}
	return samples
}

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
