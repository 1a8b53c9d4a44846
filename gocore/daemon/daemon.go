// Package daemon is sfabric serve. It collects the agents' reports for the plugin,
// and answers the commands on machines that cannot read StateSaveLocation.
package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"net"

	"golang.org/x/sys/unix"

	"sfabric/gocore/node/collector"
	"sfabric/gocore/node/meter"
	"sfabric/gocore/site/config"
	"sfabric/gocore/site/serve"
	"sfabric/gocore/site/slurmconf"
	"sfabric/gocore/site/stored"
	"sfabric/gocore/submit/dispatch"
	"sfabric/gocore/view/explain"
	"sfabric/gocore/view/hostfile"
	"sfabric/gocore/view/metrics"
	"sfabric/gocore/view/report"
	"sfabric/gocore/view/web"
)

// Run serves until ctx ends.
func Run(ctx context.Context, conf *slurmconf.Conf) error {
	reloader := config.NewReloader(config.Beside(conf.Path))
	settings, err := reloader.Current()
	if err != nil {
		return err
	}
	address, err := serve.SiteOf(conf, settings.Serve)
	if err != nil {
		return err
	}
	if err := unix.Access(conf.StateDir(), unix.W_OK); err != nil {
		return fmt.Errorf("cannot write in StateSaveLocation, %s: %w; run this as SlurmUser on the controller", conf.StateDir(), err)
	}
	nodes, err := collector.New(conf, settings.Nodes)
	if err != nil {
		return err
	}
	listener, err := (&net.ListenConfig{KeepAlive: -1}).Listen(ctx, "tcp", address.Listen)
	if err != nil {
		return fmt.Errorf("%w; stop the other sfabric serve, or set port or listen under [serve] in %s", err, config.FileName)
	}

	server, cache := serve.NewServer(address), &stored.Cache{Config: reloader}
	fabric := func() (*stored.Site, error) { return cache.Current(conf) }
	server.HandleConfig(config.Beside(conf.Path))
	nodes.Register(server)
	hostfile.Register(server, fabric)
	history := explain.Source{StateDir: conf.StateDir(), Site: address, Stored: fabric}
	history.Register(server)
	report.Register(server, history, func(uid uint32) error { return address.MaySeeNodes(conf, uid) })
	(&web.Atlas{Load: cache.Current}).Register(server, conf)
	(&dispatch.Publisher{Server: server, Conf: conf, Config: reloader, Nodes: nodes, Fabric: fabric}).Start(ctx)
	server.Plain.Handle("GET /metrics", metrics.Source{StateDir: conf.StateDir(), Stored: fabric, Nodes: nodes, Refused: server.Refused}.Handler())

	go nodes.Run(ctx, reloader)
	go (&meter.Watcher{Nodes: nodes, Config: reloader, Fabric: fabric}).Run(ctx)
	slog.Info("listening", "address", address.Listen, "state", conf.StateDir())
	return server.Serve(ctx, listener)
}
