package history

import "fmt"

// Assumed says how much the job was taken to communicate, and why. It is "" for a job
// on one node, where that counts for nothing, and for a record that does not tell.
func (r *Record) Assumed() string {
	switch {
	case r.NodeCount < 2 || r.Share == 0:
		return ""
	case r.Learned.Runs > 0:
		return r.Learned.String()
	}
	return fmt.Sprintf("communicates %.1f%% of its time, the default of level %d; no earlier run was used", 100*r.Share, r.Level)
}
