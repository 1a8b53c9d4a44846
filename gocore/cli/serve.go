package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"sfabric/gocore/collector"
	"sfabric/gocore/config"
	"sfabric/gocore/serve"
)

// serving is a sfabric serve that is about to listen.
type serving struct {
	door
	server *serve.Server
	nodes  *collector.Collector
}

// serveHooks lets a command add, in its init, the calls that it needs answered:
// with serve.Handle, or on server.Plain. The context ends when serving does.
var serveHooks []func(context.Context, serving) error

func init() {
	Sfabric.AddCommand(&cobra.Command{
		Use:   "serve",
		Short: "Collect the agents' reports for the plugin, and answer other machines",
		Long: `Collect the reports of sfabric agent and write them under StateSaveLocation,
where the plugin reads them. Also answer sfabric commands on other machines.

Run it as SlurmUser on each SlurmctldHost. It listens on the port under [serve] in
fabric.toml, 6830 by default, and MUNGE authenticates every caller.`,
		Example: "  systemctl enable --now sfabric-serve\n  sfabric serve",
		Args:    cobra.NoArgs,
		RunE:    runServe,
	})
}

func runServe(cmd *cobra.Command, _ []string) error {
	logTo(cmd)
	s, err := prepareServing()
	if err != nil {
		return err
	}
	listener, err := (&net.ListenConfig{KeepAlive: -1}).Listen(cmd.Context(), "tcp", s.Listen)
	if err != nil {
		return fmt.Errorf("%w; stop the other sfabric serve, or set port or listen under [serve] in %s", err, config.FileName)
	}
	for _, hook := range serveHooks {
		if err := hook(cmd.Context(), s); err != nil {
			return err
		}
	}
	go s.nodes.Run(cmd.Context())
	slog.Info("listening", "address", s.Listen, "state", s.conf.StateDir())
	return s.server.Serve(cmd.Context(), listener)
}

func prepareServing() (s serving, err error) {
	if s.door, err = findDoor(); err != nil {
		return s, err
	}
	if err := unix.Access(s.conf.StateDir(), unix.W_OK); err != nil {
		return s, fmt.Errorf("cannot write in StateSaveLocation, %s: %w; run this as SlurmUser on the controller", s.conf.StateDir(), err)
	}
	if s.nodes, err = collector.New(s.conf, s.config.Nodes); err != nil {
		return s, err
	}
	storedSite.config = s.config
	s.server = serve.NewServer(s.Site)
	s.nodes.Register(s.server)
	return s, nil
}

// logTo makes --json apply to a daemon's log.
func logTo(cmd *cobra.Command) {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		slog.SetDefault(slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil)))
	}
}
