package clustersim

import (
	"cmp"
	"slices"
)

// backfillDepth is Slurm's default_queue_depth. It keeps a replay linear in its
// tasks however long a queue grows.
const backfillDepth = 100

// run is a task on the cluster that it was sent to. Its times include fetching its data.
type run struct {
	*Task
	length, limit float64
}

// hold is some hosts that are taken until a time.
type hold struct {
	until float64
	// other is the task's limit in the list of ends, and its end in the list of limits.
	other float64
	nodes int
}

func byUntil(h hold, until float64) int { return cmp.Compare(h.until, until) }

// cluster schedules whole hosts first come, first served, with EASY backfill.
type cluster struct {
	hosts, free int
	now         float64
	// The running tasks by when they end, and by when the scheduler must assume they do.
	ends, limits []hold
	queue        []run
	// queuedNodes and queuedSeconds, of host time up to their limits, sum the queue.
	queuedNodes   int
	queuedSeconds float64
	started       func(r run, at float64)
}

// advance runs the cluster up to a time.
func (c *cluster) advance(to float64) {
	for len(c.ends) > 0 && c.ends[0].until <= to {
		h := c.ends[0]
		i, _ := slices.BinarySearchFunc(c.limits, h.other, byUntil)
		i += slices.Index(c.limits[i:], hold{h.other, h.until, h.nodes})
		c.ends, c.limits, c.free, c.now = c.ends[1:], slices.Delete(c.limits, i, i+1), c.free+h.nodes, h.until
		c.schedule()
	}
	c.now = to
}

func (c *cluster) submit(r run) {
	c.queue = append(c.queue, r)
	c.queuedNodes += int(r.nodes)
	c.queuedSeconds += float64(r.nodes) * r.limit
	if len(c.queue) <= backfillDepth {
		c.schedule()
	}
}

func (c *cluster) schedule() {
	for len(c.queue) > 0 && int(c.queue[0].nodes) <= c.free {
		c.start(0)
	}
	if len(c.queue) < 2 || c.free == 0 {
		return
	}
	reserved, spare := c.whenFree(int(c.queue[0].nodes))
	for i := 1; i < min(len(c.queue), backfillDepth) && c.free > 0; i++ {
		nodes, inTime := int(c.queue[i].nodes), c.now+c.queue[i].limit <= reserved
		if nodes <= c.free && (inTime || nodes <= spare) {
			if !inTime {
				spare -= nodes
			}
			c.start(i)
			i--
		}
	}
}

func (c *cluster) start(i int) {
	r := c.queue[i]
	copy(c.queue[1:], c.queue[:i]) // moves the short side
	nodes, end, limit := int(r.nodes), c.now+r.length, c.now+r.limit
	c.queue, c.free, c.queuedNodes = c.queue[1:], c.free-nodes, c.queuedNodes-nodes
	if c.queuedSeconds -= float64(nodes) * r.limit; len(c.queue) == 0 {
		c.queuedSeconds = 0 // exactly, whatever the rounding
	}
	c.ends, c.limits = insert(c.ends, hold{end, limit, nodes}), insert(c.limits, hold{limit, end, nodes})
	c.started(r, c.now)
}

func insert(holds []hold, h hold) []hold {
	i, _ := slices.BinarySearchFunc(holds, h.until, byUntil)
	return slices.Insert(holds, i, h)
}

// whenFree is when that many hosts are free if every task runs to its limit, and
// how many more are free then.
func (c *cluster) whenFree(nodes int) (at float64, spare int) {
	at, spare = c.now, c.free-nodes
	for i := 0; spare < 0; i++ {
		at, spare = c.limits[i].until, spare+c.limits[i].nodes
	}
	return at, spare
}

// wait is the estimate behind sbatch --test-only and --clusters: the time until
// running jobs' limits free the hosts, plus the queue's work spread over the cluster.
func (c *cluster) wait(nodes int) float64 {
	at, _ := c.whenFree(nodes)
	return at - c.now + c.queuedSeconds/float64(c.hosts)
}
