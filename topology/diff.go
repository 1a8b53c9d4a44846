package topology

import (
	"cmp"
	"fmt"
	"slices"
)

// Change is one difference between two fabrics.
type Change struct {
	// Kind is added, removed, missing (but kept at its place), renamed, moved or rate.
	Kind string `json:"kind"`
	// Type is switch, adapter or cable.
	Type   string `json:"type"`
	Name   string `json:"name"`
	Detail string `json:"detail,omitempty"`
}

// Diff lists what differs. A switch that comes or goes stands for its trunks too.
// Adapters are compared by port GUID, so a -p report compares with a plain discovery.
func Diff(before, after *Fabric) []Change {
	was, is := before.items(), after.items()
	var changes []Change
	note := func(kind string, it item, f *Fabric, detail string) {
		changes = append(changes, Change{kind, it.kind, it.name(f), detail})
	}
	for key, old := range was {
		now, stays := is[key]
		switch {
		case !stays && !old.implied(is):
			note("removed", old, before, old.place(before))
		case stays && now.missing && !old.missing && now.kind != "cable":
			note("missing", now, after, "keeps its last known place")
		}
	}
	for key, now := range is {
		old, known := was[key]
		if !known && !now.implied(was) || known && old.missing && !now.missing && now.kind != "cable" {
			note("added", now, after, now.place(after))
		}
		if !known {
			continue
		}
		if a, b := old.description(before), now.description(after); a != b {
			note("renamed", now, after, fmt.Sprintf("%q -> %q", a, b))
		}
		if old.A.GUID != now.A.GUID || old.A.Port != now.A.Port {
			note("moved", now, after, before.PortLabel(old.A)+" -> "+after.PortLabel(now.A))
		}
		if old.Rate != now.Rate {
			note("rate", now, after, fmt.Sprintf("%v -> %v", old.Rate, now.Rate))
		}
	}
	slices.SortFunc(changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(b.Type, a.Type), CompareNames(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Detail, b.Detail))
	})
	return changes
}

// item is a switch (at B), an adapter's port with its cable, or a cable between switches.
type item struct {
	Cable
	kind    string
	missing bool
}

type itemKey struct {
	a, b         GUID
	portA, portB uint16
}

func (f *Fabric) items() map[itemKey]item {
	items := make(map[itemKey]item, len(f.Cables))
	for i, d := range f.Devices {
		if d.Kind == Switch {
			items[itemKey{b: d.GUID}] = item{Cable{B: End{Device: int32(i)}}, "switch", d.MissingSince != 0}
		}
	}
	for _, c := range f.Cables {
		if f.Devices[c.B.Device].Kind == Switch {
			items[itemKey{c.A.GUID, c.B.GUID, c.A.Port, c.B.Port}] = item{c, "cable", !f.Present(c)}
		} else {
			items[itemKey{b: c.B.GUID, portB: c.B.Port}] = item{c, "adapter", !f.Present(c)}
		}
	}
	return items
}

// implied reports whether this is a cable of a switch that the other fabric lacks.
func (it item) implied(other map[itemKey]item) bool {
	_, hasA := other[itemKey{b: it.A.GUID}]
	_, hasB := other[itemKey{b: it.B.GUID}]
	return it.kind == "cable" && (!hasA || !hasB)
}

func (it item) name(f *Fabric) string {
	if it.kind == "cable" {
		return f.CableLabel(it.Cable)
	}
	return f.Label(it.B.Device)
}

func (it item) description(f *Fabric) string {
	if it.kind == "cable" {
		return ""
	}
	return f.Devices[it.B.Device].Description
}

func (it item) place(f *Fabric) string {
	switch it.kind {
	case "adapter":
		return fmt.Sprintf("%v at %s", it.Rate, f.PortLabel(it.A))
	case "cable":
		return it.Rate.String()
	}
	return ""
}
