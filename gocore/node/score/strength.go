package score

import (
	"cmp"
	"math"

	"sfabric/gocore/site/config"
)

// Strengths folds the scores of each machine into one number from 0 to 1, where
// 1 is the best of all in every score that the profile weighs. An unknown score
// counts as the lowest known one; a machine with none known has no strength.
func Strengths(all []Scores, p config.Profile) []*float64 {
	lowest, highest := [3]float64{math.Inf(1), math.Inf(1), math.Inf(1)}, [3]float64{}
	for _, scores := range all {
		for i, part := range scores.Parts() {
			if *part != nil {
				lowest[i], highest[i] = min(lowest[i], **part), max(highest[i], **part)
			}
		}
	}
	strengths := make([]*float64, len(all))
	for n, scores := range all {
		if scores == (Scores{}) {
			continue
		}
		terms := []term{{weight: p.CPU}, {weight: p.Memory}, {weight: p.GPU}}
		for i, part := range scores.Parts() {
			if highest[i] > 0 {
				terms[i].value = new(*cmp.Or(*part, &lowest[i]) / highest[i])
			}
		}
		strengths[n] = mean(terms...)
	}
	return strengths
}
