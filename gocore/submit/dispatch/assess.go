package dispatch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sfabric/gocore/site/config"
)

// assessment is one job set against what one cluster published.
type assessment struct {
	job
	has     *Capacity
	profile config.Profile
	offer   Offer
	// groups holds the nodes that the job could use.
	groups []Group
	// lacks says what the cluster seems not to have. It filters only if Slurm agrees.
	lacks []string
}

// assess fills in all of an offer but the wait, which Slurm gives.
func assess(j job, c Cluster, profile config.Profile) *assessment {
	a := &assessment{job: j, has: c.Capacity, profile: profile, groups: c.Capacity.Groups, offer: Offer{Cluster: c.Name,
		Freshness: c.Freshness, StartupSeconds: c.Capacity.StartupSeconds, TransferSeconds: c.Capacity.transferSeconds(j)}}
	a.narrowToOptions()
	a.offer.Affinity = a.affinity()
	a.offer.Room = a.room(profile)
	return a
}

// withUnavailable assesses the job as if the nodes that are down or drained were
// back. It returns nil unless the job would then fit, and could use some of them.
func (a *assessment) withUnavailable() *assessment {
	mended := *a.has
	mended.Groups = slices.Concat(a.has.Groups, a.has.Unavailable)
	later := assess(a.job, Cluster{Name: a.offer.Cluster, Freshness: a.offer.Freshness, Capacity: &mended}, a.profile)
	if later.lacks != nil || later.offer.Filtered != "" || a.lacks == nil && CountNodes(later.groups) == CountNodes(a.groups) {
		return nil
	}
	later.offer.NodesDown = true
	return later
}

// narrow keeps the groups that pass, and reports whether there are any. If there
// are none it keeps them all, so that later needs are judged too.
func (a *assessment) narrow(pass func(Group) bool) bool {
	passed := slices.DeleteFunc(slices.Clone(a.groups), func(g Group) bool { return !pass(g) })
	if len(passed) > 0 {
		a.groups = passed
	}
	return len(passed) > 0
}

func (a *assessment) lack(format string, args ...any) {
	a.lacks = append(a.lacks, fmt.Sprintf(format, args...))
}

func (a *assessment) narrowToOptions() {
	if len(a.groups) == 0 {
		a.lack("no node is up")
		return
	}
	partitions := cmp.Or(a.options.Value("partition"), a.has.DefaultPartition)
	if !a.narrow(func(g Group) bool {
		return slices.ContainsFunc(strings.Split(partitions, ","), func(p string) bool { return slices.Contains(g.Partitions, p) })
	}) {
		a.lack("no node is up in a partition %q", partitions)
	}
	if features := a.options.Value("constraint"); !strings.ContainsAny(features, "|[(*") {
		for feature := range strings.FieldsFuncSeq(features, func(r rune) bool { return r == '&' || r == ',' }) {
			if !a.narrow(func(g Group) bool { return slices.Contains(g.Features, feature) }) {
				a.lack("no node has the feature %q", feature)
			}
		}
	}
	if a.gpuType != "" && !a.narrow(func(g Group) bool { return g.GPUs[a.gpuType] > 0 }) {
		a.lack("no node has a GPU of type %s", a.gpuType)
	}
	a.narrowToSize()
}

var resourceNames = [...]string{"CPUs", "MB of memory", "GPUs"}

func (a *assessment) narrowToSize() {
	for r, name := range resourceNames {
		if !a.narrow(func(g Group) bool { return g.Each[r] >= a.perNode[r] }) {
			most := slices.MaxFunc(a.groups, func(g, h Group) int { return cmp.Compare(g.Each[r], h.Each[r]) })
			a.lack("the job needs %.0f %s on a node, and the most is %.0f", a.perNode[r], name, most.Each[r])
		} else if total := totalsOf(a.groups)[r].Amount; total < a.total[r] {
			a.lack("the job needs %.0f %s, and there are %.0f", a.total[r], name, total)
		}
	}
	if nodes := CountNodes(a.groups); nodes < a.nodes {
		a.lack("the job needs %d nodes, and %d such are up", a.nodes, nodes)
	}
}

// CountNodes sums the groups' nodes.
func CountNodes(groups []Group) (nodes int) {
	for _, g := range groups {
		nodes += g.Nodes
	}
	return nodes
}

// affinity is the weighted mean of the similarities that the job cares about.
// Hardware or software that it cannot use at all filters the cluster out.
func (a *assessment) affinity() float64 {
	var sum, weights float64
	var unusable []string
	add := func(weight, similarity float64, ifZero string) {
		sum, weights = sum+weight*similarity, weights+weight
		if similarity == 0 && ifZero != "" {
			unusable = append(unusable, ifZero)
		}
	}
	// A node that has never booted has no known architecture.
	if a.Arch != "any" && len(a.groups) > 0 && !a.narrow(func(g Group) bool { return g.Arch == "" || g.Arch == a.Arch }) {
		add(1, 0, fmt.Sprintf("its CPUs are %s, not %s (see --arch)", a.groups[0].Arch, a.Arch))
	}
	if a.GPU != "" {
		add(2, a.pickGPU(), fmt.Sprintf("no GPU is known to stand in for %s", a.GPU))
	}
	for _, software := range a.Software {
		name, version, _ := strings.Cut(strings.ToLower(software), "=")
		add(1, softwareAffinity(name, version, a.has.Software),
			fmt.Sprintf("the job needs %s, and the cluster lists %s", software, cmp.Or(strings.Join(a.has.Software[name], ", "), "none")))
	}
	if a.gbps > 0 {
		add(1, min(1, a.has.GbpsFor(a.nodes)/a.gbps), "")
	}
	if a.offer.Filtered = strings.Join(unusable, "; "); unusable != nil {
		return 0
	}
	if weights == 0 {
		return 1
	}
	return sum / weights
}

// pickGPU finds the likest GPU and, where the cluster has others, steers the job to it.
func (a *assessment) pickGPU() float64 {
	similarity := func(g Group, kind string) float64 {
		if a.gpuType != "" && kind != a.gpuType || float64(g.GPUs[kind]) < a.perNode[gpus] {
			return 0
		}
		if identifyGPU(kind).vendor < 0 && !strings.EqualFold(kind, a.GPU) {
			kind = g.GPUModel
		}
		return GPUAffinity(a.GPU, kind)
	}
	best, bestKind := 0.0, ""
	for _, g := range a.groups {
		for _, kind := range slices.Sorted(maps.Keys(g.GPUs)) {
			if s := similarity(g, kind); s > best {
				best, bestKind = s, kind
			}
		}
	}
	if bestKind != "" && a.gpuType == "" {
		a.offer.Options = a.steer(bestKind)
	}
	a.narrow(func(g Group) bool { return similarity(g, bestKind) == best })
	return best
}

// room weighs, by the profile, the room in each resource that the job asks for.
// The demand is what runs, what is queued, and all the replicas. The job is
// counted in hardware that scores 1, so it takes less of a stronger cluster.
func (a *assessment) room(profile config.Profile) float64 {
	queued := float64(a.has.QueuedCPUs) / max(1, a.has.Totals.CPUs.Amount)
	var sum, weights float64
	for r, total := range totalsOf(a.groups) {
		if a.total[r] > 0 {
			// The least weight makes a profile that ignores these resources weigh them alike.
			weight := max(1e-9, float64([...]config.Factor{profile.CPU, profile.Memory, profile.GPU}[r]))
			sum += weight * Room(total.Scored, total.ScoredUsed+queued*total.Scored+float64(a.replicas)*a.total[r])
			weights += weight
		}
	}
	return sum / weights
}
