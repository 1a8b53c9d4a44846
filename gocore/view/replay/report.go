package replay

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"
)

//go:embed report.html
var reportHTML string

var reportPage = template.Must(template.New("report").Parse(reportHTML))

// colours is how many the page's style sheet has for policies.
const colours = 8

// barPlot is groups of bars, one for each policy, on one scale.
type barPlot struct {
	Title, Caption string
	Groups         []barGroup
}

type barGroup struct {
	Label string
	Bars  []bar
}

type bar struct {
	Policy, Text string
	Colour       int
	Length       float64 // percent of the longest
}

// curve is a line in a box of 100 by 100.
type curve struct {
	Policy, Points string
	Colour         int
}

// WriteReport writes the comparison as one HTML page that loads nothing else.
func (c *Comparison) WriteReport(w io.Writer) error {
	all, levels := []string{""}, []string{"Level 1", "Level 2", "Level 3", "Level 4", "Level 5"}
	curves, most := c.curves()
	return reportPage.Execute(w, map[string]any{
		"Comparison": c, "Columns": explainedColumns(), "Curves": curves, "MostNodeHours": most,
		"Plots": []barPlot{
			{"Useful share of node time", "Neither idle nor lost to the network. On a full machine, more is better.",
				c.bars(all, percent, func(f *Figures, _ int) float64 { return f.Useful })},
			{"Node time lost to the network", "Over a perfect network. Less is better.",
				c.bars(all, percent, func(f *Figures, _ int) float64 { return f.LostToNetwork })},
			{"Mean turnaround", "From submission to end. Less is better.",
				c.bars(all, clock, func(f *Figures, _ int) float64 { return f.MeanTurnaround })},
			{"Longest wait", "From submission to start. Less is better.",
				c.bars(all, clock, func(f *Figures, _ int) float64 { return f.LongestWait })},
			{"Bandwidth by level", "Gb/s at which jobs of several nodes moved their data.",
				c.bars(levels, gbps, func(f *Figures, level int) float64 { return f.Levels[level].Gbps })},
			{"Mean wait by level", "From submission to start.",
				c.bars(levels, clock, func(f *Figures, level int) float64 { return f.Levels[level].MeanWait })},
		},
	})
}

func (c *Comparison) bars(labels []string, format func(float64) string, value func(f *Figures, group int) float64) []barGroup {
	most := 0.0
	for _, f := range c.Policies {
		for group := range labels {
			most = max(most, value(&f, group))
		}
	}
	groups := make([]barGroup, len(labels))
	for group, label := range labels {
		groups[group].Label = label
		for i, policy := range c.Order {
			v := value(new(c.Policies[policy.Name]), group)
			groups[group].Bars = append(groups[group].Bars, bar{policy.Name, format(v), i % colours, 100 * ratio(v, most)})
		}
	}
	return groups
}

func (c *Comparison) curves() (curves []curve, most float64) {
	for _, f := range c.Policies {
		most = max(most, f.LostNodeHours[len(f.LostNodeHours)-1])
	}
	for i, policy := range c.Order {
		lost, points := c.Policies[policy.Name].LostNodeHours, []string{"0,100"}
		for step, hours := range lost {
			points = append(points, fmt.Sprintf("%.1f,%.1f", 100*float64(step+1)/float64(len(lost)), 100-100*ratio(hours, most)))
		}
		curves = append(curves, curve{policy.Name, strings.Join(points, " "), i % colours})
	}
	return curves, most
}
