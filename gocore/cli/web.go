package cli

import (
	"context"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"

	"sfabric/gocore/batch"
	"sfabric/gocore/slurmconf"
	"sfabric/gocore/web"
	"sfabric/topology"
)

func init() {
	cmd := &cobra.Command{
		Use:   "web",
		Short: "Serve a page with the fabric, jobs, bandwidth, nodes, clusters and batches",
		Long: `Serve a page on loopback until interrupted, and print its address. The page acts as
you: it shows what your own commands would show, and submits batches from this
directory. Whoever has the token in the address can do the same, so keep it to yourself.

With --from or --db it draws that fabric, and needs no Slurm.`,
		Example: "  sfabric web\n  sfabric web --port 8400\n  sfabric web --from fabric.txt",
		Args:    cobra.NoArgs,
	}
	src := addSource(cmd)
	port := cmd.Flags().Uint16("port", 0, "listen on this `PORT` of 127.0.0.1 (default any free one)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		server, err := prepareWeb(cmd, src)
		if err != nil {
			return err
		}
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(*port)})
		if err != nil {
			return fmt.Errorf("%w; choose another --port, or leave it out", err)
		}
		url, host := server.URL(listener), "HOST"
		if name, err := os.Hostname(); err == nil {
			host = name
		}
		if err := report(cmd, map[string]string{"url": url}, func(p *page) {
			p.line("Open %s", url)
			p.line("From another machine, first run: ssh -N -L %d:%s %s", listener.Addr().(*net.TCPAddr).Port, listener.Addr(), host)
			p.line("The address lets its holder submit jobs as you. Ctrl-C stops the page.")
		}); err != nil {
			return err
		}
		return server.Serve(cmd.Context(), listener)
	}
	Sfabric.AddCommand(cmd)
	serveHooks = append(serveHooks, func(_ context.Context, s serving) error {
		storedAtlas().Register(s.server, s.conf)
		return nil
	})
}

func prepareWeb(cmd *cobra.Command, src *source) (*web.Server, error) {
	dir, err := batch.WorkDir()
	if err != nil {
		return nil, err
	}
	findSite := func() (web.Site, error) {
		d, err := findDoor()
		return web.Site{Site: d.Site, Conf: d.conf, Config: d.config}, err
	}
	if !src.given() {
		_, err := src.slurmConf()
		return web.NewServer(storedAtlas(), findSite, dir), err
	}
	site, err := src.load(cmd)
	if err != nil {
		return nil, err
	}
	atlas := &web.Atlas{Fixed: true, Foreign: site.Slurm == nil}
	atlas.Load = func(*slurmconf.Conf) (*topology.Fabric, topology.Naming, *topology.Tree, error) {
		return site.Fabric, site.Naming, site.Tree, nil
	}
	return web.NewServer(atlas, findSite, dir), nil
}

func storedAtlas() *web.Atlas {
	return &web.Atlas{Load: func(conf *slurmconf.Conf) (*topology.Fabric, topology.Naming, *topology.Tree, error) {
		site, err := storedSite.current(conf)
		if err != nil {
			return nil, topology.Naming{}, nil, err
		}
		return site.Fabric, site.Naming, site.Tree, nil
	}}
}
