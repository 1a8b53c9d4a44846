package dispatch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"sfabric/gocore/site/config"
	"sfabric/gocore/site/slurm"
	"sfabric/gocore/submit/batch"
)

const (
	// startsNow is the wait that rounding and unequal clocks can make of none.
	startsNow = 5 * time.Second
	// fullQueueWait stands in for the estimate that a full queue does not give.
	fullQueueWait = time.Hour
)

// Plan holds every cluster's offer for one job.
type Plan struct {
	Weights  config.Weights
	Warnings []string
	offers   []Offer
	// answered lists the clusters whose slurmctld has just replied.
	answered []string
}

// Plan asks each cluster what it has, and its slurmctld whether and when it would
// run one replica. The options are all that sbatch will see.
func (l Layer) Plan(ctx context.Context, needs Needs, options slurm.Options, replicas int, site *config.Config) (*Plan, error) {
	j, err := readJob(needs, options, replicas, site)
	if err != nil {
		return nil, err
	}
	clusters, partial := l.Gather(ctx, j.profile)
	if j.DataAt, err = named(clusters, "--data-at", needs.DataAt, clusters[:1]); err != nil {
		return nil, errors.Join(err, partial)
	}
	allowed, err := named(clusters, "--clusters", strings.Split(options.Value("clusters"), ","), clusters)
	if err != nil {
		return nil, errors.Join(err, partial)
	}
	p := &Plan{Weights: l.Table.Weights, offers: make([]Offer, len(clusters))}
	if partial != nil {
		p.Warnings = append(p.Warnings, partial.Error())
	}
	answered := make([]bool, len(clusters))
	var asking sync.WaitGroup
	for i, c := range clusters {
		switch p.offers[i].Cluster = c.Name; {
		case !slices.Contains(allowed, c.Name):
			p.offers[i].Filtered = "not among --clusters"
		case c.Capacity == nil:
			p.offers[i].Filtered = "unreachable: " + c.Why
			p.Warnings = append(p.Warnings, fmt.Sprintf("skipped cluster %s: %s", c.Name, c.Why))
		default:
			asking.Go(func() { p.offers[i], answered[i] = assess(j, c, site.Nodes.Profiles[j.profile]).confirm(ctx, c.Local) })
		}
	}
	asking.Wait()
	for i, c := range clusters {
		if answered[i] {
			p.answered = append(p.answered, c.Name)
		}
	}
	offers, _ := p.Share(replicas, nil) // the caller meets the error when it shares
	for _, o := range offers {
		if o.NodesDown && o.Share > 0 {
			p.Warnings = append(p.Warnings, fmt.Sprintf("on cluster %s the job waits for nodes that are down or drained; see sinfo -R", o.Cluster))
		}
	}
	return p, context.Cause(ctx)
}

// named checks the names that an option gives; with none, or "all", it returns the fallback's.
func named(clusters []Cluster, option string, names []string, fallback []Cluster) ([]string, error) {
	namesOf := func(clusters []Cluster) (names []string) {
		for _, c := range clusters {
			names = append(names, c.Name)
		}
		return names
	}
	switch list := strings.ToLower(strings.Join(names, ",")); list {
	case "":
		return namesOf(fallback), nil
	case "all":
		return namesOf(clusters), nil
	default:
		names = strings.Split(list, ",")
	}
	for _, name := range names {
		if known := namesOf(clusters); !slices.Contains(known, name) {
			return nil, fmt.Errorf("%s names %q, and the clusters are %s", option, name, strings.Join(known, ", "))
		}
	}
	return names, nil
}

// confirm lets the cluster's slurmctld judge the job, since only it knows its
// partitions, accounts and limits. It also reports whether slurmctld answered.
func (a *assessment) confirm(ctx context.Context, local bool) (Offer, bool) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var client slurm.Client
	if !local {
		client.Cluster = a.offer.Cluster
	}
	options := slices.Concat(a.options, a.offer.Options).Without("clusters", "hold", "begin", "dependency", "array")
	wait, err := client.Wait(ctx, options)
	if errors.Is(err, slurm.ErrFull) {
		wait, err = fullQueueWait, nil
	}
	if errors.Is(err, slurm.ErrNoNodes) {
		if later := a.withUnavailable(); later != nil {
			return later.offer, true
		}
	}
	o := a.offer
	switch {
	case errors.Is(err, context.DeadlineExceeded) || err != nil && a.has.Trouble != "":
		o.Filtered = "unreachable: its slurmctld does not answer"
		return o, false
	case err != nil && o.Filtered == "":
		o.Filtered = strings.Join(append(a.lacks, "Slurm says: "+err.Error()), "; ")
	case err != nil:
		o.Filtered = strings.Join(append(a.lacks, o.Filtered), "; ")
	case wait > startsNow:
		o.WaitSeconds = wait.Seconds()
	}
	return o, true
}

// Share returns every offer, with the replicas divided among those that stand
// once the refused clusters are out. If none does, the error says what each lacks.
func (p *Plan) Share(replicas int, refused []string) ([]Offer, error) {
	offers := slices.Clone(p.offers)
	for i, o := range offers {
		if slices.Contains(refused, o.Cluster) {
			offers[i].Filtered = "it refused the submission"
		}
	}
	// A wait with no known end is the last resort.
	if slices.ContainsFunc(offers, func(o Offer) bool { return o.Filtered == "" && !o.NodesDown }) {
		for i, o := range offers {
			if o.NodesDown && o.Filtered == "" {
				offers[i].Filtered = nodesDown
			}
		}
	}
	if share(offers, p.Weights, replicas) {
		return offers, nil
	}
	reasons := []error{errors.New("no cluster can take the job")}
	for _, o := range offers {
		reasons = append(reasons, fmt.Errorf("  %s: %s", o.Cluster, o.Filtered))
	}
	return offers, errors.Join(reasons...)
}

// Route lets a batch be submitted by the plan.
func (p *Plan) Route() batch.Route {
	return batch.Route{Clusters: p.answered, Share: func(subtasks int, refused []string) (shares []batch.Share, err error) {
		offers, err := p.Share(subtasks, refused)
		for _, o := range offers {
			if o.Share > 0 {
				shares = append(shares, batch.Share{Cluster: o.Cluster, Subtasks: o.Share, Options: o.Options})
			}
		}
		return shares, err
	}}
}
