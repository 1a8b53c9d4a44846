package score

import (
	"math"
	"slices"
)

// Measurement is one node's benchmark results. Each is a rate in a unit that is
// the same on all nodes, and 0 if it was not measured.
type Measurement struct {
	// Kind is the node's telemetry.Hardware.Kind when it was measured.
	Kind   string  `json:"kind"`
	CPU    float64 `json:"cpu,omitzero"`
	Memory float64 `json:"memory,omitzero"`
	GPU    float64 `json:"gpu,omitzero"`
}

func (m Measurement) parts() [3]float64 { return [...]float64{m.CPU, m.Memory, m.GPU} }

// Machine is a node whose scores are to be corrected.
type Machine struct {
	Name, Kind string
	Scores     Scores // under the zero Profile
}

// Correction holds a factor for each of the three scores; 0 for none.
type Correction [3]float64

// Corrections makes the machines' scores proportional to their measurements. A
// machine that was not measured takes the median of its kind. The geometric mean
// of the scores stays, so measured and unmeasured kinds remain comparable.
func Corrections(machines []Machine, measured map[string]Measurement) []Correction {
	corrections := make([]Correction, len(machines))
	for part := range len(Correction{}) {
		rates := rates(machines, measured, part)
		scale := scale(machines, rates, part)
		for n, m := range machines {
			if tabled := *m.Scores.Parts()[part]; tabled == nil {
				corrections[n][part] = scale * rates[n]
			} else if *tabled > 0 {
				corrections[n][part] = scale * rates[n] / *tabled
			}
		}
	}
	return corrections
}

// rates gives each machine's own result, or else its kind's, or else 0.
func rates(machines []Machine, measured map[string]Measurement, part int) []float64 {
	ofKind := map[string][]float64{}
	for _, m := range measured {
		if rate := m.parts()[part]; rate > 0 {
			ofKind[m.Kind] = append(ofKind[m.Kind], rate)
		}
	}
	for _, like := range ofKind {
		slices.Sort(like)
	}
	rates := make([]float64, len(machines))
	for n, m := range machines {
		if own := measured[m.Name]; own.Kind == m.Kind && own.parts()[part] > 0 {
			rates[n] = own.parts()[part]
		} else if like := ofKind[m.Kind]; like != nil {
			rates[n] = like[len(like)/2]
		}
	}
	return rates
}

// scale turns a rate into a score. Where the tables know no measured machine,
// the mean one scores 1.
func scale(machines []Machine, rates []float64, part int) float64 {
	var tabled, untabled []float64
	for n, m := range machines {
		if score := *m.Scores.Parts()[part]; rates[n] > 0 && score == nil {
			untabled = append(untabled, 1/rates[n])
		} else if rates[n] > 0 && *score > 0 {
			tabled = append(tabled, *score/rates[n])
		}
	}
	if tabled == nil {
		return geometricMean(untabled)
	}
	return geometricMean(tabled)
}

func geometricMean(values []float64) float64 {
	var logs float64
	for _, value := range values {
		logs += math.Log(value) / float64(len(values))
	}
	return math.Exp(logs)
}

// Apply returns the corrected scores. An unknown score becomes the factor itself.
func (c Correction) Apply(s Scores) Scores {
	for i, part := range s.Parts() {
		if c[i] > 0 && *part == nil {
			*part = new(c[i])
		} else if c[i] > 0 {
			*part = new(c[i] * **part)
		}
	}
	return s
}
