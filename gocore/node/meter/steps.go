package meter

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"sfabric/gocore/site/sacct"
)

// steps adds up some steps of one job.
type steps struct {
	// bytes is over all nodes, and nodeSeconds is the time in which they were counted.
	bytes, nodeSeconds float64
	widest             int
}

// gbps is the mean rate of one node over the job's time. Steps that overlap have
// each counted all that their nodes sent, so their time is counted again too.
func (s steps) gbps(elapsed time.Duration) float64 {
	return gigabits(s.bytes) / max(s.nodeSeconds, float64(s.widest)*elapsed.Seconds())
}

// usage keeps a job's kinds of step apart, since each sees the others' traffic.
type usage struct {
	launched, extern, batch steps
	// sysfs is set if the counts are those of ic/sysfs.
	sysfs bool
	// moved is set if any count is above 0.
	moved bool
}

// best prefers srun's steps. The extern step covers all nodes of a job that has
// none, and the batch step the first.
func (u *usage) best() steps { return cmp.Or(u.launched, u.extern, u.batch) }

// add takes in a step. Slurm gives every task its whole node's counter, so a total
// over the tasks is divided by the tasks on a node.
func (u *usage) add(row *sacct.Row) error {
	counts, err := parseTRES(row.Text("TRESUsageOutTot"))
	if err != nil {
		return fmt.Errorf("TRESUsageOutTot: %w", err)
	}
	sent, counted := counts["ic/ofed"]
	if !counted {
		if sent, counted = counts["ic/sysfs"]; !counted {
			return nil
		}
		u.sysfs = true
	}
	u.moved = u.moved || sent > 0
	nodes := max(row.Nodes(), 1)
	tasksOnNode := 1.0
	if row.Text("NTasks") != "" {
		tasksOnNode = max(1, float64(row.Count("NTasks"))/float64(nodes))
	}
	// Lustre's counter is the node's as well, but fs/disk is each task's own.
	written, onLustre := counts["fs/lustre"]
	if written /= tasksOnNode; !onLustre {
		written = counts["fs/disk"]
	}

	kind := &u.launched
	switch _, step, _ := strings.Cut(cmp.Or(row.Text("JobID"), row.Text("JobIDRaw")), "."); step {
	case "extern":
		kind = &u.extern
	case "batch", "interactive":
		kind = &u.batch
	}
	kind.bytes += max(0, sent/tasksOnNode-written)
	kind.nodeSeconds += float64(nodes) * row.Elapsed().Seconds()
	kind.widest = max(kind.widest, nodes)
	return nil
}

// parseTRES reads the counts of network and storage in "fs/disk=4096,ic/ofed=1.50G".
func parseTRES(list string) (map[string]float64, error) {
	counts := map[string]float64{}
	for item := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(item), "=")
		if !strings.HasPrefix(name, "ic/") && !strings.HasPrefix(name, "fs/") || value == "NONE" {
			continue
		}
		number, scale := value, 1.0
		if at := strings.IndexAny(value, "KMGTP"); at > 0 && at == len(value)-1 {
			number, scale = value[:at], math.Pow(1024, float64(1+strings.IndexByte("KMGTP", value[at])))
		}
		count, err := strconv.ParseFloat(number, 64)
		if err != nil || !(count >= 0 && count*scale <= math.MaxUint64) {
			return nil, fmt.Errorf("%.40q is not a count of bytes", item)
		}
		counts[name] = count * scale
	}
	return counts, nil
}
