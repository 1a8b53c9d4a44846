package load

import "time"

const (
	// launch is the time that a job is given to start and take up its resources.
	launch = time.Second
	// Slurm allots no I/O, disk or network, and at some sites no memory. A job that
	// names one of them is taken to use its share of the CPUs, and at least this.
	leastGuess = 0.1
)

// charge is work that was placed on a node and that no report shows yet.
type charge struct {
	node  int
	at    time.Time
	use   [resources]float32
	scale float32 // the part of use that the node's report does not show
}

// Charge counts a job that has just begun on a node, in costs and thresholds,
// until reports show it. The shares are those of the node that Slurm allotted.
func (v *View) Charge(job uint32, node int, uses Resource, cpuShare, memoryShare float32, now time.Time) {
	if v.down {
		return
	}
	c := charge{node, now, [resources]float32{cpuShare, memoryShare}, 1}
	if r := uses.Index(); r >= 0 && c.use[r] == 0 {
		c.use[r] = max(cpuShare, leastGuess)
	}
	v.charges[job] = append(v.charges[job], c)
	v.apply(c, c.scale)
}

// Release drops the charges of a job that has ended, so that a stream of short
// jobs does not hold an idle node.
func (v *View) Release(job uint32) {
	for _, c := range v.charges[job] {
		v.apply(c, -c.scale)
	}
	delete(v.charges, job)
}

// Inherit takes over those charges of the previous View, which may be nil, that
// the new reports do not show yet.
func (v *View) Inherit(previous *View) {
	if v.down || previous == nil || len(previous.charges) == 0 {
		return
	}
	nodes := indexes(previous.names, v.names)
	for job, charges := range previous.charges {
		for _, c := range charges {
			if c.node = int(nodes[c.node]); c.node < 0 {
				continue
			}
			if c.scale = v.unseen(c); c.scale > 0 {
				v.charges[job] = append(v.charges[job], c)
				v.apply(c, c.scale)
			}
		}
	}
}

// unseen is the part of a charge that the node's report misses. A report is a
// mean over its window, so it shows only part of a job that began inside it.
func (v *View) unseen(c charge) float32 {
	running := float32(v.snapshot.Written.Sub(c.at.Add(launch)).Seconds())
	age, window := float32(v.lifetime.Seconds()), float32(0)
	if v.Alive(c.node) {
		age, window = v.snapshot.Age[v.rows[c.node]], v.snapshot.Window[v.rows[c.node]]
	}
	if running <= age {
		return 1
	}
	return max(0, 1-(running-age)/window)
}

func (v *View) apply(c charge, scale float32) {
	for r, use := range c.use {
		v.placed[c.node][r] = max(0, v.placed[c.node][r]+scale*use)
	}
	v.judge(c.node)
	for i := range v.costs {
		v.price(&v.costs[i], c.node)
	}
}
