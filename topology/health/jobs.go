package health

import (
	"maps"
	"slices"
)

// Affecting lists the problems that a job on these nodes is exposed to.
func (v *Verdict) Affecting(nodes []string) (found []Problem) {
	for i, jobs := range v.Affected([][]string{nodes}) {
		if len(jobs) > 0 {
			found = append(found, v.Problems[i])
		}
	}
	return found
}

// Affected takes the nodes of some jobs, and gives for each of v.Problems the
// indexes of the jobs that are exposed to it, in ascending order.
func (v *Verdict) Affected(jobs [][]string) [][]int {
	jobsOn := map[string][]int{}
	for job, nodes := range jobs {
		for _, node := range nodes {
			jobsOn[node] = append(jobsOn[node], job)
		}
	}
	affected := make([][]int, len(v.Problems))
	for i, p := range v.Problems {
		nodesBehind := map[int]int{} // by job
		for _, h := range p.Hosts {
			for _, job := range jobsOn[v.Tree.Hosts[h].Name] {
				nodesBehind[job]++
			}
		}
		maps.DeleteFunc(nodesBehind, func(job, nodes int) bool {
			return p.Grade == Harmless || p.Uplinks && nodes == len(jobs[job])
		})
		affected[i] = slices.Sorted(maps.Keys(nodesBehind))
	}
	return affected
}
