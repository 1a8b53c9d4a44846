package policy

import (
	"time"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/site/config"
)

// Job is a job as Slurm describes it.
type Job struct {
	config.Submission
	ID, ArrayID, ArrayTask, User uint32
	Limit                        time.Duration // 0 if it has none
	Submitted, Eligible          time.Time
}

// Question is what Slurm wants to know of a job.
type Question int

const (
	// RunNow asks for hosts on which the job starts at once.
	RunNow Question = iota
	// Reserve is backfill's question: when and where it can start. The answer reserves
	// those hosts. After a refusal, backfill asks again for a later time.
	Reserve
	// When asks the same for sbatch --test-only, and reserves nothing.
	When
	// Ever asks whether it could run if all hosts were empty. A refusal rejects a new job.
	Ever
)

// Query is one of Slurm's questions. Sets and slices are indexed by host, in the
// order of State.Hosts, and Decide does not change them.
type Query struct {
	Job
	Question Question
	// The job takes Want nodes if it can, and up to Max if its tasks need them.
	Min, Want, Max int
	Flags          Flags
	// Tasks counts the pending tasks of an array.
	Tasks int
	// Portion is the part of a host that a job of one node takes; 0 for a job that takes whole hosts or several.
	Portion float64
	// LatestStart, if set, is when it must start to meet a deadline or a reservation.
	LatestStart time.Time
	// Comment is what the job has been told so far. It outlives slurmctld.
	Comment string

	// Offered holds the hosts that this question is about, and Free those of them
	// that have room now.
	Offered, Free *bitset.BitSet
	// Reach, if set, holds all hosts that the job may ever have, in any of its
	// partitions and with any of its features.
	Reach *bitset.BitSet
	// These may be nil. The job names the Required hosts, other jobs run on the Shared
	// ones, and the Asleep ones are powered down.
	Required, Shared, Asleep *bitset.BitSet
	// Room and EmptyRoom are place.Size.Room now and with no other job on the host.
	// They are nil if Min hosts hold the job.
	Room, EmptyRoom []float32
	// Weight is Slurm's, or nil if all offered hosts have the same.
	Weight []uint64
}

// Flags are facts about a job and its partition. cbridge/sfabric.h has the same values.
type Flags uint32

const (
	// Interactive is set for all but batch jobs.
	Interactive Flags = 1 << iota
	// Heterogeneous jobs are tested one part at a time.
	Heterogeneous
	// OwnLayout is set by options such as --contiguous, and by topology/block.
	OwnLayout
	// LeastLoaded is the site's CR_LLN, or the partition's LLN.
	LeastLoaded
	// WholeNodes is --exclusive, or the partition's like.
	WholeNodes
	// CanPreempt is set if some running jobs would have to make way.
	CanPreempt
	// Intricate is set where more than free nodes decides when the job can start:
	// oversubscription, licences, or reserved cores.
	Intricate
	// Alternatives is set for a job with several partitions, or features such as [a|b].
	Alternatives
	// InPieces is set for counted features, which Slurm asks about one at a time.
	InPieces
	// InReservation is set for a job of an advance reservation, whose hosts no other job may have.
	InReservation
)

// has reports whether any of some flags is set.
func (q *Query) has(flags Flags) bool { return q.Flags&flags != 0 }

// ForWholeHosts asks about a batch job of that many hosts, each of which it fills.
func ForWholeHosts(job Job, question Question, nodes int, offered, free *bitset.BitSet) *Query {
	return &Query{Job: job, Question: question, Min: nodes, Want: nodes, Max: nodes, Flags: WholeNodes, Offered: offered, Free: free}
}
