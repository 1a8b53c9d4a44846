package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/site/config"
	"sfabric/gocore/site/stored"
	"sfabric/gocore/view/explain"
)

func explainCommand() *cobra.Command {
	var since string
	cmd := &cobra.Command{
		Use:   "explain [JOB]",
		Short: "Say why a job got its nodes or what it waits for, or sum up all jobs",
		Long: `With a job, show its nodes, their bottleneck and the sets that lost to them, or what
it waits for. With none, sum up each level, and what shadow mode would have gained.

Root and SlurmUser read the history under StateSaveLocation. Others ask sfabric serve,
which shows what Slurm's PrivateData would show them. All rates are modelled.`,
		Example: "  sfabric explain 1234\n  sfabric explain 1234_7 --json\n  sfabric explain --since 24h",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			from, err := parseMoment("--since", since)
			if err != nil {
				return err
			}
			local, err := findClientToAsk(cmd)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return explainTotals(cmd, local.history(), explain.Span{Since: from})
			}
			return explainJob(cmd, local.history(), args[0])
		},
	}
	cmd.Flags().StringVar(&since, "since", "", "sum up only the jobs that started after a `TIME`: 7d or 12h ago, or 2027-03-01")
	return cmd
}

func (local client) history() explain.Source {
	cache := &stored.Cache{Config: config.NewReloader(configPath(local.conf))}
	return explain.Source{StateDir: local.conf.StateDir(), Site: local.Site, Stored: func() (*stored.Site, error) { return cache.Current(local.conf) }}
}

func explainJob(cmd *cobra.Command, source explain.Source, job string) error {
	id, err := history.ParseJobID(job)
	if err != nil {
		return err
	}
	e, err := source.Explain(cmd.Context(), id)
	if err != nil {
		return err
	}
	return report(cmd, e, func(p *page) {
		p.row("Job", strings.TrimSpace(e.Job+" "+e.State))
		switch {
		case e.Placement != nil:
			printPlacement(p, e.Placement)
		case e.NoPlacement != "":
			p.row("Comment", cmp.Or(e.Comment, "none"))
			p.row("No details", e.NoPlacement)
		default:
			p.row("Slurm's reason", e.Reason)
			p.row("sfabric", cmp.Or(e.Comment, "does not hold it back"))
			if !e.PlannedStart.IsZero() {
				p.row("Planned start", e.PlannedStart.Format(time.DateTime))
			}
		}
	})
}

func printPlacement(p *page, r *history.Record) {
	p.row("Started", r.Started.Local().Format(time.DateTime))
	p.row("Nodes", r.Nodes)
	p.row("Traffic", cmp.Or(r.Traffic, "not given"))
	if assumed := r.Assumed(); assumed != "" {
		p.row("Assumed", assumed)
	}
	p.row("Outcome", r.Summary())
	if r.Shadow != nil {
		p.row("sfabric's choice", r.Shadow.Nodes+", bottleneck "+r.Shadow.Bottleneck)
	}
	if r.Chosen != nil {
		p.line("")
		printRanking(p, *r.Chosen, r.RunnersUp)
	}
}

func explainTotals(cmd *cobra.Command, source explain.Source, span explain.Span) error {
	levels, err := source.Totals(cmd.Context(), span)
	if err != nil {
		return err
	}
	return report(cmd, map[string]any{"levels": levels}, func(p *page) {
		if len(levels) == 0 {
			p.line("The history has no job of more than one node on a known fabric.")
			return
		}
		p.row("LEVEL", "JOBS", "Gb/s", "ASKING JOBS", "ASKED", "GOT", "FELL SHORT", "IN SHADOW", "CONS_TRES GAVE", "SFABRIC WOULD", "GAIN")
		for _, l := range levels {
			gain := "-"
			if l.ShadowJobs > 0 {
				gain = fmt.Sprintf("%.2fx", l.ShadowGbps/l.StockGbps)
			}
			p.row(l.Level, l.Jobs, gbpsOrDash(l.Gbps), l.AskingJobs, gbpsOrDash(l.AskedGbps), gbpsOrDash(l.GivenGbps), l.Short,
				l.ShadowJobs, gbpsOrDash(l.StockGbps), gbpsOrDash(l.ShadowGbps), gain)
		}
		p.line("")
		p.line("Rates are modelled Gb/s at each job's start, for jobs of several nodes, weighted by nodes.")
	})
}

func gbpsOrDash(gbps float64) string {
	if gbps == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f", gbps)
}
