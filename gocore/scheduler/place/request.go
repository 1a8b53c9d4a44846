// Package place chooses a job's hosts by bandwidth. It does no I/O and reads no
// clock: a decision follows from the fabric, the running jobs and the request.
package place

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bits-and-blooms/bitset"
)

// Level is a service level, from 1 (first call on bandwidth) to 5.
type Level int

// The range of levels, and the level of a job that nothing maps.
const (
	BestLevel    Level = 1
	DefaultLevel Level = 3
	WorstLevel   Level = 5
)

// Traffic is a job's pattern of communication; "" when it is not known.
type Traffic string

// The patterns that a job can declare.
const (
	AllToAll  Traffic = "alltoall"
	Halo      Traffic = "halo"
	AllReduce Traffic = "allreduce"
)

// UnmarshalText accepts only the known patterns.
func (t *Traffic) UnmarshalText(text []byte) error {
	word := Traffic(strings.ToLower(string(text)))
	if !slices.Contains([]Traffic{"", AllToAll, Halo, AllReduce}, word) {
		return fmt.Errorf("traffic %q is not alltoall, halo or allreduce", text)
	}
	*t = word
	return nil
}

// Job is what placement knows of a job, pending or running.
type Job struct {
	Level   Level
	Traffic Traffic
	Limit   time.Duration // its time limit; 0 if it has none
}

// Request asks for exactly Nodes hosts within one fabric. Sets are indexed as
// topology.Tree.Hosts.
type Request struct {
	Job
	Nodes int
	// Free holds the hosts that the job may take.
	Free *bitset.BitSet
	// Required, if set, is the part of Free that the job must take.
	Required *bitset.BitSet
	// Shared, if set, is the part of Free that other jobs already run on. Among
	// like hosts these go first, which keeps whole hosts free.
	Shared *bitset.BitSet
	// HostCost, if set, is each host's unfitness for this job from live load or
	// weak hardware: the share by which it would lengthen the job, 0 to 1.
	HostCost []float32
	// FloorGbps, if above 0, puts sets that reach it before all that do not.
	FloorGbps float64
}
