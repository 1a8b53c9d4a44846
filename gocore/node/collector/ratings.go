package collector

import (
	"fmt"
	"sync"

	"sfabric/gocore/node/score"
	"sfabric/gocore/node/telemetry"
)

// ratings holds the scores of all nodes. They are worked out on first use, and
// last until some hardware, setting or measurement changes.
type ratings struct {
	names    []string
	measured map[string]score.Measurement

	once      sync.Once
	kinds     []string
	byProfile map[string]rating // "" weighs all terms alike
}

// rating is indexed like names.
type rating struct {
	scores    []score.Scores
	strengths []*float64
}

func (s state) rating(profile string) rating {
	s.once.Do(s.rate)
	return s.byProfile[profile]
}

func (s state) rate() {
	distinct, class := s.distinctHardware()
	tabled := func(profile string) []score.Scores {
		ofClass := make([]score.Scores, len(distinct))
		for i, hardware := range distinct {
			ofClass[i] = score.Of(hardware, s.settings.Profiles[profile], s.settings.Scores)
		}
		scores := make([]score.Scores, len(class))
		for n := range scores {
			scores[n] = ofClass[class[n]]
		}
		return scores
	}
	machines := make([]score.Machine, len(class))
	s.kinds = make([]string, len(class))
	for n, scores := range tabled("") {
		if class[n] > 0 {
			s.kinds[n] = distinct[class[n]].Kind()
		}
		machines[n] = score.Machine{Name: s.names[n], Kind: s.kinds[n], Scores: scores}
	}
	corrections := score.Corrections(machines, s.measured)
	s.byProfile = map[string]rating{}
	for _, profile := range append(s.profiles(), "") {
		scores := tabled(profile)
		for n := range scores {
			scores[n] = corrections[n].Apply(scores[n])
		}
		s.byProfile[profile] = rating{scores, score.Strengths(scores, s.settings.Profiles[profile])}
	}
}

// distinctHardware lets thousands of like nodes be scored once. Class 0 is that
// of the nodes with no report.
func (s state) distinctHardware() (distinct []*telemetry.Hardware, class []int) {
	distinct, class = []*telemetry.Hardware{{}}, make([]int, len(s.latest))
	classes := map[string]int{}
	for n, last := range s.latest {
		if last.Report == nil {
			continue
		}
		hardware := last.Hardware
		hardware.MemoryBytes = 0 // differs a little on like nodes, and is in no score
		key := fmt.Sprint(hardware, hardware.GPUs == nil)
		if classes[key] == 0 {
			classes[key], distinct = len(distinct), append(distinct, &last.Hardware)
		}
		class[n] = classes[key]
	}
	return distinct, class
}
