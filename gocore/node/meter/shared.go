package meter

import (
	"slices"
	"time"
)

// countSharers sets each job's others, from when and where the jobs ran. Jobs on
// one node are not among them: those send only to storage.
func countSharers(jobs []*accounted) {
	type tenant struct {
		*accounted
		nodeSeconds float64
	}
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(job *accounted) bool { return job.ended.IsZero() || job.elapsed <= 0 })
	slices.SortFunc(jobs, func(a, b *accounted) int { return a.started().Compare(b.started()) })
	tenants := map[string][]tenant{}
	for _, job := range jobs {
		nodes, start := job.nodes(), job.started()
		arriving := tenant{job, float64(len(nodes)) * job.elapsed.Seconds()}
		for _, node := range nodes {
			present := slices.DeleteFunc(tenants[node], func(t tenant) bool { return !t.ended.After(start) })
			for _, other := range present {
				together := min(other.ended.Sub(start), job.elapsed).Seconds()
				job.others += together / arriving.nodeSeconds
				other.others += together / other.nodeSeconds
			}
			if len(present) < maxTenants {
				present = append(present, arriving)
			}
			tenants[node] = present
		}
	}
}

// maxTenants bounds the work for a node. So many leave a run next to no weight.
const maxTenants = 64

func (job *measurement) started() time.Time { return job.ended.Add(-job.elapsed) }
