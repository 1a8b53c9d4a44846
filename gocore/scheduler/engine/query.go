package engine

import (
	"time"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/site/config"
)

// Job is a job as Slurm describes it.
type Job struct {
	config.Submission
	// Handle stays the same from test to start, which an array task's ID does not.
	Handle                       uintptr
	ID, ArrayID, ArrayTask, User uint32
	Limit                        time.Duration
	Eligible                     time.Time
}

// Offer is a node that Slurm would let a job have.
type Offer struct {
	Node uint32
	// Required nodes are named by the job; on Shared ones other jobs run.
	Required, Shared bool
	// Asleep nodes are powered down, and Slurm would wake them for the job.
	Asleep bool
	Weight uint64
	// Room is how many such jobs the node holds now: 0.25 if the job needs four like it.
	Room float64
}

// Share is a running job's part of one node.
type Share struct {
	Node        uint32
	CPU, Memory float32
}

// Question is what Slurm wants to know of a job.
type Question int

// When is backfill's question, and Ever is asked of empty nodes.
const (
	RunNow Question = iota
	When
	Ever
)

// Query asks for a Plan. The engine reorders and overwrites Offers.
type Query struct {
	Job
	Question Question
	// The job takes Want nodes if it can, and up to Max if its tasks need them.
	Min, Want, Max int
	// OwnLayout is set by options such as --contiguous, which only cons_tres can meet.
	OwnLayout bool
	// Backfill is set if the answer to When will reserve nodes.
	Backfill bool
	// LeastLoaded is the site's CR_LLN, or the partition's LLN.
	LeastLoaded bool
	Offers      []Offer
}

// MaxAttempts bounds a Plan.
const MaxAttempts = 16

// Plan lists the sets of nodes to try cons_tres on. The first that starts the
// job now is taken or, for When, the earliest. With none, the job waits.
type Plan struct {
	Attempts []Attempt
	// Comment says what the job waits for.
	Comment string
}

// Attempt is one set of nodes.
type Attempt struct {
	// Nodes is nil for all that Slurm offered.
	Nodes *bitset.BitSet
	// NoPreemption is set where a gain in bandwidth would be the only reason for it.
	NoPreemption bool
	NotBefore    time.Time
}
