package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
)

// sample is one job at one moment, with its pace found in three ways.
type sample struct {
	fabric, policy string
	placed
	modelled, alongRoutes, simulated float64
}

func (s sample) stretch(pace float64) float64 { return 1 + s.Share*(pace-1) }

func summarise(out io.Writer, all []sample) {
	_, _ = fmt.Fprintln(out, "FABRIC\tJOBS\tCOUNT\tRANK: RUN TIME\tRANK: TALK TIME\tRANK: ROUTES\tROUTED/MODEL\tSIMULATED/MODEL\tLOST: MODEL\tLOST: SIMULATED")
	for _, fabric := range append(slices.Clone(fabrics), "all") {
		for _, kind := range []string{"all", "tree", "sfabric", "alltoall", "halo", "allreduce"} {
			some := slices.DeleteFunc(slices.Clone(all), func(s sample) bool {
				return !slices.Contains([]string{"all", s.fabric}, fabric) || !slices.Contains([]string{"all", s.policy, string(s.Traffic)}, kind)
			})
			if len(some) > 0 {
				_, _ = fmt.Fprintf(out, "%s\t%s\t%s\n", fabric, kind, figures(some))
			}
		}
	}
}

func figures(some []sample) string {
	var modelled, routed, simulated, modelledRun, simulatedRun []float64
	var routedOver, simulatedOver, nodes, modelledTime, simulatedTime float64
	for _, s := range some {
		modelled, routed, simulated = append(modelled, s.modelled), append(routed, s.alongRoutes), append(simulated, s.simulated)
		modelledRun, simulatedRun = append(modelledRun, s.stretch(s.modelled)), append(simulatedRun, s.stretch(s.simulated))
		routedOver += s.alongRoutes / s.modelled / float64(len(some))
		simulatedOver += s.simulated / s.modelled / float64(len(some))
		nodes += float64(s.Nodes)
		modelledTime += float64(s.Nodes) * s.stretch(s.modelled)
		simulatedTime += float64(s.Nodes) * s.stretch(s.simulated)
	}
	return fmt.Sprintf("%d\t%.2f\t%.2f\t%.2f\t%.2f\t%.2f\t%.3f\t%.3f", len(some),
		spearman(modelledRun, simulatedRun), spearman(modelled, simulated), spearman(modelled, routed),
		routedOver, simulatedOver, modelledTime/nodes-1, simulatedTime/nodes-1)
}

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

func writeSamples(path string, all []sample) error {
	text := []byte("fabric,policy,traffic,nodes,share,modelled_pace,routed_pace,simulated_pace\n")
	for _, s := range all {
		text = fmt.Appendf(text, "%q,%s,%s,%d,%.3f,%.3f,%.3f,%.3f\n", s.fabric, s.policy, s.Traffic, s.Nodes, s.Share, s.modelled, s.alongRoutes, s.simulated)
	}
	return os.WriteFile(path, text, 0o666)
}
