package place

import (
	"cmp"
	"math"
	"slices"
)

// The forecast behind the price of fast hosts. These were fitted on replays of
// several fabrics, logs and seeds.
const (
	priorBusy    = 0.6   // share of hosts busy, evenly by level, until jobs show otherwise
	priorJobSize = 0.04  // the job that a busy host belongs to, as a share of the fabric
	memory       = 12.0  // demand is averaged over this many turnovers of the fabric
	drift        = 0.4   // how far a pool moves toward mean demand during one job
	spread       = 2.0   // the forecast's error, in swings of demand
	margin       = 1.2   // swings kept in hand, since a job needs all of its hosts at once
	forced       = 0.75  // of the hosts kept in a pool that is the whole fabric, those taken anyway
	leastPrice   = 0.025 // the value below which a job leaves fast hosts alone even when idle
)

// market prices fast hosts by what later jobs would lose without them.
//
// Pool k is the hosts of class k or faster. A job that lies wholly in it gains its
// value times the step in pace to class k+1. So a host of the pool is worth that
// step times the value of the best job that it would turn away, which is a sum
// over levels of the chance that demand of that value or more outruns the idle hosts.
type market struct {
	hosts   float64
	reserve float64
	pools   []pool
	byValue [levels]int     // levels, most valuable first
	steps   [levels]float64 // in that order, each one's value above the next
	now     [levels]demand
	mean    [levels]demand
	outlook [levels]struct{ hosts, swing float64 } // of byValue[:i+1] together
}

type pool struct {
	step        float64
	hosts, busy int
}

// demand sums running jobs' sizes, and their squares, which give its variance.
type demand struct{ hosts, squares float64 }

func newMarket(l *layout, network *Network, s *Settings) market {
	m := market{hosts: float64(max(len(l.cellOf), 1)), reserve: s.Reserve}
	hosts := 0
	for k := range len(l.classes) - 1 {
		hosts += l.classes[k].hosts
		m.pools = append(m.pools, pool{step: network.paceOf(l.classes[k+1].gbps) - network.paceOf(l.classes[k].gbps), hosts: hosts})
	}
	each := m.hosts * priorBusy / float64(levels)
	for level := range levels {
		m.byValue[level] = level
		m.mean[level] = demand{each, each * max(1, m.hosts*priorJobSize)}
	}
	slices.SortStableFunc(m.byValue[:], func(a, b int) int { return cmp.Compare(s.value(b), s.value(a)) })
	below := 0.0
	for i, level := range slices.Backward(m.byValue[:]) {
		m.steps[i], below = s.value(level)-below, s.value(level)
	}
	m.learn(0)
	return m
}

// occupy notes that hosts of a class became busy, or idle if negative.
func (m *market) occupy(class, hosts int) {
	for k := class; k < len(m.pools); k++ {
		m.pools[k].busy += hosts
	}
}

// count adds a job to the running ones, or with sign -1 takes it away.
func (m *market) count(level, hosts int, sign float64) {
	if hosts > 1 { // one host gains nothing from speed
		m.now[level].hosts += sign * float64(hosts)
		m.now[level].squares += sign * float64(hosts*hosts)
	}
}

// learn moves mean demand toward the present. Hosts started stand in for time.
func (m *market) learn(started int) {
	rate := float64(started) / (m.hosts * memory)
	var sum demand
	for i, level := range m.byValue {
		mean, now := &m.mean[level], m.now[level]
		mean.hosts += rate * (now.hosts - mean.hosts)
		mean.squares += rate * (now.squares - mean.squares)
		sum = demand{sum.hosts + mean.hosts, sum.squares + mean.squares}
		m.outlook[i].hosts, m.outlook[i].swing = sum.hosts, math.Sqrt(sum.squares+1)
	}
}

// price is the weighted node time that later jobs lose if hosts leave pool k.
func (m *market) price(k, hosts int) float64 {
	p, taken := &m.pools[k], float64(hosts)
	lost := 0.0
	for i, o := range m.outlook {
		short := drift*(o.hosts-float64(p.hosts)) + margin*o.swing - float64(p.hosts-p.busy)
		lost += m.steps[i] * (ramp(short+taken, spread*o.swing) - ramp(short, spread*o.swing))
	}
	lost *= 1 - forced*float64(p.hosts)/m.hosts
	return m.reserve * p.step * max(lost, leastPrice*taken)
}

// ramp is the mean of max(0, x+noise), for noise with heavy tails and that width.
func ramp(x, width float64) float64 { return (x + math.Sqrt(x*x+width*width)) / 2 }
