package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"sfabric/gocore/site/slurm"
	"sfabric/gocore/submit/batch"
	"sfabric/gocore/submit/dispatch"
)

func submitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "submit [OPTIONS] [SBATCH OPTIONS] (SCRIPT [ARGUMENTS] | -- COMMAND [ARGUMENTS])",
		Short: "Submit a job to the best cluster, or share replicas or a batch among several",
		Long: `Filter the clusters by what the job needs, score the rest by room, affinity and
latency, and submit the job to the best. Replicas, and the subtasks of a batch, are
shared in proportion to score. Other options go to sbatch; --clusters limits the choice.

Running the same command again from the same directory submits nothing twice; use
--again for another run. sfabric batch status, retry and cancel work on what it submits.`,
		Example: `  sfabric submit --dry-run --gpu-model a100 --gres=gpu:4 --data 2T --data-at north train.sh
  sfabric submit --replicas 10 --software cuda=12.2 job.sh
  sfabric submit --items 100000 --unit 5000 -- ./render`,
	}
	flags, needs := addBatchFlags(cmd), dispatch.Needs{}
	replicas := cmd.Flags().Int("replicas", 1, "run `N` copies, as array tasks")
	cmd.Flags().StringVar(&needs.Arch, "arch", "", "the CPU `ARCH` that the job was built for, or any (default this machine's)")
	cmd.Flags().StringVar(&needs.GPU, "gpu-model", "", "prefer the GPU `MODEL`, such as a100, and then its nearest kin")
	cmd.Flags().StringSliceVar(&needs.Software, "software", nil, "the job needs `NAME[=VERSION]`; may be repeated")
	cmd.Flags().StringVar(&needs.Data, "data", "", "the job reads `SIZE` of data, such as 500G")
	cmd.Flags().StringSliceVar(&needs.DataAt, "data-at", nil, "the `CLUSTERS` that have the data (default this one)")
	passThrough(cmd, func(options slurm.Options, command []string, _ bool) error {
		spec, err := submitSpec(cmd, flags, *replicas, options, command)
		if err != nil {
			return err
		}
		spec.Routing, _ = json.Marshal(needs) // only strings
		if err := spec.Check(); err != nil {
			return err
		}
		plan, err := planFor(cmd, needs, spec, nil)
		if err != nil {
			return err
		}
		warn(cmd, plan.Warnings)
		if flags.dryRun {
			return reportPlan(cmd, plan, spec)
		}
		b, err := batch.Open(spec, flags.again)
		if err != nil {
			return err
		}
		return submitBatch(cmd, b, batch.Request{Route: plan.Route()}, flags.wait)
	})
	return cmd
}

func submitSpec(cmd *cobra.Command, flags *batchFlags, replicas int, options slurm.Options, command []string) (batch.Spec, error) {
	if text, wrapped := options.Get("wrap"); wrapped && len(command) == 0 {
		options, command = options.Without("wrap"), []string{"/bin/sh", "-c", text}
	}
	spec, err := flags.spec(cmd, options, command)
	split := flags.lines != "" || cmd.Flags().Changed("items")
	switch {
	case err != nil:
		return spec, err
	case len(command) == 0:
		return spec, errors.New("name a batch script, or put a command after --; see sfabric submit --help")
	case split && cmd.Flags().Changed("replicas"):
		return spec, errors.New("give --replicas, or a batch with --items or --lines, not both")
	case split:
		return spec, nil
	case cmd.Flags().Changed("unit"):
		return spec, errors.New("--unit needs --items or --lines")
	case replicas < 1 || replicas > batch.MaxSubtasks:
		return spec, fmt.Errorf("--replicas is from 1 to %d, not %d", batch.MaxSubtasks, replicas)
	}
	spec.Items = replicas
	spec.Script, err = batch.ReadScript(command[0])
	return spec, err
}

func planFor(cmd *cobra.Command, needs dispatch.Needs, spec batch.Spec, more slurm.Options) (*dispatch.Plan, error) {
	local, err := findClient()
	if err != nil {
		return nil, err
	}
	return local.layer().Plan(cmd.Context(), needs, slices.Concat(spec.AllOptions(), more), spec.Subtasks(), local.config)
}

// routeAgain picks clusters afresh for a batch that sfabric submit began.
func routeAgain(cmd *cobra.Command, spec batch.Spec, more slurm.Options) (batch.Route, error) {
	var needs dispatch.Needs
	if err := json.Unmarshal(spec.Routing, &needs); err != nil {
		return batch.Route{}, err
	}
	plan, err := planFor(cmd, needs, spec, more)
	if err != nil {
		return batch.Route{}, err
	}
	warn(cmd, plan.Warnings)
	return plan.Route(), nil
}

func reportPlan(cmd *cobra.Command, plan *dispatch.Plan, spec batch.Spec) error {
	offers, noneFits := plan.Share(spec.Subtasks(), nil)
	return cmp.Or(report(cmd, map[string]any{"weights": plan.Weights, "replicas": spec.Subtasks(), "clusters": offers}, func(p *page) {
		w := plan.Weights
		p.line("score = freshness × (%g × room + %g × affinity) − %g × hours of (wait + start-up + transfer)", w.Room, w.Affinity, w.Latency)
		p.row("CLUSTER", "ROOM", "AFFINITY", "FRESHNESS", "WAIT", "START-UP", "TRANSFER", "SCORE", "SHARE")
		term := func(value float64) string { return fmt.Sprintf("%.3f", value) }
		for _, o := range offers {
			if o.Freshness == 0 {
				p.row(o.Cluster, "-", "-", "-", "-", "-", "-", "-", 0)
				continue
			}
			wait := spanOf(o.WaitSeconds).String()
			if o.NodesDown {
				wait = "unknown"
			}
			p.row(o.Cluster, term(o.Room), term(o.Affinity), term(o.Freshness), wait, spanOf(o.StartupSeconds),
				spanOf(o.TransferSeconds), term(o.Score), o.Share)
		}
		for _, o := range offers {
			if o.Filtered != "" && noneFits == nil { // or else the error lists them
				p.line("%s is filtered out: %s", o.Cluster, o.Filtered)
			}
		}
	}), noneFits)
}
