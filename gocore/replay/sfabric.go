package replay

import (
	"fmt"
	"time"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/place"
	"sfabric/topology"
)

// Terms is what a site's policy makes of a job.
type Terms struct {
	place.Job
	FloorGbps   float64
	LongestWait time.Duration
}

// AsLogged gives a job its own level and traffic, and no floor.
func AsLogged(job *Job) Terms { return Terms{Job: job.Job} }

type sfabric struct {
	placer *place.Placer
	terms  func(*Job) Terms
	floors map[uint32]float64 // of held jobs, cut to what the idle fabric gives
}

// Sfabric schedules with the placer of the plugin.
func Sfabric(tree *topology.Tree, settings place.Settings, terms func(*Job) Terms) Scheduler {
	return &sfabric{place.New(tree, settings), terms, map[uint32]float64{}}
}

func (s *sfabric) Allocate(id uint32, job *Job, free *bitset.BitSet, waited float64) (Answer, error) {
	terms := s.terms(job)
	floor, held := s.floors[id]
	if !held && terms.FloorGbps > 0 && job.Nodes > 1 {
		floor = min(terms.FloorGbps, s.placer.IdleGbps(job.Nodes, terms.Traffic, nil))
	}
	decision, ok := s.placer.Place(place.Request{Job: terms.Job, Nodes: job.Nodes, Free: free, FloorGbps: floor})
	if !ok {
		return Answer{}, fmt.Errorf("job %d: no fabric has %d free hosts", id, job.Nodes)
	}
	if patience := terms.LongestWait.Seconds() - waited; patience > 0 && !place.Meets(decision.Chosen.Gbps, floor) {
		s.floors[id] = floor
		return Answer{Patience: patience}, nil
	}
	delete(s.floors, id)
	s.placer.Begin(id, terms.Job, decision.Hosts)
	return Answer{Hosts: decision.Hosts}, nil
}

func (s *sfabric) Release(id uint32) error {
	s.placer.End(id)
	return nil
}
