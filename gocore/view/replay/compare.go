package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"sfabric/gocore/scheduler/flow"
)

// Policy is a scheduler under the name by which it is reported.
type Policy struct {
	Name      string
	Scheduler Scheduler
}

// Comparison is one log replayed under several policies.
type Comparison struct {
	Hosts int `json:"hosts"`
	Jobs  int `json:"jobs"`
	// Load is the share of hosts that the jobs would fill on a perfect network.
	Load float64 `json:"load"`
	// Days is the time from the first arrival to the last.
	Days     float64            `json:"days"`
	TopGbps  float64            `json:"top_gbps"`
	Policies map[string]Figures `json:"policies"`
	// Order lists the policies' names as they were given.
	Order []string `json:"-"`
	// Notes says what was left out or assumed.
	Notes []string `json:"notes,omitempty"`
}

// Compare replays at least one job under each policy, side by side. Progress may be
// nil, and is called from several goroutines.
func Compare(ctx context.Context, model *flow.Model, jobs []Job, policies []Policy, progress func()) (*Comparison, error) {
	tree := model.Tree()
	figures, failures := make([]Figures, len(policies)), make([]error, len(policies))
	var wait sync.WaitGroup
	for i, policy := range policies {
		wait.Go(func() {
			if outcomes, err := Run(ctx, model, jobs, policy.Scheduler, progress); err != nil {
				failures[i] = fmt.Errorf("%s: %w", policy.Name, err)
			} else {
				figures[i] = Sum(tree, jobs, outcomes)
			}
		})
	}
	wait.Wait()
	if err := cmp.Or(ctx.Err(), errors.Join(failures...)); err != nil {
		return nil, err
	}
	machine := Machine(tree)
	c := &Comparison{
		Hosts: machine.End - machine.First, Jobs: len(jobs), Days: (jobs[len(jobs)-1].Submit - jobs[0].Submit) / (24 * 3600),
		TopGbps: model.TopGbps(), Policies: map[string]Figures{},
	}
	c.Load = Load(jobs, c.Hosts)
	for i, policy := range policies {
		c.Policies[policy.Name], c.Order = figures[i], append(c.Order, policy.Name)
	}
	return c, nil
}

// Summary says in a line what was replayed.
func (c *Comparison) Summary() string {
	return fmt.Sprintf("%d jobs over %.1f days on %d hosts, which they would keep %.0f%% busy on a perfect network of %.0f Gb/s.",
		c.Jobs, c.Days, c.Hosts, 100*c.Load, c.TopGbps)
}

// Table has a row of headings and then one row for each policy.
func (c *Comparison) Table() [][]string {
	rows := [][]string{{"POLICY", "LOST TO NETWORK", "SL1 Gb/s", "SL2", "SL3", "SL4", "SL5", "BUSY", "WAIT", "SL1 WAIT", "TURNAROUND", "HELD"}}
	for _, name := range c.Order {
		f := c.Policies[name]
		row := []string{name, percent(f.LostToNetwork)}
		for _, level := range f.Levels {
			row = append(row, gbps(level.Gbps))
		}
		rows = append(rows, append(row, percent(f.Busy), clock(f.MeanWait), clock(f.Levels[0].MeanWait), clock(f.MeanTurnaround), fmt.Sprint(f.Held)))
	}
	return rows
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func gbps(rate float64) string {
	if rate == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f", rate)
}

func clock(seconds float64) string {
	if seconds < 2*3600 {
		return fmt.Sprintf("%.1f min", seconds/60)
	}
	return fmt.Sprintf("%.1f h", seconds/3600)
}
