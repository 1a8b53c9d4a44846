package replay

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/place"
	"sfabric/topology"
)

// Stock is a model of one way that Slurm picks hosts without sfabric.
type Stock func(job *Job, free *bitset.BitSet) []int

// Allocate never holds a job back.
func (pick Stock) Allocate(_ uint32, job *Job, free *bitset.BitSet, _ float64) ([]int, error) {
	return pick(job, free), nil
}

// Release has nothing to do: these policies look only at the free hosts.
func (Stock) Release(uint32, float64) error { return nil }

// BeginPass has nothing to do.
func (Stock) BeginPass([]int, float64) {}

// Waits is empty.
func (Stock) Waits() Waits { return nil }

// Plan picks among the first hosts to come free.
func (pick Stock) Plan(_ uint32, job *Job, offered *bitset.BitSet, v View, _ float64) (*bitset.BitSet, float64) {
	start, byThen := v.Now, offered.Intersection(v.Free)
	if missing := job.Nodes - int(byThen.Count()); missing > 0 {
		busy := place.Members(offered.Difference(v.Free))
		ends := make([]float64, len(busy))
		for i, h := range busy {
			ends[i] = v.Until[h]
		}
		slices.Sort(ends)
		start = max(ends[missing-1], v.Now+1)
		for _, h := range busy {
			byThen.SetTo(uint(h), v.Until[h] <= start)
		}
	}
	hosts := bitset.New(offered.Len())
	for _, h := range pick(job, byThen) {
		hosts.Set(uint(h))
	}
	return hosts, start
}

// span is a range of hosts, of which some are free.
type span struct{ first, end, free int }

// bestFit appends hosts from the tightest span that holds all that are still
// wanted, and while there is none, from the span with the most.
func bestFit(hosts []int, want int, spans []span, free *bitset.BitSet) []int {
	slices.SortStableFunc(spans, func(a, b span) int { return b.free - a.free })
	for ; len(hosts) < want && len(spans) > 0; spans = spans[1:] {
		from := spans[0]
		for _, s := range spans {
			if s.free < want-len(hosts) {
				break
			}
			if s.free < from.free {
				from = s
			}
		}
		for h, ok := free.NextSet(uint(from.first)); ok && int(h) < from.end && len(hosts) < want; h, ok = free.NextSet(h + 1) {
			hosts = append(hosts, int(h))
		}
	}
	return hosts
}

// Flat models select/cons_tres with no topology, on nodes numbered in the order of
// their switches: it takes the best-fitting runs of consecutive free nodes.
func Flat() Stock {
	var runs []span
	return func(job *Job, free *bitset.BitSet) []int {
		runs = runs[:0]
		for first, ok := free.NextSet(0); ok; {
			end, found := free.NextClear(first)
			if !found {
				end = free.Len()
			}
			runs = append(runs, span{int(first), int(end), int(end - first)})
			first, ok = free.NextSet(end)
		}
		return bestFit(make([]int, 0, job.Nodes), job.Nodes, runs, free)
	}
}

// Tree models topology/tree: the lowest switch that holds the job, the tightest
// of those, and under it the fewest leaves. It returns nil if the job does not fit.
func Tree(tree *topology.Tree) Stock {
	counts, heights := make([]int, len(tree.Groups)), make([]int, len(tree.Groups))
	var leaves []span
	return func(job *Job, free *bitset.BitSet) []int {
		clear(counts)
		top := topology.NoGroup
		for g := len(tree.Groups) - 1; g >= 0; g-- {
			group := &tree.Groups[g]
			if len(group.Children) == 0 {
				counts[g] = int(free.OnesBetween(uint(group.First), uint(group.End)))
			}
			if group.Parent != topology.NoGroup {
				counts[group.Parent] += counts[g]
				heights[group.Parent] = max(heights[group.Parent], heights[g]+1)
			}
			if counts[g] >= job.Nodes && (top == topology.NoGroup || cmp.Or(heights[g]-heights[top], counts[g]-counts[top]) <= 0) {
				top = g
			}
		}
		if top == topology.NoGroup {
			return nil
		}
		leaves = leaves[:0]
		for g := top; g < len(tree.Groups) && tree.Groups[g].First < tree.Groups[top].End; g++ {
			if group := &tree.Groups[g]; len(group.Children) == 0 && counts[g] > 0 && group.First >= tree.Groups[top].First {
				leaves = append(leaves, span{group.First, group.End, counts[g]})
			}
		}
		return bestFit(make([]int, 0, job.Nodes), job.Nodes, leaves, free)
	}
}

// Tuned models Tree with a node feature for each generation, which levels 1 and 2
// try from the fastest and the others from the slowest.
func Tuned(tree *topology.Tree) Stock {
	pick, slowestFirst := Tree(tree), Generations(tree)
	fastestFirst := slices.Clone(slowestFirst)
	slices.Reverse(fastestFirst)
	within := bitset.New(uint(len(tree.Hosts)))
	return func(job *Job, free *bitset.BitSet) []int {
		order := slowestFirst
		if job.Level < place.DefaultLevel {
			order = fastestFirst
		}
		for _, generation := range order {
			free.Copy(within)
			if within.InPlaceIntersection(generation); int(within.Count()) >= job.Nodes {
				return pick(job, within)
			}
		}
		return pick(job, free)
	}
}

// Generations groups hosts, slowest first, by their leaf's median rate: a feature
// is set from what was bought, and does not follow a cable that has degraded.
func Generations(tree *topology.Tree) (sets []*bitset.BitSet) {
	byRate := map[float64]*bitset.BitSet{}
	for _, leaf := range tree.Groups {
		if len(leaf.Children) > 0 || leaf.First == leaf.End {
			continue
		}
		hosts := slices.SortedFunc(slices.Values(tree.Hosts[leaf.First:leaf.End]), func(a, b topology.Host) int { return cmp.Compare(a.Gbps, b.Gbps) })
		rate := hosts[len(hosts)/2].Gbps
		if byRate[rate] == nil {
			byRate[rate] = bitset.New(uint(len(tree.Hosts)))
		}
		byRate[rate].FlipRange(uint(leaf.First), uint(leaf.End))
	}
	for _, rate := range slices.Sorted(maps.Keys(byRate)) {
		sets = append(sets, byRate[rate])
	}
	return sets
}
