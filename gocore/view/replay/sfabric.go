package replay

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/scheduler/policy"
	"sfabric/gocore/site/config"
	"sfabric/topology"
)

// sfabric asks the policy what the plugin would ask it.
type sfabric struct {
	state  *policy.State
	all    *bitset.BitSet
	hinted bool
	waits  Waits
}

// Sfabric schedules as the plugin does under a configuration. If hinted, every job
// declares its traffic; if not, only the configuration's rules give any.
func Sfabric(tree *topology.Tree, site *config.Config, hinted bool) Scheduler {
	c := *site
	c.Mode, c.QoS = config.On, maps.Clone(c.QoS)
	for level := place.BestLevel; level <= place.WorstLevel; level++ {
		c.QoS[drawnQoS(level)] = config.Level(level)
	}
	return &sfabric{state: policy.NewState(policy.NewFabric(tree, nil, &c), &c), all: hostsOf(tree, Machine(tree)), hinted: hinted, waits: Waits{}}
}

// drawnQoS gives a job the level that was drawn for it. No real QoS has a space.
func drawnQoS(level place.Level) string { return fmt.Sprint("level ", level) }

// clockAt is the time at some seconds into the log. It is whole seconds, as Slurm's is.
func clockAt(seconds float64) time.Time { return time.Unix(1+int64(seconds), 0) }

func secondsAt(t time.Time) float64 { return float64(t.Unix() - 1) }

// described is what the plugin would know of a job.
func (s *sfabric) described(id uint32, job *Job) policy.Job {
	known := policy.Job{ID: id, Limit: time.Duration(job.limit()) * time.Second, Eligible: clockAt(job.Submit)}
	if known.Submission = *cmp.Or(job.Submission, &config.Submission{}); job.drawn || job.Submission == nil {
		known.QoS = drawnQoS(job.Level)
	}
	if s.hinted {
		known.Network = "traffic=" + string(job.Traffic)
	}
	return known
}

func (s *sfabric) decide(question policy.Question, id uint32, job *Job, offered, free *bitset.BitSet, now float64) policy.Decision {
	q := policy.ForWholeHosts(s.described(id, job), question, job.Nodes, offered, free)
	q.Reach = s.all
	d := policy.Decide(s.state, q, clockAt(now))
	if s.state.Note(&d); d.Wait != nil {
		s.waits[id] = secondsAt(d.Wait.Until)
	}
	return d
}

func (s *sfabric) Allocate(id uint32, job *Job, free *bitset.BitSet, now float64) ([]int, error) {
	d := s.decide(policy.RunNow, id, job, free, free, now)
	if d.Proposal == nil {
		return nil, nil
	}
	delete(s.waits, id)
	s.state.Begin(new(s.described(id, job)), d.Proposal.Hosts, clockAt(now))
	return d.Proposal.Hosts, nil
}

func (s *sfabric) Release(id uint32, now float64) error {
	s.state.End(id, clockAt(now))
	return nil
}

func (s *sfabric) BeginPass(queue []int, now float64) {
	survey := policy.Survey{NewPass: true}
	for _, index := range queue {
		survey.Pending = append(survey.Pending, idOf(index))
	}
	s.state.Take(survey, clockAt(now))
}

func (s *sfabric) Plan(id uint32, job *Job, offered *bitset.BitSet, v View, _ float64) (*bitset.BitSet, float64) {
	d := s.decide(policy.Reserve, id, job, offered, offered.Intersection(v.Free), v.Now)
	switch {
	case d.Proposal != nil:
		return d.Attempts[0].Hosts, v.Now
	case len(d.Attempts) == 0 || d.Attempts[0].Start.IsZero():
		return nil, math.Inf(1)
	}
	s.state.Reserved(d.Attempts[0].Hosts, d.Attempts[0].Start)
	return d.Attempts[0].Hosts, secondsAt(d.Attempts[0].Start)
}

func (s *sfabric) Waits() Waits { return s.waits }
