package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"sfabric/gocore/scheduler/flow"
	"sfabric/tests/cluster"
	"sfabric/topology"
)

var models = []struct {
	name string
	of   func(*topology.Tree) *flow.Model
}{{"routed", flow.Routed}, {"guessed", flow.Guessed}, {"summed", flow.Summed}}

// sample is one job at one moment, with its slowdown under one model.
type sample struct {
	fabric, model, placer string
	placed
	modelled float64
}

// model gives a sample for each job and model.
func model(t cluster.T, dir string, all []moment) (samples []sample) {
	trees := map[subnet]*topology.Tree{}
	for _, m := range all {
		if trees[m.subnet] == nil {
			trees[m.subnet] = m.route(t).tree
		}
		for _, model := range models {
			network := flow.NewNetwork(model.of(trees[m.subnet]))
			for id, job := range m.Jobs {
				network.Add(uint32(id), flow.Job{Hosts: job.Hosts, Traffic: job.Traffic, Share: job.Share})
			}
			for id, job := range m.Jobs {
				samples = append(samples, sample{m.Islands, model.name, m.Placer, job, network.Slowdown(uint32(id))})
			}
		}
	}
	return samples
}

// summarise has a row for each fabric and model, and splits the first model's by placer and by traffic.
func summarise(out io.Writer, all []sample) {
	type row struct{ fabric, model, jobs string }
	rows := map[row][]sample{}
	for _, s := range all {
		kinds := []string{"all"}
		if s.model == models[0].name {
			kinds = append(kinds, "placed by "+s.placer, "traffic "+string(s.Traffic))
		}
		for _, kind := range kinds {
			r := row{s.fabric, s.model, kind}
			rows[r] = append(rows[r], s)
		}
	}
	var lines []string
	for r, some := range rows {
		lines = append(lines, fmt.Sprintf("%s\t%s\t%s\t%s", r.fabric, r.model, r.jobs, figures(some)))
	}
	slices.Sort(lines)
	_, _ = fmt.Fprintln(out, "FABRIC\tMODEL\tJOBS\tSAMPLES\tRANK: RUN TIME\tRANK: SLOWDOWN\tSIMULATED/MODEL\tLOST: MODEL\tLOST: SIMULATED")
	for _, line := range lines {
		_, _ = fmt.Fprintln(out, line)
	}
}

func figures(some []sample) string {
	var modelled, simulated, modelledRun, simulatedRun []float64
	var ratios, nodes, modelledWork, simulatedWork float64
	for _, s := range some {
		modelled, simulated = append(modelled, s.modelled), append(simulated, s.Simulated)
		modelledRun, simulatedRun = append(modelledRun, s.runTime(s.modelled)), append(simulatedRun, s.runTime(s.Simulated))
		ratios += s.Simulated / s.modelled
		// Moments are even in time, so these add up to the node time spent, and to the work done in it.
		hosts := float64(len(s.Hosts))
		nodes += hosts
		modelledWork += hosts / s.runTime(s.modelled)
		simulatedWork += hosts / s.runTime(s.Simulated)
	}
	return fmt.Sprintf("%d\t%.2f\t%.2f\t%.2f\t%.3f\t%.3f", len(some), spearman(modelledRun, simulatedRun), spearman(modelled, simulated),
		ratios/float64(len(some)), nodes/modelledWork-1, nodes/simulatedWork-1)
}

// runTime is the job's at a slowdown, over that on a perfect network.
func (p placed) runTime(slowdown float64) float64 { return 1 + p.Share*(slowdown-1) }

// spearman is the correlation of two lists' ranks.
func spearman(a, b []float64) float64 {
	a, b = centredRanks(a), centredRanks(b)
	var ab, aa, bb float64
	for i := range a {
		ab, aa, bb = ab+a[i]*b[i], aa+a[i]*a[i], bb+b[i]*b[i]
	}
	return ab / math.Sqrt(aa*bb)
}

// centredRanks gives values that agree to two decimals the same rank. Below that,
// only latency differs, which the model leaves out.
func centredRanks(values []float64) []float64 {
	ranks := make([]float64, len(values))
	for i, v := range values {
		for _, other := range values {
			ranks[i] += float64(cmp.Compare(math.Round(100*v), math.Round(100*other)))
		}
	}
	return ranks
}
