package cli

import (
	"context"
	"time"

	"sfabric/gocore/metrics"
)

func init() {
	serveHooks = append(serveHooks, func(_ context.Context, s serving) error {
		stored := func() (metrics.Stored, error) {
			site, err := storedSite.current(s.conf)
			if err != nil {
				return metrics.Stored{}, err
			}
			return metrics.Stored{Fabric: site.Fabric, Tree: site.Tree, StaleAfter: time.Duration(site.Config.Fabric.StaleAfter)}, nil
		}
		source := metrics.Source{StateDir: s.conf.StateDir(), Stored: stored, Nodes: s.nodes, Refused: s.server.Refused}
		s.server.Plain.Handle("GET /metrics", source.Handler())
		return nil
	})
}
