package topology

import "slices"

// collectiveGbps is what a collective gets of a host's rails. NCCL sends equal
// shares down the rails that it uses, and leaves out those that would slow the
// rest. So some number of the fastest rails all run at the rate of the last of them.
func collectiveGbps(rails []rail) (best float64) {
	for _, slowest := range rails[:min(len(rails), maxRails)] {
		used := 0.0
		for _, r := range rails {
			if r.nowGbps >= slowest.nowGbps {
				used++
			}
		}
		best = max(best, used*slowest.nowGbps)
	}
	return best
}

// limitToWeakestRail lowers the uplink rate of each leaf whose rails have unequal
// uplinks. A host cannot see past its own cable, so it sends as much down the
// rail with the fewest uplinks as down the others, and that one sets the pace.
func (f *Fabric) limitToWeakestRail(tree *Tree, hosts []machine, price func(Cable) float64) {
	leafOf := slices.Repeat([]int{NoGroup}, len(f.Devices))
	for i, g := range tree.Groups {
		for _, s := range g.Switches {
			if len(g.Children) == 0 && len(g.Switches) > 1 {
				leafOf[s] = i
			}
		}
	}
	// Switches of one leaf that are cabled together share their uplinks.
	stacks := newSets(len(f.Devices))
	for _, c := range f.Cables {
		if leaf := leafOf[c.A.Device]; f.Trunk(c) && leaf != NoGroup && leaf == leafOf[c.B.Device] {
			stacks.join(int(c.A.Device), int(c.B.Device))
		}
	}
	uplinkGbps := map[int]float64{} // by stack
	for _, c := range f.Cables {
		if f.Trunk(c) && leafOf[c.A.Device] != leafOf[c.B.Device] {
			uplinkGbps[stacks.find(int(c.A.Device))] += price(c)
			uplinkGbps[stacks.find(int(c.B.Device))] += price(c)
		}
	}
	for i, g := range tree.Groups {
		if len(g.Switches) == 0 || leafOf[g.Switches[0]] != i {
			continue
		}
		rails, allRails := map[int]float64{}, 0.0 // by stack
		for _, m := range hosts[g.First:g.End] {
			for _, r := range m.rails {
				rails[stacks.find(r.at)]++
				allRails++
			}
		}
		for stack, n := range rails {
			if uplinkGbps[stack] > 0 {
				tree.Groups[i].UplinkGbps = min(tree.Groups[i].UplinkGbps, uplinkGbps[stack]*allRails/n)
			}
		}
	}
}
