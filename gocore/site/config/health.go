package config

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"sfabric/topology/health"
)

const maxKnown = 1000

// Health is the [health] table.
type Health struct {
	// Quiet is how long a link must behave before it is trusted again.
	Quiet Duration `toml:"quiet"`
	// ReadCounters lets topo-rebuild read the switches' error counters.
	ReadCounters bool `toml:"read_counters"`
	// CountersCommand prints them. If it is empty, ibqueryerrors is run as Discover runs ibnetdiscover.
	CountersCommand Commands       `toml:"counters_command"`
	CountersTimeout Duration       `toml:"counters_timeout"`
	Known           []health.Known `toml:"known"`
}

func defaultHealth() Health {
	return Health{Quiet: Duration(time.Hour), ReadCounters: true, CountersTimeout: Duration(2 * time.Minute)}
}

func (h Health) validate() error {
	if len(h.Known) > maxKnown {
		return fmt.Errorf("there are more than %d; one with a host list as its subject covers many findings", maxKnown)
	}
	if slices.ContainsFunc(h.Known, func(k health.Known) bool { return k.Kind == "" }) {
		return errors.New(`each needs the kind that sfabric check prints, such as kind = "slow-cable"`)
	}
	return nil
}
