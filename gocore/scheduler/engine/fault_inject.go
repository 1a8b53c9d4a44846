//go:build faults

package engine

import "time"

// The end-to-end tests build a library in which a job's name causes a fault.
func init() {
	handOverHosts = 0
	beforeSearch = func(jobName string) {
		switch jobName {
		case "panic":
			var missing *Engine
			missing.changed = true // a real SIGSEGV, in slurmctld's process
		case "overrun":
			time.Sleep(time.Hour)
		}
	}
}
