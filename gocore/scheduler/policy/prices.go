package policy

import (
	"cmp"
	"slices"
	"time"

	"sfabric/gocore/scheduler/place"
)

// priceClasses says what fast hosts are worth: to the queue if other jobs wait for
// this one's hosts, and else to the jobs that are forecast.
func (c *choice) priceClasses() {
	for _, demand := range c.queue.demands {
		if demand.reach.IntersectionCardinality(c.reach()) > 0 {
			c.rivals.hosts += demand.hosts
			for class, hosts := range demand.byClass {
				c.rivals.byClass[class] += hosts
			}
		}
	}
	if own, known := c.queue.jobs[c.q.ID]; known && c.queue.counts(own) {
		c.rivals.hosts -= float64(own.nodes) * own.portion
	}
	c.idle = c.reach().Difference(c.busy)
	c.idle.InPlaceDifference(c.down)
	if c.full = c.rivals.hosts > float64(c.idle.Count()) && c.config.Patience > 0; c.full {
		c.hostPrice = place.FixedPrices(c.queue.prices)
	} else {
		c.hostPrice = c.forecastPrice()
	}
}

// work is some host-hours that are still to be placed.
type work struct {
	value, share, hours float64
}

// class is a class's part in the work to come.
type class struct {
	hosts   float64
	backlog float64 // host-hours that it must do in any case
	delay   float64 // its slowdown, less 1
}

// queuePrices shares the queue out among the classes, the heaviest talkers on the
// fastest, so that all classes run dry at the same time. It then sets the prices
// at which the job on each border gains nothing by crossing it.
func (s *State) queuePrices(queued []pending, now time.Time) []float64 {
	if len(queued) == 0 {
		return nil
	}
	classes, free := s.backlogs(queued, now)
	hosts := 0.0
	for _, class := range classes {
		hosts += class.hosts
	}
	if total := s.forecast.total(); total > 0 {
		for level, mean := range s.forecast.mean {
			job := s.config.Placement.JobAt(place.BestLevel + place.Level(level))
			free = append(free, work{job.Value(), job.Share, usualHours * hosts * mean.hosts / total})
		}
	}
	slices.SortStableFunc(free, func(a, b work) int { return cmp.Compare(b.value, a.value) })

	total := 0.0
	for _, w := range free {
		total += w.hours
	}
	borders := make([]float64, len(classes))
	early, late := 0.0, 100*longestCounted+100*total/max(hosts, 1)
	for range 30 {
		if horizon := (early + late) / 2; shareOut(free, classes, horizon, borders) < total {
			early = horizon
		} else {
			late = horizon
		}
	}

	prices := make([]float64, len(classes))
	slower := -1
	for c, class := range slices.Backward(classes) {
		if slower >= 0 {
			prices[c] = prices[slower]
		}
		if class.hosts == 0 {
			continue
		}
		if slower >= 0 {
			border, next := around(free, borders[c], smoothing*total), classes[slower]
			prices[c] = (border.value*(next.delay-class.delay) + prices[slower]*(1+border.share*next.delay)) / (1 + border.share*class.delay)
		}
		slower = c
	}
	return prices
}

// backlogs returns what each class must do, and the work that is free to choose.
func (s *State) backlogs(queued []pending, now time.Time) (classes []class, free []work) {
	wanted := s.fabric.NewSet()
	for _, demand := range s.queue.demands {
		wanted.InPlaceUnion(demand.reach)
	}
	wanted = wanted.Difference(s.down).Difference(s.fabric.broken)
	for _, c := range s.machine.Classes {
		classes = append(classes, class{hosts: float64(c.Hosts.IntersectionCardinality(wanted)), delay: s.machine.Model().SlowdownAt(c.Gbps) - 1})
	}
	for h := range wanted.Intersection(s.busy).EachSet() {
		classes[s.machine.ClassOf(int(h))].backlog += min(max(float64(s.hosts[h].until-now.Unix())/3600, 0), longestCounted)
	}
	for _, job := range queued {
		w := work{job.Value(), job.Share, job.hosts() * min(cmp.Or(job.Limit, noLimit).Hours(), longestCounted)}
		if job.nodes == 1 {
			w.value, w.share = 0, 0
		}
		first, _ := job.reach.NextSet(0)
		if c := s.machine.ClassOf(int(first)); s.machine.Classes[c].Hosts.IsSuperSet(job.reach) {
			classes[c].backlog += w.hours
		} else {
			free = append(free, w)
		}
	}
	return classes, free
}

// shareOut fills each class in turn with work until a time, in hours from now. It
// notes how much has been given out after each class, and returns how much in all.
func shareOut(free []work, classes []class, horizon float64, borders []float64) (given float64) {
	used := 0.0 // of free[0]
	for c, class := range classes {
		for room := class.hosts*horizon - class.backlog; room > 0 && len(free) > 0; {
			stretch := 1 + free[0].share*class.delay
			if left := free[0].hours - used; left*stretch <= room {
				given, room, free, used = given+left, room-left*stretch, free[1:], 0
			} else {
				given, used, room = given+room/stretch, used+room/stretch, 0
			}
		}
		borders[c] = given
	}
	if len(free) == 0 {
		return given * 2
	}
	return given
}

// around is the mean of the work that lies within some host-hours of a border.
func around(free []work, border, within float64) (mean work) {
	start := 0.0
	for _, w := range free {
		if hours := min(start+w.hours, border+within) - max(start, border-within); hours > 0 {
			mean = work{mean.value + w.value*hours, mean.share + w.share*hours, mean.hours + hours}
		}
		start += w.hours
	}
	if mean.hours == 0 {
		return mean
	}
	return work{mean.value / mean.hours, mean.share / mean.hours, mean.hours}
}

func (f *forecast) total() (hosts float64) {
	for _, mean := range f.mean {
		hosts += mean.hosts
	}
	return hosts
}
