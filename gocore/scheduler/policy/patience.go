package policy

import (
	"regexp"
	"time"

	"sfabric/gocore/scheduler/place"
)

// mostPlanned bounds the time of a long pass. It is as many jobs as backfill tests by default.
const mostPlanned = 500

// planAsStock returns where and when backfill would plan the job, if sfabric had been turned
// off when this pass began; or nil if no hosts hold it. So hosts that several jobs pass up
// begin the patience only of the first, since Slurm would have given them to that one.
func (c *choice) planAsStock() *release {
	start, limit := c.now, c.q.limit()
	hosts := c.idle.Union(c.free)
	words, end := hosts.Words(), start.Add(limit).Unix()
	for i := range c.timeline {
		if r := &c.timeline[i]; r.stockStart != 0 && r.stockStart <= end {
			for _, chunk := range r.hosts {
				words[chunk.Word] &^= chunk.Bits
			}
		}
	}
	if !c.fitsIn(hosts, c.q.EmptyRoom) {
		if start, hosts = c.earliest(c.inService(), c.now, true); hosts == nil {
			return nil
		}
	}
	if hosts = c.firstThatHold(hosts); hosts == nil {
		return nil
	}
	return &release{at: start.Add(limit).Unix(), hosts: place.ChunksOf(hosts), stockStart: start.Unix()}
}

// timePatience finds the earliest time at which Slurm alone has been seen to be able to
// start the job. Its patience counts from then.
func (c *choice) timePatience() {
	c.stockStart = c.knownStockStart()
	var start time.Time
	switch {
	case c.q.Question != Reserve || !c.full || c.q.Portion > 0 || c.fabric.isUniform():
		if c.fitsIn(c.free, c.q.Room) {
			start = c.now
		}
	case c.queue.jobs[c.q.ID].pass != c.queue.pass: // backfill may ask again in the same pass
		if c.asStock = c.planAsStock(); c.asStock != nil {
			start = time.Unix(c.asStock.stockStart, 0)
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
