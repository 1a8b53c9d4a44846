package replay

import (
	"cmp"
	"fmt"
	"time"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/site/config"
	"sfabric/topology"
)

type sfabric struct {
	placer *place.Placer
	config *config.Config
	hinted bool
	held   map[uint32]bool
}

// Sfabric schedules as the plugin does under a configuration. If hinted, every job
// declares its traffic; if not, only the configuration's rules give any.
func Sfabric(tree *topology.Tree, c *config.Config, hinted bool) Scheduler {
	return &sfabric{place.New(tree, c.Placement), c, hinted, map[uint32]bool{}}
}

func (s *sfabric) Allocate(id uint32, job *Job, free *bitset.BitSet, waited float64) (Answer, error) {
	known := s.known(job)
	floor := s.config.Levels.Of(known.Level)
	gbps := float64(floor.Gbps)
	decision, ok := s.placer.Place(place.Request{Job: known, Nodes: job.Nodes, Free: free, FloorGbps: gbps})
	if !ok {
		return Answer{}, fmt.Errorf("job %d: no fabric has %d free hosts", id, job.Nodes)
	}
	patience := time.Duration(floor.Wait).Seconds() - waited
	if patience > 0 && job.Nodes > 1 && !place.Meets(decision.Chosen.Gbps, gbps) &&
		(s.held[id] || place.Meets(s.placer.IdleGbps(job.Nodes, known.Traffic, nil), gbps)) {
		s.held[id] = true
		return Answer{Patience: patience}, nil
	}
	delete(s.held, id)
	s.placer.Begin(id, known, decision.Hosts)
	return Answer{Hosts: decision.Hosts}, nil
}

// known is what the plugin would know of a job.
func (s *sfabric) known(job *Job) place.Job {
	known := job.Job
	if !s.hinted {
		known.Traffic = ""
	}
	if job.Submission != nil {
		terms := s.config.Terms(*job.Submission)
		known.Traffic = cmp.Or(known.Traffic, terms.Traffic)
		if !job.drawn {
			known.Level = terms.Level
		}
	}
	return known
}

func (s *sfabric) Release(id uint32) error {
	s.placer.End(id)
	return nil
}
