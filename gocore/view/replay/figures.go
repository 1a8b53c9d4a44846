package replay

import (
	"sfabric/gocore/scheduler/flow"
	"sfabric/gocore/scheduler/place"
	"sfabric/topology"
)

// Figures sums up a replay.
type Figures struct {
	// LostToNetwork is the extra node time over a perfect network at the fastest
	// host's rate: 0.39 is 39% more.
	LostToNetwork float64 `json:"lost_to_network"`
	// Busy is the share of hosts in use between the first arrival and the last.
	Busy           float64 `json:"busy_share"`
	MeanWait       float64 `json:"mean_wait_s"`
	MeanTurnaround float64 `json:"mean_turnaround_s"`
	// Held counts the jobs that sfabric held back for better-suited nodes.
	Held   int                            `json:"held_jobs"`
	Levels [place.WorstLevel]LevelFigures `json:"levels"`
	// LostNodeHours is a running total over the jobs, by their time of submission,
	// in equal steps from the first to the last.
	LostNodeHours [100]float64 `json:"-"`
}

// LevelFigures sums up one level's jobs.
type LevelFigures struct {
	Level place.Level `json:"level"`
	Jobs  int         `json:"jobs"`
	// Gbps is the rate at which its jobs of several nodes moved their data; 0 if it has none.
	Gbps           float64 `json:"gbps"`
	MeanWait       float64 `json:"mean_wait_s"`
	MeanTurnaround float64 `json:"mean_turnaround_s"`
}

// Sum gives the figures of a finished replay of at least one job.
func Sum(tree *topology.Tree, jobs []Job, outcomes []Outcome) (f Figures) {
	var work, spent, busy float64
	var ideal, actual [place.WorstLevel]float64 // node time communicating
	first, last := jobs[0].Submit, jobs[len(jobs)-1].Submit
	for i, job := range jobs {
		o, nodes, level := outcomes[i], float64(job.Nodes), job.Level-place.BestLevel
		work += nodes * job.Work
		spent += nodes * (o.End - o.Start)
		busy += nodes * (min(o.End, last) - min(o.Start, last))
		step := int(ratio(job.Submit-first, last-first) * float64(len(f.LostNodeHours)-1))
		f.LostNodeHours[step] += nodes * max(0, o.End-o.Start-job.Work) / 3600
		if job.Nodes > 1 {
			ideal[level] += nodes * job.Work * job.Share
			actual[level] += nodes * (o.End - o.Start - job.Work*(1-job.Share))
		}
		if o.Held {
			f.Held++
		}
		f.Levels[level].Jobs++
		f.Levels[level].MeanWait += o.Start - job.Submit
		f.Levels[level].MeanTurnaround += o.End - job.Submit
	}
	for step := range len(f.LostNodeHours) - 1 {
		f.LostNodeHours[step+1] += f.LostNodeHours[step]
	}
	machine, top := Machine(tree), flow.Summed(tree).TopGbps()
	f.LostToNetwork = max(0, spent/work-1)
	f.Busy = ratio(busy, float64(machine.End-machine.First)*(last-first))
	for i := range f.Levels {
		l := &f.Levels[i]
		f.MeanWait += l.MeanWait / float64(len(jobs))
		f.MeanTurnaround += l.MeanTurnaround / float64(len(jobs))
		*l = LevelFigures{
			place.BestLevel + place.Level(i), l.Jobs, top * ratio(ideal[i], actual[i]),
			ratio(l.MeanWait, float64(l.Jobs)), ratio(l.MeanTurnaround, float64(l.Jobs)),
		}
	}
	return f
}

// ratio is 0 where there is nothing to divide by.
func ratio(a, b float64) float64 {
	if b <= 0 {
		return 0
	}
	return a / b
}
