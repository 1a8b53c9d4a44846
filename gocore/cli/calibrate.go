package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"sfabric/gocore/node/agent"
	"sfabric/gocore/node/calibrate"
	"sfabric/gocore/node/collector"
	"sfabric/gocore/node/score"
	"sfabric/topology/hostlist"
)

type calibrateOptions struct {
	nodes, gpuCommand string
	wait              time.Duration
	here, reset       bool
}

func calibrateCommand() *cobra.Command {
	var o calibrateOptions
	cmd := &cobra.Command{
		Use:   "calibrate [flags] [-- SALLOC_OPTION...]",
		Short: "Run short benchmark jobs and correct the hardware scores",
		Long: `Run a benchmark of a few seconds, as a Slurm job that has its node alone, on one
node of each kind of hardware. sfabric serve stores the results and makes the scores
proportional to them. Run it as root or SlurmUser. The nodes need this program at
the same path.`,
		Example: "  sfabric calibrate\n  sfabric calibrate --nodes 'gpu[01-04]' --gpu-command /opt/bench/tflops -- --gres=gpu:1",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("unexpected %q; name nodes with --nodes, and put salloc's options after --", args[0])
			}
			if o.here {
				return measureHere(cmd, o.gpuCommand)
			}
			return o.run(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.nodes, "nodes", "", "measure each node of this host `list`, not one of each kind")
	flags.StringVar(&o.gpuCommand, "gpu-command", "", "a shell `command` that benchmarks a GPU and ends its output with the rate")
	flags.DurationVar(&o.wait, "wait", 5*time.Minute, "how long a job may wait for its node")
	flags.BoolVar(&o.here, "here", false, "benchmark this machine, without Slurm, and store nothing")
	flags.BoolVar(&o.reset, "reset", false, "forget all results, and go back to the tables")
	cmd.MarkFlagsMutuallyExclusive("nodes", "here", "reset")
	return cmd
}

func measureHere(cmd *cobra.Command, gpuCommand string) error {
	m, err := calibrate.Measure(cmd.Context(), new(agent.Machine{}.Hardware()), gpuCommand)
	if err != nil {
		return err
	}
	return report(cmd, m, func(p *page) {
		p.row(measurementHeads...)
		p.row(measurementCells(m)...)
	})
}

var measurementHeads = []any{"KIND", "MOP/S A CORE", "GB/S A SOCKET", "GPU"}

func measurementCells(m score.Measurement) []any {
	return []any{m.Kind, fmt.Sprintf("%.0f", m.CPU), fmt.Sprintf("%.1f", m.Memory), given(m.GPU)}
}

func (o calibrateOptions) run(cmd *cobra.Command, sallocOptions []string) error {
	local, err := findClient()
	if err != nil {
		return err
	}
	if !local.Privileged(uint32(os.Geteuid())) {
		return errors.New("only root and SlurmUser may change the scores; --here needs neither")
	}
	if o.reset {
		if err := local.Ask(cmd.Context(), collector.CalibrationPath, collector.Calibration{Reset: true}, &struct{}{}); err != nil {
			return err
		}
		return report(cmd, []calibrate.Result{}, func(p *page) { p.line("The scores now come from the tables alone.") })
	}
	names, err := hostlist.Expand(o.nodes)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	jobs := calibrate.Jobs{
		Command: []string{self, "calibrate", "--here", "--json", "--gpu-command=" + o.gpuCommand},
		Options: sallocOptions, Wait: o.wait,
	}
	results, err := jobs.Calibrate(cmd.Context(), local.Site, names)
	if err != nil {
		return err
	}
	if err := report(cmd, results, func(p *page) { showCalibration(p, results) }); err != nil {
		return err
	}
	if slices.ContainsFunc(results, func(r calibrate.Result) bool { return r.Error != "" }) {
		return errors.New("some nodes were not measured; run again with --nodes, and a longer --wait if they are busy")
	}
	return nil
}

func showCalibration(p *page, results []calibrate.Result) {
	p.row(slices.Concat([]any{"NODE"}, measurementHeads, []any{"CPU SCORE", "MEM SCORE", "GPU SCORE"})...)
	for _, r := range results {
		if r.Error != "" {
			continue
		}
		cells := append([]any{r.Node}, measurementCells(r.Measured)...)
		for i, before := range r.Before.Parts() {
			cells = append(cells, orUnknown("%.2f", *before, 1)+" -> "+orUnknown("%.2f", *r.After.Parts()[i], 1))
		}
		p.row(cells...)
	}
	for _, r := range results {
		if r.Error != "" {
			p.line("%s: %s", r.Node, r.Error)
		}
	}
}
