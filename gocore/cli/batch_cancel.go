package cli

import (
	"cmp"

	"github.com/spf13/cobra"
)

func batchCancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel [BATCH]",
		Short: "Stop a batch",
		Long: `Cancel a batch's pending and running subtasks on every cluster, and stop any --wait
or web page from submitting more of it. What is done stays done, and sfabric batch
retry runs the rest. BATCH is as for sfabric batch status.`,
		Example: "  sfabric batch cancel\n  sfabric batch cancel 3f9c2a71b0de",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			b, err := findBatch(args)
			if err != nil {
				return err
			}
			c, err := b.Cancel(cmd.Context())
			return cmp.Or(err, report(cmd, c, func(p *page) {
				p.line("Batch %s: cancelled %d pending or running subtasks; %d were never submitted.", c.ID, c.Cancelled, c.Unsubmitted)
				if c.Cancelled+c.Unsubmitted > 0 {
					p.line("Run what is missing with: sfabric batch retry %s", c.ID)
				}
			}))
		},
	}
}
