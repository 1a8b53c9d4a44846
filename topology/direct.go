package topology

// directGroups finds the hosts that are cabled to each other with no switch. A
// host passes on no other's traffic, so they are one group only if every two of them
// share a cable. It maps each adapter of such a group to the group's first, which
// then stands for a switch.
func (f *Fabric) directGroups(owners []Owner) map[int32]int32 {
	first := map[string]int{} // by host: its first adapter with such a cable
	var direct []Cable
	for _, c := range f.Cables {
		if a, b := owners[c.A.Device], owners[c.B.Device]; a.Match == Matched && b.Match == Matched && a.Host != b.Host {
			direct = append(direct, c)
			for _, end := range []End{c.A, c.B} {
				if _, known := first[owners[end.Device].Host]; !known {
					first[owners[end.Device].Host] = int(end.Device)
				}
			}
		}
	}
	if len(direct) == 0 {
		return nil
	}
	groups, pairs := newSets(len(f.Devices)), map[[2]int]bool{}
	for _, c := range direct {
		a, b := first[owners[c.A.Device].Host], first[owners[c.B.Device].Host]
		groups.join(a, b)
		pairs[[2]int{min(a, b), max(a, b)}] = true
	}
	hosts, cabledPairs := map[int]int{}, map[int]int{} // by group
	for _, host := range first {
		hosts[groups.find(host)]++
	}
	for pair := range pairs {
		cabledPairs[groups.find(pair[0])]++
	}
	standIn := map[int32]int32{}
	for _, c := range direct {
		if group := groups.find(first[owners[c.A.Device].Host]); cabledPairs[group] == hosts[group]*(hosts[group]-1)/2 {
			standIn[c.A.Device] = int32(group)
		}
	}
	return standIn
}
