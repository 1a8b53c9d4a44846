package calibrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"sfabric/gocore/node/collector"
	"sfabric/gocore/node/score"
	"sfabric/gocore/site/serve"
	"sfabric/gocore/site/slurm"
)

// atOnce bounds the salloc processes on the machine that runs the calibration.
const atOnce = 32

// Jobs says how to run the benchmark through Slurm.
type Jobs struct {
	// Command prints a score.Measurement as JSON, on the node.
	Command []string
	// Options are added to salloc's, such as --account.
	Options []string
	// Wait is how long a job may wait for its node.
	Wait time.Duration
}

// Result is the outcome on one node.
type Result struct {
	Node     string            `json:"node"`
	Measured score.Measurement `json:"measured,omitzero"`
	Error    string            `json:"error,omitzero"`
	Before   score.Scores      `json:"before"`
	After    score.Scores      `json:"after"`
}

// Calibrate measures the named nodes, or one of each kind, and has sfabric serve
// store the results of the jobs that succeed.
func (j Jobs) Calibrate(ctx context.Context, site serve.Site, names []string) ([]Result, error) {
	var before, after collector.Listing
	if err := site.Ask(ctx, collector.ListPath, collector.Query{By: "cpu"}, &before); err != nil {
		return nil, err
	}
	nodes, err := slurm.Client{}.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	if nodes, err = choose(&before, nodes, names); err != nil {
		return nil, err
	}
	results := j.run(ctx, nodes)
	// An interrupt keeps what has been measured.
	ctx = context.WithoutCancel(ctx)
	if err := store(ctx, site, results); err != nil {
		return nil, err
	}
	err = site.Ask(ctx, collector.ListPath, collector.Query{}, &after)
	was, is := scoresByName(&before), scoresByName(&after)
	for i := range results {
		results[i].Before, results[i].After = was[results[i].Node], is[results[i].Node]
	}
	return results, err
}

func scoresByName(listing *collector.Listing) map[string]score.Scores {
	scores := map[string]score.Scores{}
	for _, node := range listing.Nodes {
		scores[node.Name] = node.Scores
	}
	return scores
}

// choose returns the named nodes or, with no names, one node of each kind of
// hardware, an idle one if there is any. The listing's order breaks ties.
func choose(listing *collector.Listing, nodes []slurm.Node, names []string) (chosen []slurm.Node, err error) {
	byName := map[string]slurm.Node{}
	for _, node := range nodes {
		byName[node.Name] = node
	}
	for _, name := range names {
		node, ok := byName[name]
		if !ok {
			return nil, fmt.Errorf("%q is no node of this cluster; sinfo -N lists them", name)
		}
		chosen = append(chosen, node)
	}
	if len(names) > 0 {
		return chosen, nil
	}
	ofKind := map[string]int{}
	for _, reported := range listing.Nodes {
		node, ok := byName[reported.Name]
		if !ok || reported.Rank == 0 || !node.Usable() || len(node.Partitions) == 0 {
			continue
		}
		if i, seen := ofKind[reported.Kind]; !seen {
			ofKind[reported.Kind], chosen = len(chosen), append(chosen, node)
		} else if node.AllocCPUs < chosen[i].AllocCPUs {
			chosen[i] = node
		}
	}
	if chosen == nil {
		return nil, errors.New("no node both reports and takes jobs; sfabric nodes shows why")
	}
	return chosen, nil
}

// run measures each node in a job that has it alone.
func (j Jobs) run(ctx context.Context, nodes []slurm.Node) []Result {
	results, slots := make([]Result, len(nodes)), make(chan struct{}, atOnce)
	var running sync.WaitGroup
	for i, node := range nodes {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			results[i].Node = node.Name
			if err := j.measure(ctx, node, &results[i].Measured); err != nil {
				results[i].Error = err.Error()
			}
		})
	}
	running.Wait()
	return results
}

func (j Jobs) measure(ctx context.Context, node slurm.Node, into *score.Measurement) error {
	out, err := slurm.Client{}.Allocate(ctx, j.arguments(node)...)
	if err != nil {
		return err
	}
	// A site's prolog and epilog may print lines of their own.
	_, object, _ := strings.Cut("\n"+out, "\n{")
	if err := json.NewDecoder(strings.NewReader("{" + object)).Decode(into); err != nil {
		return fmt.Errorf("the job printed no measurement, but %.200q", out)
	}
	return nil
}

func store(ctx context.Context, site serve.Site, results []Result) error {
	const perCall = 100 // well within the limit on the size of a call
	for some := range slices.Chunk(results, perCall) {
		update := collector.Calibration{Measured: map[string]score.Measurement{}}
		for _, result := range some {
			if result.Error == "" {
				update.Measured[result.Node] = result.Measured
			}
		}
		if err := site.Ask(ctx, collector.CalibrationPath, update, &struct{}{}); err != nil {
			return err
		}
	}
	return nil
}

// arguments use salloc, since a step of its own takes all of a node's CPUs, while
// srun --exclusive gives its step only one.
func (j Jobs) arguments(node slurm.Node) []string {
	options := []string{
		"--job-name=sfabric-calibrate", "--nodelist=" + node.Name, "--partition=" + strings.Join(node.Partitions, ","),
		"--nodes=1", "--exclusive", "--mem=0", "--time=5", "--quiet", "--kill-command",
		fmt.Sprintf("--immediate=%d", max(2, int(j.Wait.Seconds()))),
	}
	return slices.Concat(options, j.Options, []string{"srun", "--ntasks=1", "--cpu-bind=none", "--chdir=/"}, j.Command)
}
