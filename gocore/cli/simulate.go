package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sfabric/gocore/scheduler/policy"
	"sfabric/gocore/site/config"
	"sfabric/gocore/site/stored"
	"sfabric/gocore/view/replay"
)

type simulation struct {
	*source
	workload
	policies, configs []string
	html              string
}

func simulateCommand() *cobra.Command {
	s := &simulation{}
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Replay a job log on a fabric and compare placement policies",
		Long: `Replay a job log in virtual time, through the plugin's placement code and models of
stock Slurm, and compare them. It needs no running Slurm. Every figure is modelled.

The log is in the Standard Workload Format, or comes from
  ` + replay.SacctCommand + `

Policies:
  flat      cons_tres with no topology
  tree      with topology/tree
  tuned     and a feature for each generation: fastest first for levels 1 and 2, else slowest
  unhinted  sfabric, when no job declares its traffic
  sfabric   sfabric, when every job does`,
		Example: `  sfabric simulate --from fabric.txt --trace jobs.swf.gz
  sfabric simulate --trace sacct.txt --mix 1,1,4,2,2 --config floors.toml --html report.html`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd) },
	}
	s.source = addSource(cmd)
	s.addFlags(cmd)
	cmd.Flags().StringSliceVar(&s.policies, "policies", []string{"flat", "tree", "tuned", "unhinted", "sfabric"}, "the `NAMES` to compare")
	cmd.Flags().StringArrayVar(&s.configs, "config", nil, "also run sfabric under this fabric.toml `FILE`; may be repeated")
	cmd.Flags().StringVar(&s.html, "html", "", "also write a report with plots to `FILE`")
	cmd.AddCommand(simulateClustersCommand())
	return cmd
}

func (s *simulation) run(cmd *cobra.Command) error {
	if s.from == "-" && s.trace == "-" {
		return errors.New("--from and --trace cannot both be standard input")
	}
	site, err := s.loadHosts(cmd)
	if err != nil {
		return err
	}
	policies, err := s.schedulers(site)
	if err != nil {
		return err
	}
	machine := replay.Machine(site.Tree)
	jobs, err := s.jobs(cmd, machine.End-machine.First, site.Config)
	if err != nil {
		return err
	}
	if others := len(site.Tree.Hosts) - (machine.End - machine.First); others > 0 {
		s.note("%d hosts have no cable to the largest fabric and were left out.", others)
	}
	progress, done := progressBar(cmd, len(jobs)*len(policies))
	comparison, err := replay.Compare(cmd.Context(), policy.NewFabric(site.Tree, nil, site.Config).Model(), jobs, policies, progress)
	done()
	if err != nil {
		return err
	}
	comparison.Notes = s.notes
	return errors.Join(report(cmd, comparison, func(p *page) { printComparison(p, comparison) }), s.writeHTML(comparison))
}

func (s *simulation) schedulers(site *stored.Site) (policies []replay.Policy, err error) {
	known := map[string]func() replay.Scheduler{
		"flat":     func() replay.Scheduler { return replay.Flat() },
		"tree":     func() replay.Scheduler { return replay.Tree(site.Tree) },
		"tuned":    func() replay.Scheduler { return replay.Tuned(site.Tree) },
		"unhinted": func() replay.Scheduler { return replay.Sfabric(site.Tree, site.Config, false) },
		"sfabric":  func() replay.Scheduler { return replay.Sfabric(site.Tree, site.Config, true) },
	}
	names := slices.Clone(s.policies)
	for _, path := range s.configs {
		if _, err := os.Stat(path); err != nil {
			return nil, err
		}
		c, err := config.Read(path)
		if err != nil {
			return nil, err
		}
		name := filepath.Base(path)
		if known[name] != nil {
			name, _ = filepath.Abs(path)
		}
		known[name] = func() replay.Scheduler { return replay.Sfabric(site.Tree, c, true) }
		names = append(names, name)
	}
	for i, name := range names {
		if known[name] == nil {
			return nil, fmt.Errorf("there is no policy %q; choose from flat, tree, tuned, unhinted and sfabric", name)
		}
		if !slices.Contains(names[:i], name) {
			policies = append(policies, replay.Policy{Name: name, Scheduler: known[name]()})
		}
	}
	if len(policies) == 0 {
		return nil, errors.New("--policies names nothing to compare")
	}
	return policies, nil
}

// progressBar draws on standard error, if that is a terminal.
func progressBar(cmd *cobra.Command, steps int) (step, done func()) {
	file, ok := cmd.ErrOrStderr().(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return nil, func() {}
	}
	bar := progressbar.NewOptions(steps, progressbar.OptionSetWriter(file), progressbar.OptionSetDescription("replaying"),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetRenderBlankState(true))
	return func() { _ = bar.Add(1) }, func() { _ = bar.Finish() }
}

func printComparison(p *page, c *replay.Comparison) {
	p.line("%s", c.Summary())
	p.line("")
	for _, row := range c.Table() {
		cells := make([]any, len(row))
		for i := range row {
			cells[i] = row[i]
		}
		p.row(cells...)
	}
	p.line("")
	for _, note := range append([]string{"Every figure is modelled."}, c.Notes...) {
		p.line("%s", note)
	}
}

func (s *simulation) writeHTML(c *replay.Comparison) error {
	if s.html == "" {
		return nil
	}
	var page bytes.Buffer
	if err := c.WriteReport(&page); err != nil {
		return err
	}
	return os.WriteFile(s.html, page.Bytes(), 0o666)
}
