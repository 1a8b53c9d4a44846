package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"sfabric/gocore/site/config"
	"sfabric/gocore/site/stored"
	"sfabric/gocore/view/explain"
)

func explainCommand() *cobra.Command {
	var since string
	cmd := &cobra.Command{
		Use:   "explain [JOB]",
		Short: "Say what a job waits for, why it got its nodes and what slows it, or sum up all jobs",
		Long: `With a pending job, show what it waits for and until when. With one that has started,
show its rate then and now, the faults and the other jobs on its links, and the sets of
nodes that lost to its own. With none, sum up each level, and what shadow mode
would have gained.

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

func explainTotals(cmd *cobra.Command, source explain.Source, span explain.Span) error {
	summary, err := source.Summary(cmd.Context(), span.Since)
	if err != nil {
		return err
	}
	return report(cmd, summary, func(p *page) {
		if len(summary.Levels) == 0 {
			p.line("The history has no job of more than one node on a known fabric.")
			return
		}
		p.row("LEVEL", "JOBS", "Gb/s", "ASKING JOBS", "ASKED", "GOT", "FELL SHORT", "IN SHADOW", "CONS_TRES GAVE", "SFABRIC WOULD", "GAIN")
		for _, l := range summary.Levels {
			gain := "-"
			if l.ShadowJobs > 0 {
				gain = fmt.Sprintf("%.2fx", l.ShadowGbps/l.StockGbps)
			}
			p.row(l.Level, l.Jobs, gbpsOrDash(l.Gbps), l.AskingJobs, gbpsOrDash(l.AskedGbps), gbpsOrDash(l.GivenGbps), l.Short,
				l.ShadowJobs, gbpsOrDash(l.StockGbps), gbpsOrDash(l.ShadowGbps), gain)
		}
		p.line("")
		p.line("Rates are modelled Gb/s at each job's start, for jobs of several nodes, weighted by nodes.")
		if e := summary.Shadow; e != nil {
			p.line("%s That, and SFABRIC WOULD, are from a replay of %d jobs with sfabric placing them all.", e.Answer, e.Jobs)
		} else if summary.NoShadow != "" {
			p.line("%s", summary.NoShadow)
		}
	})
}

func gbpsOrDash(gbps float64) string {
	if gbps == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f", gbps)
}
