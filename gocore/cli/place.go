package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/spf13/cobra"

	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/site/config"
	"sfabric/gocore/site/stored"
	"sfabric/topology"
	"sfabric/topology/hostlist"
)

// whatIf is the flags of sfabric place.
type whatIf struct {
	*source
	nodes, level                int
	traffic, bandwidth, floor   string
	nodelist, exclude, onlyFrom string
}

// placement is what sfabric place prints.
type placement struct {
	Nodes   []string      `json:"nodes"`
	Level   place.Level   `json:"level"`
	Traffic place.Traffic `json:"traffic,omitempty"`
	// ShortOfGbps is the floor or bandwidth asked for, if the set does not reach it.
	ShortOfGbps float64 `json:"short_of_gbps,omitempty"`
	place.Candidate
	RunnersUp []place.Candidate `json:"runners_up"`
}

func placeCommand() *cobra.Command {
	w := &whatIf{}
	cmd := &cobra.Command{
		Use:   "place",
		Short: "Show which nodes a job would get, and why",
		Long: `Show which nodes a job would get on an idle fabric, with its modelled bandwidth and
the sets that lost. It asks nothing of slurmctld; name busy nodes with --exclude.`,
		Example: `  sfabric place --nodes 16 --level 1
  sfabric place --from fabric.txt --nodes 64 --traffic alltoall --exclude 'n[001-100]'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return w.run(cmd) },
	}
	w.source = addSource(cmd)
	flags := cmd.Flags()
	flags.IntVarP(&w.nodes, "nodes", "N", 0, "the job's number of nodes")
	flags.IntVar(&w.level, "level", 0, "its service level, from 1 (first call on bandwidth) to 5 (default: the site's, 3)")
	flags.StringVar(&w.traffic, "traffic", "", "alltoall, halo or allreduce")
	flags.StringVar(&w.bandwidth, "bandwidth", "", "derive the level from a `RATE`, such as 100G, as the hint bandwidth= does")
	flags.StringVar(&w.floor, "floor", "", "put sets that reach this `RATE` first (default: the level's floor)")
	flags.StringVarP(&w.nodelist, "nodelist", "w", "", "`HOSTS` that the job must have")
	flags.StringVarP(&w.exclude, "exclude", "x", "", "`HOSTS` that it may not have")
	flags.StringVar(&w.onlyFrom, "free", "", "the only `HOSTS` that it may have")
	return cmd
}

func (w *whatIf) run(cmd *cobra.Command) error {
	if w.nodes < 1 {
		return errors.New("say how many nodes the job needs, such as --nodes 16")
	}
	if cmd.Flags().Changed("level") && (w.level < int(place.BestLevel) || w.level > int(place.WorstLevel)) {
		return fmt.Errorf("--level is %d; levels run from %d to %d", w.level, place.BestLevel, place.WorstLevel)
	}
	site, err := w.loadHosts(cmd)
	if err != nil {
		return err
	}
	request := place.Request{Nodes: w.nodes}
	asked, err := w.readTerms(site, &request)
	if err = errors.Join(err, w.readHosts(site.Tree, &request)); err != nil {
		return err
	}
	decision, ok := place.New(site.Tree, site.Config.Placement).Place(request)
	if !ok {
		return whyNot(site.Tree, request)
	}
	result := placement{Level: request.Level, Traffic: request.Traffic, Candidate: decision.Chosen, RunnersUp: append([]place.Candidate{}, decision.RunnersUp...)}
	for _, h := range decision.Hosts {
		result.Nodes = append(result.Nodes, site.Tree.Hosts[h].Name)
	}
	slices.SortFunc(result.Nodes, topology.CompareNames)
	if !place.Meets(result.Gbps, asked) {
		result.ShortOfGbps = asked
	}
	return report(cmd, result, result.print)
}

// readTerms sets the level, traffic and floor, and returns the rate asked for.
func (w *whatIf) readTerms(site *stored.Site, r *place.Request) (float64, error) {
	if err := r.Traffic.UnmarshalText([]byte(w.traffic)); err != nil {
		return 0, err
	}
	r.Level = place.Level(cmp.Or(w.level, int(site.Config.DefaultLevel)))
	var bandwidth config.Gbps
	if w.bandwidth != "" {
		if err := bandwidth.UnmarshalTOML(w.bandwidth); err != nil {
			return 0, fmt.Errorf("--bandwidth: %w", err)
		}
		r.Level = site.Config.LevelWithin(r.Level, place.LevelRates(site.Tree).LevelFor(float64(bandwidth)))
	}
	floor := site.Config.Levels.Of(r.Level).Gbps
	if w.floor != "" {
		if err := floor.UnmarshalTOML(w.floor); err != nil {
			return 0, fmt.Errorf("--floor: %w", err)
		}
	}
	r.FloorGbps = float64(floor)
	return float64(max(floor, bandwidth)), nil
}

func (w *whatIf) readHosts(tree *topology.Tree, r *place.Request) error {
	index := make(map[string]uint, len(tree.Hosts))
	for h, host := range tree.Hosts {
		index[host.Name] = uint(h)
	}
	var sets [3]bitset.BitSet
	for i, list := range []string{w.nodelist, w.exclude, w.onlyFrom} {
		names, err := hostlist.Expand(list)
		if err != nil {
			return err
		}
		for _, name := range names {
			h, ok := index[name]
			if !ok {
				return fmt.Errorf("the fabric has no host %q; sfabric topo show lists them", name)
			}
			sets[i].Set(h)
		}
	}
	if w.onlyFrom == "" {
		sets[2].FlipRange(0, uint(len(tree.Hosts)))
	}
	r.Required, r.Free = &sets[0], sets[2].Difference(&sets[1])
	if h, barred := r.Required.Difference(r.Free).NextSet(0); barred {
		return fmt.Errorf("%q is in --nodelist, but --exclude or --free rules it out", tree.Hosts[h].Name)
	}
	return nil
}

func whyNot(tree *topology.Tree, r place.Request) error {
	if required := int(r.Required.Count()); required > r.Nodes {
		return fmt.Errorf("--nodelist names %d hosts, so --nodes must be at least that", required)
	}
	most := -1
	for _, root := range tree.Roots {
		g := tree.Groups[root]
		within := new(bitset.BitSet).FlipRange(uint(g.First), uint(g.End))
		if within.IsSuperSet(r.Required) {
			most = max(most, int(within.IntersectionCardinality(r.Free)))
		}
	}
	if most < 0 {
		return errors.New("no cable joins the hosts of --nodelist; name hosts of one fabric")
	}
	return fmt.Errorf("the job asks for %d nodes, and at most %d are free in one fabric; ask for fewer", r.Nodes, most)
}

func (r placement) print(p *page) {
	p.row("Nodes:", hostlist.Compress(r.Nodes))
	p.row("Level:", r.Level)
	p.row("Bandwidth:", fmt.Sprintf("%.0f Gb/s a node (modelled), set by the %s", r.Gbps, r.Bottleneck))
	if r.ShortOfGbps > 0 {
		p.row("Short of:", fmt.Sprintf("%.0f Gb/s", r.ShortOfGbps))
	}
	p.line("")
	printRanking(p, r.Candidate, r.RunnersUp)
}
