package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"sfabric/topology"
)

func topoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "topo",
		Short:   "Show, trace, compare and export the fabric",
		Example: "  sfabric topo show\n  sfabric topo path n001 n240",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(topoDiffCommand(), topoExportCommand(), topoPathCommand(), topoShowCommand())
	return cmd
}

func describeCounts(n topology.Counts) string {
	text := fmt.Sprintf("%d switches, %d adapters and %d cables", n.Switches, n.Adapters, n.Cables)
	if n.Missing > 0 {
		text += fmt.Sprintf(", with %d missing devices at their last known place", n.Missing)
	}
	return text
}
