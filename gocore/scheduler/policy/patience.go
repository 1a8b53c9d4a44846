package policy

import (
	"regexp"
	"slices"
	"time"
)

// stockPlan is what backfill would have planned so far in this pass, if sfabric had been
// turned off when it began. It says when each job's patience begins. Hosts that several
// jobs pass up begin it only for the first, since Slurm would have given them to that one.
type stockPlan struct {
	// By host, the Unix times at which its first planned job starts and its last one ends; 0 for none.
	from, until []int64
}

func (p stockPlan) clone() stockPlan { return stockPlan{slices.Clone(p.from), slices.Clone(p.until)} }

func (p *stockPlan) add(r *reservation) {
	start, end := r.start.Unix(), r.end.Unix()
	for h := range r.hosts.EachSet() {
		if p.from[h] == 0 || start < p.from[h] {
			p.from[h] = start
		}
		p.until[h] = max(p.until[h], end)
	}
}

// planAsStock returns the job's place in the stockPlan, or nil if no hosts hold it.
func (c *choice) planAsStock() *reservation {
	plan, now, limit := &c.queue.stock, c.now.Unix(), c.q.limit()
	hosts := c.idle.Union(c.free)
	for h := range hosts.EachSet() {
		hosts.SetTo(h, plan.from[h] == 0 || plan.from[h] > now+int64(limit.Seconds()))
	}
	start := c.now
	if !c.fitsIn(hosts, c.q.EmptyRoom) {
		among := c.reach().Difference(c.down)
		among.InPlaceUnion(c.open)
		freeAt := func(h uint) int64 { return max(c.freeAt(h), plan.until[h]) }
		if start, hosts = c.earliest(among, freeAt); hosts == nil {
			return nil
		}
		hosts = c.freeBy(start, hosts, freeAt)
	}
	if hosts = c.firstThatHold(hosts); hosts == nil {
		return nil
	}
	return &reservation{hosts: hosts, start: start, end: start.Add(limit)}
}

// timePatience finds the earliest time at which Slurm alone has been seen to be able to
// start the job. Its patience counts from then.
func (c *choice) timePatience() {
	c.stockStart = c.knownStockStart()
	var start time.Time
	switch {
	case c.q.Question != Reserve || !c.full || c.q.Portion > 0:
		if c.fitsIn(c.free, c.q.Room) {
			start = c.window
		}
	case c.queue.jobs[c.q.ID].pass != c.queue.pass: // backfill may ask again in the same pass
		if c.asStock = c.planAsStock(); c.asStock != nil {
			start = c.asStock.start
		}
	}
	if !start.IsZero() && (c.stockStart.IsZero() || start.Before(c.stockStart)) {
		c.stockStart = start
	}
}

// endOfPatience finds the time in the comments of describe and afterPatience.
var endOfPatience = regexp.MustCompile(`(?:better-suited nodes, until|its patience ended at) ([0-9T:-]{19})`)

// knownStockStart is the stockStart of earlier decisions, or zero. After a restart of
// slurmctld the job's comment still has it.
func (c *choice) knownStockStart() time.Time {
	if known, found := c.queue.jobs[c.q.ID]; found {
		return known.stockStart
	}
	if told := endOfPatience.FindStringSubmatch(c.q.Comment); told != nil {
		if until, err := time.ParseInLocation(timeLayout, told[1], time.Local); err == nil {
			return until.Add(-time.Duration(c.config.Patience))
		}
	}
	return time.Time{}
}
