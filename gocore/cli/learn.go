package cli

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"sfabric/gocore/node/meter"
	"sfabric/gocore/scheduler/learned"
	"sfabric/gocore/site/slurm"
	"sfabric/gocore/site/slurmconf"
	"sfabric/gocore/site/stored"
)

// lesson is what sfabric learn prints.
type lesson struct {
	Jobs int `json:"jobs"`
	// Measured counts the jobs that gave a run, and Added the runs that the store has gained.
	Measured     int                 `json:"measured"`
	Added        int                 `json:"added"`
	LeftOut      map[meter.Cause]int `json:"left_out"`
	Notes        []string            `json:"notes"`
	TopGbps      float64             `json:"top_gbps"`
	Applications []learned.Summary   `json:"applications"`
}

func learnCommand() *cobra.Command {
	var from, since string
	cmd := &cobra.Command{
		Use:   "learn",
		Short: "Learn from Slurm's accounting how much each application communicates",
		Long: `Learn from Slurm's accounting how much each application communicates, and store it
under StateSaveLocation. The plugin then places a user's next job of that name by it.

Run it as root or SlurmUser on the controller, after topo-rebuild. No job counts twice,
so run it as often as you like. slurm.conf needs AccountingStorageTRES=ic/ofed and
AcctGatherInterconnectType=acct_gather_interconnect/ofed. Where sfabric agent runs,
sfabric serve learns by itself and needs neither.`,
		Example: "  sfabric learn\n  " + meter.SacctCommand + " >jobs.txt\n  sfabric learn --from jobs.txt",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runLearn(cmd, from, since) },
	}
	cmd.Flags().StringVar(&from, "from", "", "read sacct's output from `FILE`, or - for standard input, and ask no daemon")
	cmd.Flags().StringVar(&since, "since", "now-30days", "ask sacct for the jobs since this `TIME`, in the form of its --starttime")
	cmd.MarkFlagsMutuallyExclusive("from", "since")
	return cmd
}

func runLearn(cmd *cobra.Command, from, since string) error {
	site, err := learningSite(cmd)
	if err != nil {
		return err
	}
	m := meter.New(site)
	var read *meter.Accounting
	if from != "" {
		read, err = readInput(cmd, from, m.ReadAccounting)
	} else {
		read, err = askSacct(cmd, m, since)
	}
	if err != nil {
		return err
	}
	l := lesson{Jobs: read.Jobs, Measured: read.Measured(), LeftOut: read.LeftOut, Notes: append([]string{}, read.Notes...), TopGbps: m.TopGbps}
	if err := read.Fault(); err != nil {
		return err
	}
	store, added, err := learned.Update(cmd.Context(), site.Slurm, read.Runs, m.TopGbps)
	if err != nil {
		return err
	}
	l.Added, l.Applications = added, store.Summaries()
	return report(cmd, l, l.print)
}

// learningSite loads the site's own fabric. The usual errors would advise --from,
// which here names no fabric.
func learningSite(cmd *cobra.Command) (*stored.Site, error) {
	conf, err := slurmconf.Read(slurmconf.Path())
	if err != nil {
		return nil, err
	}
	if err := unix.Access(conf.StateDir(), unix.W_OK); err != nil {
		return nil, fmt.Errorf("cannot write in StateSaveLocation, %s: %w; run this as root or SlurmUser on the controller", conf.StateDir(), err)
	}
	if _, err := os.Stat(stored.Path(conf)); err != nil {
		return nil, fmt.Errorf("the nodes' rates are not known: %w; run topo-rebuild first", err)
	}
	return (&source{}).loadHosts(cmd)
}

func askSacct(cmd *cobra.Command, m *meter.Meter, since string) (*meter.Accounting, error) {
	out, err := slurm.Client{}.Run(cmd.Context(), "sacct", "--allusers", "--local", "--parsable2", "--noconvert",
		"--delimiter=\x1f", "--starttime="+since, "--format="+meter.SacctColumns)
	if err != nil {
		return nil, fmt.Errorf("%w; with no slurmdbd at hand, use --from", err)
	}
	return m.ReadAccounting(strings.NewReader(out))
}

func (l lesson) print(p *page) {
	const mostListed = 20
	p.line("Jobs read: %d, measured: %d, new in the store: %d. Applications known: %d.", l.Jobs, l.Measured, l.Added, len(l.Applications))
	for _, cause := range slices.Sorted(maps.Keys(l.LeftOut)) {
		p.line("Left out: %d that %s.", l.LeftOut[cause], cause)
	}
	for _, note := range l.Notes {
		p.line("%s", note)
	}
	if len(l.Applications) > 0 {
		p.line("")
		p.line("Share of run time that each communicates at %.0f Gb/s, the greatest first:", l.TopGbps)
		printApplications(p, l.Applications[:min(len(l.Applications), mostListed)])
	}
	if more := len(l.Applications) - mostListed; more > 0 {
		p.line("and %d more, which sfabric report --traffic lists", more)
	}
}
