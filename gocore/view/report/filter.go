package report

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/site/stored"
	"sfabric/gocore/view/crossing"
	"sfabric/gocore/view/explain"
	"sfabric/topology"
	"sfabric/topology/hostlist"
	"sfabric/topology/store"
)

// filter tests jobs against a query.
type filter struct {
	Query
	viewer explain.Viewer

	// nodes is nil if the query has no use for jobs' nodes, and fabric if none for the fabric.
	nodes  *crossing.Nodes
	wanted bitset.BitSet
	fabric *crossing.Map
	// target is the query's cable or switch, if any. Under static routes, anyRoute is the same under any.
	target, anyRoute *crossing.Target
	// recabled is when the fabric that is used was first seen, if there was one before it.
	recabled time.Time
	// removed is when the target was first missed, if it is gone.
	removed time.Time

	// These count jobs for the notes.
	byOtherRoutes, beforeRecabling, offFabric int
}

// match is a job that passed.
type match struct {
	*history.Brief
	hosts []int
	basis crossing.Basis
}

func newFilter(source explain.Source, q Query, viewer explain.Viewer) (*filter, error) {
	f := &filter{Query: q, viewer: viewer}
	names, err := hostlist.ExpandAtMost(q.Nodes, hostlist.MaxSlurmNodes)
	switch {
	case err != nil:
		return nil, err
	case q.Cable != "" && q.Switch != "":
		return nil, errors.New("give a cable or a switch, not both")
	case q.needsFabric():
		if err := f.loadFabric(source); err != nil {
			return nil, err
		}
		f.nodes = f.fabric.Nodes
	case q.Nodes != "" || q.By == "node":
		f.nodes = crossing.NewNodes(&topology.Tree{})
	}
	for _, name := range names {
		f.wanted.Set(uint(f.nodes.Number(name)))
	}
	return f, nil
}

// loadFabric takes the newest stored fabric that has the target, since a cable that
// people ask about has often died or been pulled.
func (f *filter) loadFabric(source explain.Source) error {
	site, err := source.Stored()
	if err != nil {
		return err
	}
	path := filepath.Join(source.StateDir, store.FileName)
	discoveries, _ := store.History(path) // Stored has just read that file
	back, notFound := 0, f.aim(site)
	for err = notFound; err != nil; err = f.aim(site) {
		back++
		if back >= len(discoveries) {
			return notFound
		}
		if site, err = site.Earlier(path, back); err != nil {
			return notFound
		}
		f.removed = discoveries[back-1].Time
	}
	if back+1 < len(discoveries) {
		f.recabled = discoveries[back].Time
	}
	return nil
}

// aim finds the target in a fabric.
func (f *filter) aim(site *stored.Site) (err error) {
	f.fabric = crossing.New(site, f.AnyRoute)
	var cables []int
	switch {
	case f.Cable != "":
		cables, err = f.fabric.FindCables(f.Cable)
	case f.Switch != "":
		cables, err = f.fabric.FindSwitch(f.Switch)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	if f.target = f.fabric.Target(cables); f.fabric.Routed {
		f.anyRoute = crossing.New(site, true).Target(cables)
	}
	return nil
}

func allows[T comparable](wanted []T, value T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

func (f *filter) match(b *history.Brief) (m match, matches bool) {
	if !f.viewer.Sees(b.User, b.Account) || !allows(f.Users, b.User) || !allows(f.Accounts, b.Account) || !allows(f.Levels, b.Level) {
		return m, false
	}
	if m.Brief = b; f.nodes != nil {
		m.hosts = f.nodes.Hosts(b.Nodes)
	}
	if f.Nodes != "" && !slices.ContainsFunc(m.hosts, func(host int) bool { return f.wanted.Test(uint(host)) }) {
		return m, false
	}
	if f.fabric == nil {
		return m, true
	}
	if !f.removed.IsZero() && b.Started > f.removed.Unix() {
		return m, false
	}
	if len(f.nodes.Known(m.hosts)) < len(m.hosts) {
		f.offFabric++
	}
	if f.target != nil {
		if m.basis = f.target.CrossedBy(m.hosts); m.basis == "" {
			if f.anyRoute != nil && f.anyRoute.CrossedBy(m.hosts) != "" {
				f.byOtherRoutes++
			}
			return m, false
		}
	}
	if b.Started < f.recabled.Unix() {
		f.beforeRecabling++
	}
	return m, true
}

func (f *filter) notes() []string {
	notes := []string{}
	note := func(holds bool, format string, args ...any) {
		if holds {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	note(!f.viewer.All, "Only your own jobs and those of accounts that you coordinate count: PrivateData hides the rest, or Slurm does not answer.")
	if f.fabric == nil {
		return notes
	}
	const inferred = "Nodes and times are recorded. Cables and switches are inferred from "
	note(f.fabric.Routed, inferred+"today's routes, which may have changed since a job ran.")
	note(!f.fabric.Routed, inferred+"the cabling: a job with nodes on both sides of a cable may have crossed it.")
	note(f.byOtherRoutes > 0, "Jobs that would have crossed it only under other routes: %d. --any-route counts them too.", f.byOtherRoutes)
	note(!f.removed.IsZero(), "It has been gone from the fabric since %s, so the cabling before then is used, and later jobs are left out.",
		f.removed.Local().Format(time.DateTime))
	note(f.beforeRecabling > 0, "Jobs that started before the fabric changed at %s: %d. See sfabric topo diff.",
		f.recabled.Local().Format(time.DateTime), f.beforeRecabling)
	note(f.offFabric > 0, "Jobs with nodes that the fabric does not know: %d. Those nodes' traffic is left out.", f.offFabric)
	return notes
}
