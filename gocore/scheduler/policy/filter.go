package policy

import (
	"cmp"
	"fmt"
	"time"

	"github.com/bits-and-blooms/bitset"
)

// retryInterval is when a job that a filter holds back is next worth a try, if
// nothing happens before.
const retryInterval = time.Minute

// filter takes away the hosts that the job may not have. A new filter is one more
// call here.
func (c *choice) filter() {
	c.open, c.free = c.q.Offered, c.q.Free
	c.filterByThresholds()
	c.filterBySlots()
}

// filterByThresholds bars the hosts that are too loaded. Where jobs cause the load it
// ends with them, so such hosts can still be reserved, and their jobs preempted.
func (c *choice) filterByThresholds() {
	held := c.Load.Held()
	if held == nil {
		return
	}
	notNow, notLater := c.fabric.NewSet(), c.fabric.NewSet()
	settled := c.now.Add(-2 * c.config.Nodes.Lifetime()).Unix() // by then its reports no longer show a job that ended
	for h := range held.Intersection(c.open).EachSet() {
		// A sleeping node has no heartbeat, and would never be woken.
		if alive := c.Load.Alive(int(h)); alive || c.q.Asleep == nil || !c.q.Asleep.Test(h) {
			notNow.Set(h)
			notLater.SetTo(h, !alive || c.hosts[h].jobs == 0 && c.hosts[h].until < settled)
		}
	}
	if notNow.Any() {
		c.free, c.open = c.free.Difference(notNow), c.open.Difference(notLater)
		c.barred = &Wait{Reason: "waits for nodes; " + c.Load.Why(), Until: c.now.Add(retryInterval)}
	}
}

// filterBySlots bars the hosts that run as many of the job's family as slots= allows.
func (c *choice) filterBySlots() {
	if c.terms.Slots == 0 {
		return
	}
	full := c.fabric.NewSet()
	for h := range c.busy.EachSet() {
		full.SetTo(h, c.freeSlots(int(h)) <= 0)
	}
	if full.IntersectionCardinality(c.open) == 0 {
		return
	}
	wait := &Wait{Reason: fmt.Sprintf("waits for a node that runs fewer than %d jobs of this name", c.terms.Slots), Until: c.now.Add(retryInterval)}
	// Only the end of one of its family can help it, and that calls it back.
	if !c.fitsIn(c.reach().Difference(full).Difference(c.down), c.q.EmptyRoom) ||
		c.fitsIn(c.free, c.q.Room) && !c.fitsIn(c.free.Difference(full), c.q.Room) {
		wait.StepAside = WholeFamily
	}
	c.free, c.open, c.barred = c.free.Difference(full), c.open.Difference(full), cmp.Or(c.barred, wait)
}

func (c *choice) freeSlots(host int) int {
	return c.terms.Slots - c.slots[slot{family{c.q.User, c.q.Name}, host}]
}

// startable is the hosts on which cons_tres may start the job now, if need be by
// preempting: all that are open, but for those that have room and are barred.
func (c *choice) startable() *bitset.BitSet {
	if c.barred == nil {
		return c.open
	}
	return c.open.Difference(c.q.Free.Difference(c.free))
}

// reach is all the hosts that the job may ever have.
func (c *choice) reach() *bitset.BitSet { return cmp.Or(c.q.Reach, c.q.Offered) }
