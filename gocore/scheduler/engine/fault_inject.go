//go:build faults

package engine

import (
	"time"

	"sfabric/gocore/scheduler/policy"
)

// The end-to-end tests build a library in which a job's name causes a fault.
func init() {
	handOverHosts = 0
	beforeDecision = func(q *policy.Query) {
		if q.Question == policy.Ever {
			return
		}
		switch q.Name {
		case "panic":
			var missing *Engine
			missing.changed = true // a real SIGSEGV, in slurmctld's process
		case "overrun":
			time.Sleep(time.Hour)
		}
	}
}
