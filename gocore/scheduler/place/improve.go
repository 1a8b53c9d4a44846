package place

import (
	"math/rand/v2"
	"slices"

	"sfabric/topology"
)

// improve moves some of a job's hosts from one leaf to another, and keeps each move that
// lowers the price. Which cables a job loads depends on its exact shape, which no estimate
// foresees. The moves are drawn from a fixed seed, so the result is the same every time.
func (m *Machine) improve(r *Request, best priced) priced {
	if m.staticChance < moveChance || best.span.leaves == 1 || r.Room != nil {
		return best
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range min(int(mostMoves), int(moveWork)/(len(best.hosts)*best.span.leaves)) {
		if best.linkCost < leastLinkCost {
			break
		}
		hosts := m.move(r, best.hosts, random)
		if hosts == nil {
			continue
		}
		if p := m.price(r, hosts); r.compare(p, best) < 0 {
			if p = m.addLinks(r, p); r.compare(p, best) < 0 {
				best = p
			}
		}
	}
	return best
}

// move returns other hosts for the job, or nil if the move that it drew cannot be made.
// They are of the same classes.
func (m *Machine) move(r *Request, hosts []int, random *rand.Rand) []int {
	anyOwn := func() int { return hosts[random.IntN(len(hosts))] }
	host := anyOwn()
	from, to := m.Tree.Hosts[host].Leaf, m.Tree.Hosts[anyOwn()].Leaf
	if pod := m.Tree.Groups[to].Parent; pod != topology.NoGroup && random.Float64() < pOther {
		leaves := m.Tree.Groups[pod].Children
		to = leaves[random.IntN(len(leaves))]
	}
	if to == from || m.heights[to] > 0 {
		return nil
	}
	stays := func(h int) bool {
		_, own := slices.BinarySearch(hosts, h)
		return m.classOf[h] != m.classOf[host] || own != (m.Tree.Hosts[h].Leaf == from) || r.Required != nil && r.Required.Test(uint(h))
	}
	taken := slices.DeleteFunc(m.appendUnder(nil, to, r.Free), stays)
	if len(taken) == 0 {
		return nil
	}
	given := slices.DeleteFunc(m.appendUnder(nil, from, r.Free), stays)
	count := min(len(given), len(taken))
	if count == 0 {
		return nil
	}
	if random.Float64() < pPart {
		count = 1 + random.IntN(count)
	}
	given = given[len(given)-count:]
	moved := slices.DeleteFunc(slices.Clone(hosts), func(h int) bool { return h >= given[0] && slices.Contains(given, h) })
	moved = append(moved, taken[:count]...)
	slices.Sort(moved)
	return moved
}
