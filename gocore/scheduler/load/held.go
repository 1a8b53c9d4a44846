package load

import (
	"fmt"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/site/config"
)

// fault has a bit for each reason that a node is held: a resource over its
// threshold, a resource that has one and is unknown, and no heartbeat.
type fault uint16

const (
	over       = 0
	unreadable = resources
	silent     = 2 * resources
	faultKinds = silent + 1
)

// Held is the set of nodes that fail a threshold, or nil. Callers must not change it.
func (v *View) Held() *bitset.BitSet {
	if v.counts == [faultKinds]int{} {
		return nil
	}
	return v.held
}

// Why sums up Held in a line, or is empty.
func (v *View) Why() string {
	var parts []string
	for kind, count := range v.counts {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d with %s", count, v.describe(kind)))
		}
	}
	if parts == nil {
		return ""
	}
	return fmt.Sprintf("thresholds hold %d of %d nodes: %s", v.held.Count(), len(v.names), strings.Join(parts, ", "))
}

// WhyHeld lists the thresholds that one node fails.
func (v *View) WhyHeld(node int) []string {
	var reasons []string
	for kind := range faultKinds {
		if v.faults != nil && v.faults[node]&(1<<kind) != 0 {
			reasons = append(reasons, v.describe(kind))
		}
	}
	return reasons
}

func (v *View) describe(kind int) string {
	switch {
	case kind == silent:
		return "no heartbeat"
	case kind >= unreadable:
		return fmt.Sprintf("%s unknown", config.Resources[kind-unreadable])
	}
	return fmt.Sprintf("%s over %s", config.Resources[kind], v.limits[kind])
}

// judge brings a node's faults up to date.
func (v *View) judge(node int) {
	if v.faults == nil {
		return
	}
	now, before := v.faultsOf(node), v.faults[node]
	if now == before {
		return
	}
	for kind := range faultKinds {
		v.counts[kind] += int(now>>kind&1) - int(before>>kind&1)
	}
	v.faults[node] = now
	v.held.SetTo(uint(node), now != 0)
}

func (v *View) faultsOf(node int) (f fault) {
	if !v.Alive(node) {
		return 1 << silent
	}
	for r, limit := range v.limits {
		if limit == 0 {
			continue
		}
		if use := v.reported(node, r); !Known(use) {
			f |= 1 << (unreadable + r)
		} else if min(use+v.placed[node][r], 1) > float32(limit) {
			f |= 1 << (over + r)
		}
	}
	return f
}
