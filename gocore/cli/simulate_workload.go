package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"sfabric/gocore/site/config"
	"sfabric/gocore/view/replay"
)

// What a made-up log has unless flags say otherwise.
const (
	syntheticJobs = 5000
	syntheticLoad = 0.6
)

// workload is the flags that say which jobs to replay.
type workload struct {
	trace                         string
	perNode, skip, count, largest uint
	fill                          float64
	mix                           []float64
	seed                          uint64
	// notes says what was left out or assumed.
	notes []string
}

func (w *workload) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&w.trace, "trace", "", "the log's `FILE`, or - for standard input (default: a made-up log)")
	flags.UintVar(&w.perNode, "per-node", 0, "an SWF log has `N` processors a node (default: from its header, else 1)")
	flags.UintVar(&w.skip, "skip", 0, "pass over the first `N` jobs")
	flags.UintVar(&w.count, "jobs", 0, "replay at most `N` jobs")
	flags.UintVar(&w.largest, "largest", 0, "leave out jobs of more than `N` nodes")
	flags.Float64Var(&w.fill, "load", 0, "space the arrivals to fill this `SHARE` of the hosts on a perfect network, such as 0.7")
	flags.Float64SliceVar(&w.mix, "mix", nil, "draw levels 1 to 5 in these `PARTS`, such as 1,1,4,2,2 (default: by QoS for sacct, else even)")
	flags.Uint64Var(&w.seed, "seed", 1, "of everything that is drawn")
	flags.Lookup("mix").DefValue = ""
}

func (w *workload) note(format string, args ...any) {
	w.notes = append(w.notes, fmt.Sprintf(format, args...))
}

// jobs returns at least one job, ready to replay on that many hosts.
func (w *workload) jobs(cmd *cobra.Command, hosts int, c *config.Config) ([]replay.Job, error) {
	mix, err := w.levelMix()
	if err != nil {
		return nil, err
	}
	if cmd.Flags().Changed("load") && !(w.fill >= 0.001 && w.fill <= 10) {
		return nil, fmt.Errorf("--load is %v; give a share from 0.001 to 10, such as 0.9 for 90%%", w.fill)
	}
	w.notes = nil
	jobs, err := w.read(cmd, hosts, slices.Collect(maps.Keys(c.QoS))...)
	if err != nil {
		return nil, err
	}
	if jobs, err = w.cut(jobs, hosts); err != nil {
		return nil, err
	}
	if w.trace == "" || w.fill > 0 {
		replay.SetLoad(jobs, hosts, cmp.Or(w.fill, syntheticLoad))
	}
	if replay.Load(jobs, hosts) > 1 {
		w.note("The log asks for more than these hosts can do, so waits grow without end; try --load 0.7.")
	}
	replay.Assume(jobs, c, mix, w.seed)
	if jobs[0].Submission == nil || mix != nil {
		w.note("Levels and traffic types were drawn at random.")
	} else if !slices.ContainsFunc(jobs, func(job replay.Job) bool { return job.Level != jobs[0].Level }) {
		w.note("Every job is at level %d; to see what levels would gain, use --mix or map QoS in fabric.toml.", jobs[0].Level)
	}
	return jobs, nil
}

func (w *workload) levelMix() (*replay.Mix, error) {
	if w.mix == nil {
		return nil, nil
	}
	if len(w.mix) != len(replay.Mix{}) || !(slices.Min(w.mix) >= 0 && slices.Max(w.mix) > 0 && slices.Max(w.mix) < 1e12) {
		return nil, errors.New("--mix needs five parts, for levels 1 to 5, such as 1,1,4,2,2")
	}
	return (*replay.Mix)(w.mix), nil
}

// read takes the site's QoS names, which help to read sacct's rows.
func (w *workload) read(cmd *cobra.Command, hosts int, qos ...string) ([]replay.Job, error) {
	if w.trace == "" {
		if max(w.count, w.skip) > replay.MaxJobs {
			return nil, fmt.Errorf("a log may hold at most %d jobs; lower --jobs or --skip", replay.MaxJobs)
		}
		w.note("The jobs are made up; use --trace to replay your own.")
		largest := min(cmp.Or(w.largest, uint(max(hosts/10, 4))), uint(hosts))
		return replay.Synthetic(int(w.skip+cmp.Or(w.count, syntheticJobs)), int(largest), w.seed), nil
	}
	input := cmd.InOrStdin()
	if w.trace != "-" {
		file, err := os.Open(w.trace)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		input = file
	}
	log, err := replay.ReadLog(interruptible(cmd.Context(), input), int(w.perNode), qos...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", w.trace, err)
	}
	w.notes = append(w.notes, log.Notes...)
	return log.Jobs, nil
}

// cut applies --largest, --skip and --jobs.
func (w *workload) cut(jobs []replay.Job, hosts int) ([]replay.Job, error) {
	all, largest := len(jobs), min(cmp.Or(w.largest, uint(hosts)), uint(hosts))
	switch jobs = replay.Fitting(jobs, int(largest)); {
	case len(jobs) == 0:
		return nil, fmt.Errorf("all %d jobs need more than %d nodes; if the log counts processors, use --per-node", all, largest)
	case uint(len(jobs)) <= w.skip:
		return nil, fmt.Errorf("--skip %d passes over all %d jobs that fit", w.skip, len(jobs))
	case len(jobs) < all:
		w.note("%d jobs need more than %d nodes and were left out.", all-len(jobs), largest)
	}
	jobs = jobs[w.skip:]
	return jobs[:min(cmp.Or(w.count, replay.MaxJobs), uint(len(jobs)))], nil
}
