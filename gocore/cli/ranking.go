package cli

import (
	"fmt"

	"sfabric/gocore/scheduler/place"
)

// costTerms are the parts of a cost, each with what it says of a set that lost by it.
var costTerms = []struct {
	name, verdict string
	of            func(place.Cost) float64
}{
	{"SLOWDOWN", "is slower", func(c place.Cost) float64 { return c.Slowdown }},
	{"HARM", "slows running jobs", func(c place.Cost) float64 { return c.Harm }},
	{"SCARCITY", "takes scarce fast nodes", func(c place.Cost) float64 { return c.Scarcity }},
	{"FRAGMENTATION", "breaks up free leaves", func(c place.Cost) float64 { return c.Fragmentation }},
	{"HOSTS", "has busier or weaker nodes", func(c place.Cost) float64 { return c.Hosts }},
}

// printRanking shows each set's cost, and why the runners-up lost.
func printRanking(p *page, chosen place.Candidate, runnersUp []place.Candidate) {
	header := []any{"SET", "LEAVES", "Gb/s", "BOTTLENECK", "COST"}
	sign := "= "
	for _, term := range costTerms {
		header, sign = append(header, sign+term.name), "+ "
	}
	p.row(append(header, "VERDICT")...)
	for i, c := range append([]place.Candidate{chosen}, runnersUp...) {
		row := []any{c.Where, c.Leaves, fmt.Sprintf("%.0f", c.Gbps), c.Bottleneck, fmt.Sprintf("%.3f", c.Cost.Total())}
		for _, term := range costTerms {
			row = append(row, fmt.Sprintf("%.3f", term.of(c.Cost)))
		}
		verdict := "chosen"
		if i > 0 {
			verdict = whyLost(c.Cost, chosen.Cost)
		}
		p.row(append(row, verdict)...)
	}
}

// whyLost names the term in which a runner-up lost most.
func whyLost(lost, chosen place.Cost) string {
	const rounding = 1e-9
	if lost.Total() < chosen.Total()-rounding {
		return "misses the floor"
	}
	verdict, worst := "ties", rounding
	for _, term := range costTerms {
		if excess := term.of(lost) - term.of(chosen); excess > worst {
			verdict, worst = term.verdict, excess
		}
	}
	return verdict
}
