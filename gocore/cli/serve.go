package cli

import (
	"log/slog"

	"sfabric/gocore/daemon"
	"sfabric/gocore/site/slurmconf"

	"github.com/spf13/cobra"
)

func serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Collect the agents' reports for the plugin, and answer other machines",
		Long: `Collect the reports of sfabric agent and write them under StateSaveLocation,
where the plugin reads them. Also answer sfabric commands on other machines.

Run it as SlurmUser on each SlurmctldHost. It listens on the port under [serve] in
fabric.toml, 6830 by default, and MUNGE authenticates every caller.`,
		Example: "  systemctl enable --now sfabric-serve\n  sfabric serve",
		Args:    cobra.NoArgs,
		RunE:    runServe,
	}
}

func runServe(cmd *cobra.Command, _ []string) error {
	logTo(cmd)
	conf, err := slurmconf.Read(slurmconf.Path())
	if err != nil {
		return err
	}
	return daemon.Run(cmd.Context(), conf)
}

// logTo makes --json apply to a daemon's log.
func logTo(cmd *cobra.Command) {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		slog.SetDefault(slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil)))
	}
}
