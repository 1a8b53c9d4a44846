package crossing

// mostCachedHops bounds a routeCache to 64 MiB.
const mostCachedHops = 16 << 20

// routeCache keeps the routes from the leaves that are asked about often, since
// following the tables for each pair of a million jobs' nodes takes seconds.
type routeCache struct {
	leaves []leafRoutes
	hops   int
}

type leafRoutes struct {
	// followed counts the routes that were followed without the cache.
	followed int
	// The route to a host is cables[first[host]:first[host+1]].
	first, cables []int32
}

// addRoutes is addPaths for a Map that is Routed.
func (m *Map) addRoutes(leaf int, to []int) {
	if m.routes.leaves == nil {
		m.routes.leaves = make([]leafRoutes, len(m.site.Tree.Groups))
	}
	from := &m.routes.leaves[leaf]
	if from.first == nil {
		if from.followed += len(to); from.followed < m.known || m.routes.hops > mostCachedHops {
			m.addPaths(leaf, to)
			return
		}
		m.cacheRoutes(leaf, from)
	}
	for _, host := range to {
		for _, cable := range from.cables[from.first[host]:from.first[host+1]] {
			m.links.add(int(cable))
		}
	}
}

func (m *Map) cacheRoutes(leaf int, from *leafRoutes) {
	from.first = make([]int32, m.known+1)
	for host := range m.known {
		from.cables = m.model.AppendPath(from.cables, leaf, host)
		from.first[host+1] = int32(len(from.cables))
	}
	for i, link := range from.cables {
		from.cables[i] = int32(m.linkOf(link))
	}
	m.routes.hops += len(from.cables) + len(from.first)
}
