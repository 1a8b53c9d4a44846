package engine

import (
	"cmp"
	"slices"
)

// maxFabrics leaves room in a Plan for a proposal and a second round of fabrics.
const maxFabrics = (MaxAttempts - 1) / 2

// split reports whether the site has fabrics with no cable between them.
func (e *Engine) split() bool { return e.fabric != nil && len(e.fabric.tree.Roots) > 1 }

// anywhere lets cons_tres search the offers itself, one fabric at a time.
// narrowed is set if they are fewer than Slurm gave.
func (e *Engine) anywhere(q *Query, offers []Offer, narrowed bool) []Attempt {
	switch {
	case narrowed && len(offers) < q.Min:
		return nil
	case e.split() && q.Max > 1 && !e.namesSeveralFabrics(offers):
		return e.eachFabric(offers)
	case narrowed:
		return []Attempt{{Nodes: e.nodeSet(offers)}}
	}
	return []Attempt{{}}
}

// namesSeveralFabrics reports whether the job's own list of nodes spans them.
func (e *Engine) namesSeveralFabrics(offers []Offer) bool {
	named := unknown
	for _, o := range offers {
		if !o.Required {
			continue
		}
		if root := e.fabric.root(o.Node); named == unknown {
			named = root
		} else if root != unknown && root != named {
			return true
		}
	}
	return false
}

// eachFabric tries the fabrics that hold named nodes, and then those with the most
// room. Nodes that no fabric knows may be on any of them.
func (e *Engine) eachFabric(offers []Offer) []Attempt {
	type part struct {
		offers []Offer
		named  int
		room   float64
	}
	parts := make([]part, len(e.fabric.tree.Roots))
	var strangers []Offer
	for _, o := range offers {
		root := e.fabric.root(o.Node)
		if root == unknown {
			strangers = append(strangers, o)
			continue
		}
		p := &parts[root]
		if p.offers, p.room = append(p.offers, o), p.room+o.Room; o.Required {
			p.named++
		}
	}
	slices.SortStableFunc(parts, func(a, b part) int {
		return cmp.Or(b.named-a.named, cmp.Compare(b.room, a.room), len(b.offers)-len(a.offers))
	})
	var attempts []Attempt
	for i, p := range parts[:min(len(parts), maxFabrics)] {
		if i == 0 || p.offers != nil {
			attempts = append(attempts, Attempt{Nodes: e.nodeSet(append(p.offers, strangers...))})
		}
	}
	return attempts
}
