package policy

import (
	"maps"
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/learned"
	"sfabric/gocore/scheduler/load"
	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/site/config"
)

// State is all that a decision follows from. It is not safe for concurrent use,
// except that Clone may run beside Decide.
type State struct {
	// Load has the agents' reports, bound to the fabric's Hosts.
	Load *load.View
	// Learned, if set, has what earlier jobs sent.
	Learned *learned.Table

	config *config.Config
	fabric *Fabric
	// since is when the fabric or the configuration last changed.
	since time.Time

	machine  *place.Machine
	running  map[uint32]running
	hosts    []hostUse
	timeline timeline
	// busy holds the hosts that have jobs, and down those that Slurm gives to no job.
	busy, down *bitset.BitSet
	slots      map[slot]int
	suspended  int

	forecast forecast
	queue    queue
}

// NewState returns an idle machine.
func NewState(f *Fabric, c *config.Config) *State {
	return &State{
		Load: load.Bind(nil, c.Nodes, nil, time.Time{}), config: c, fabric: f, machine: f.idle.Idle(),
		running: map[uint32]running{}, hosts: make([]hostUse, len(f.Hosts)), busy: f.NewSet(), down: f.NewSet(),
		slots: map[slot]int{}, queue: queue{jobs: map[uint32]pending{}, floorWaits: map[uint32]int{}},
	}
}

// Fabric is the one that the state is on.
func (s *State) Fabric() *Fabric { return s.fabric }

// Config is the configuration in force.
func (s *State) Config() *config.Config { return s.config }

// Clone returns a state that changes on its own, for a what-if. The two share Load.
func (s *State) Clone() *State {
	clone := *s
	clone.machine, clone.running, clone.slots = s.machine.Clone(), maps.Clone(s.running), maps.Clone(s.slots)
	clone.hosts, clone.busy = slices.Clone(s.hosts), s.busy.Clone()
	clone.queue.jobs, clone.queue.floorWaits, clone.timeline = maps.Clone(s.queue.jobs), maps.Clone(s.queue.floorWaits), slices.Clone(s.timeline)
	return &clone
}

// Configure puts a configuration in force. What it says of routing and of uplinks
// holds from the next fabric on.
func (s *State) Configure(c *config.Config, now time.Time) { s.config, s.since = c, now }

// Follow brings a state on another fabric up to date with an earlier one: the same
// jobs run, and what was learned of the demand and the queue is kept. Only the jobs
// that differ cost time, so call it once with a clone and no lock, and then again.
func (s *State) Follow(earlier *State, now time.Time) {
	for _, id := range slices.Sorted(maps.Keys(s.running)) {
		if _, runs := earlier.running[id]; !runs {
			s.End(id, now)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(earlier.running)) {
		job := earlier.running[id]
		job.hosts = s.fabric.FindAll(earlier.fabric.Names(job.hosts))
		if known := s.running[id]; !slices.Equal(known.hosts, job.hosts) || known.suspended != job.suspended {
			s.book(id, job, now)
		}
	}
	s.rebuildTimeline(false)
	s.config, s.Learned, s.since = earlier.config, earlier.Learned, now
	s.forecast.mean, s.forecast.learned = earlier.forecast.mean, earlier.forecast.learned
	s.queue = earlier.queue.on(s.fabric, earlier.fabric)
}

// RunningJobs counts the jobs that run and are not suspended.
func (s *State) RunningJobs() int { return len(s.running) - s.suspended }

// UplinkLoad is place.Machine.UplinkLoad.
func (s *State) UplinkLoad(group int) float64 { return s.machine.UplinkLoad(group) }
