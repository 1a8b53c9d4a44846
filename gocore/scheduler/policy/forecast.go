package policy

import (
	"cmp"
	"math"
	"slices"

	"sfabric/gocore/scheduler/place"
)

// forecast prices fast hosts on a machine with room, by what later jobs would lose
// without them. It follows the hosts that each level's jobs hold.
type forecast struct {
	now, mean [levels]demand
	// learned is the weight in mean of what jobs have shown. The rest is the prior's.
	learned float64
}

// demand sums running jobs' sizes, and their squares, which give its variance.
type demand struct{ hosts, squares float64 }

func valueOf(s *place.Settings, level int) float64 { return s.CommShare[level] * s.Weight[level] }

// likestLevel is the level, counted from 0, whose jobs are nearest to a value.
func likestLevel(s *place.Settings, value float64) (level int) {
	for other := range levels {
		if math.Abs(valueOf(s, other)-value) < math.Abs(valueOf(s, level)-value) {
			level = other
		}
	}
	return level
}

// count adds a job to the running ones, or with change -1 takes it away.
func (f *forecast) count(level, hosts, change int) {
	if hosts > 1 { // one host gains nothing from speed
		f.now[level].hosts += float64(change * hosts)
		f.now[level].squares += float64(change * hosts * hosts)
	}
}

// learn moves mean demand toward the present. Hosts started stand in for time.
func (f *forecast) learn(started, allHosts int) {
	rate := float64(started) / (float64(max(allHosts, 1)) * turnovers)
	f.learned += rate * (1 - f.learned)
	for level, now := range f.now {
		f.mean[level].hosts += rate * (now.hosts - f.mean[level].hosts)
		f.mean[level].squares += rate * (now.squares - f.mean[level].squares)
	}
}

// outlook is the demand of the levels of some value or more.
type outlook struct {
	valueStep        float64 // above the next level's
	hosts, deviation float64
}

func (f *forecast) outlooks(s *place.Settings, allHosts float64) (outlooks [levels]outlook) {
	byValue := []int{0, 1, 2, 3, 4}
	slices.SortStableFunc(byValue, func(a, b int) int { return cmp.Compare(valueOf(s, b), valueOf(s, a)) })
	prior := (1 - f.learned) * allHosts * priorBusy / float64(levels)
	var sum demand
	for i, level := range byValue {
		sum.hosts += f.mean[level].hosts + prior
		sum.squares += f.mean[level].squares + prior*max(1, allHosts*priorJobSize)
		outlooks[i] = outlook{valueOf(s, level), sum.hosts, math.Sqrt(max(sum.squares, 0) + 1)}
		if i > 0 {
			outlooks[i-1].valueStep -= valueOf(s, level)
		}
	}
	return outlooks
}

// forecastPrice returns a place.Request.HostPrice.
//
// Pool k is the hosts of class k or faster. A job that lies wholly in it gains its
// value times the step in slowdown to class k+1. So a host of the pool is worth that
// step times the value of the best job that it would turn away, which is a sum
// over levels of the chance that demand of that value or more outruns the idle hosts.
func (s *State) forecastPrice() func(place.ByClass) float64 {
	classes, model := s.machine.Classes, s.machine.Model()
	allHosts := float64(len(s.hosts))
	outlooks := s.forecast.outlooks(&s.config.Placement, allHosts)
	var hosts, idleHosts place.ByClass
	for k, class := range classes {
		hosts[k], idleHosts[k] = int(class.Hosts.Count()), int(class.Hosts.DifferenceCardinality(s.busy))
	}
	return func(job place.ByClass) (price float64) {
		var pool, idle, taken float64
		for k := range len(classes) - 1 {
			if pool, idle, taken = pool+float64(hosts[k]), idle+float64(idleHosts[k]), taken+float64(job[k]); taken == 0 {
				continue
			}
			lost := 0.0
			for _, o := range outlooks {
				short, noise := drift*(o.hosts-pool)+keptFree*o.deviation-idle, forecastError*o.deviation
				lost += o.valueStep * (ramp(short+taken, noise) - ramp(short, noise))
			}
			step := model.SlowdownAt(classes[k+1].Gbps) - model.SlowdownAt(classes[k].Gbps)
			price += step * max(lost*(1-takenAnyway*pool/allHosts), leastValue*taken)
		}
		return s.config.Placement.Reserve * price / (taken + float64(job[len(classes)-1]))
	}
}

// ramp is the mean of max(0, x+noise), for noise with heavy tails and that width.
func ramp(x, width float64) float64 { return (x + math.Sqrt(x*x+width*width)) / 2 }
