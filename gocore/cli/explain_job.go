package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/view/explain"
)

func explainJob(cmd *cobra.Command, source explain.Source, job string) error {
	id, err := history.ParseJobID(job)
	if err != nil {
		return err
	}
	e, err := askAboutJob(cmd, source, id)
	if err != nil {
		return err
	}
	if e.Placement != nil {
		if e.Now, err = source.Now(cmd.Context(), explain.NowQuery{JobID: id, SlurmSilent: e.Unknown != ""}); err != nil {
			e.Now, e.NoNow = nil, err.Error()
		}
	}
	return report(cmd, e, func(p *page) {
		p.row("Job", strings.TrimSpace(e.Job+" "+e.State))
		if e.Unknown != "" {
			p.row("State", "unknown, and the rest is from the history alone; "+e.Unknown)
		}
		switch {
		case e.Placement != nil:
			printStarted(p, &e)
		case e.NoPlacement != "":
			p.row("Comment", cmp.Or(string(e.Comment), "none"))
			p.row("No details", e.NoPlacement)
		default:
			printPending(p, &e)
		}
	})
}

// askAboutJob waits long for slurmctld only if nothing else knows of the job.
func askAboutJob(cmd *cobra.Command, source explain.Source, id history.JobID) (explain.Explanation, error) {
	e, err := source.Explain(cmd.Context(), id, explain.SlurmTimeout)
	if e.Unknown != "" && e.Placement == nil {
		cmd.PrintErrf("The history has no record of job %s; still waiting for slurmctld.\n", id)
		e, err = source.Explain(cmd.Context(), id, 30*time.Second)
	}
	if e.Unknown != "" && e.Placement == nil {
		err = fmt.Errorf("%s; try again once scontrol ping says that it is up", e.Unknown)
	}
	return e, err
}

func printPending(p *page, e *explain.Explanation) {
	p.row("Slurm's reason", e.Reason)
	p.row("sfabric", cmp.Or(e.Waits, "does not hold it back"))
	if left := time.Until(e.WaitsUntil).Round(time.Second); left > 0 {
		p.row("Waits until", fmt.Sprintf("%s at most, in %v", e.WaitsUntil.Format(time.DateTime), left))
	} else if !e.WaitsUntil.IsZero() {
		p.row("Waited until", e.WaitsUntil.Format(time.DateTime))
	}
	if !e.PlannedStart.IsZero() {
		p.row("Planned start", e.PlannedStart.Format(time.DateTime))
	}
}

func printStarted(p *page, e *explain.Explanation) {
	r := e.Placement
	printPlacement(p, r)
	if e.Now == nil {
		p.row("Now", "not known: "+e.NoNow)
	} else {
		printNow(p, r, e.Now)
		printNeighbours(p, r, e.Now.Neighbours)
	}
	if r.Chosen != nil {
		p.line("")
		p.line("The sets of nodes that were priced at the start:")
		printRanking(p, *r.Chosen, r.RunnersUp)
	}
}

func printPlacement(p *page, r *history.Record) {
	if r.Name != "" {
		p.row("Name", r.Name)
	}
	p.row("Started", r.Started.Local().Format(time.DateTime))
	if !r.Ended.IsZero() {
		p.row("Ended", r.Ended.Local().Format(time.DateTime))
	}
	if r.WaitedSeconds > 0 {
		p.row("Waited", fmt.Sprintf("%v longer than under Slurm alone", time.Duration(r.WaitedSeconds)*time.Second))
	}
	p.row("Nodes", r.Nodes)
	if r.Chosen != nil && r.Chosen.Pods > 0 {
		p.row("Spans", counted(r.Chosen.Leaves, "leaf", "leaves")+" in "+counted(r.Chosen.Pods, "pod", "pods"))
	}
	p.row("Traffic", cmp.Or(r.Traffic, "not given"))
	if assumed := r.Assumed(); assumed != "" {
		p.row("Assumed", assumed)
	}
	p.row("At the start", r.Summary())
	if r.ByWeight {
		p.row("Weight", `to put bandwidth first, the site can set node_weight = "ignore" under [placement] in fabric.toml`)
	}
	if r.BrokenNodes != "" {
		p.row("Broken then", r.BrokenNodes)
	}
	if r.Shadow != nil {
		p.row("sfabric's choice", r.Shadow.Nodes+", bottleneck "+r.Shadow.Bottleneck)
	}
}

func printNow(p *page, r *history.Record, now *explain.Now) {
	if now.Nodes != "" {
		p.row("Nodes now", now.Nodes)
	}
	if now.Gbps > 0 {
		text := fmt.Sprintf("%.0f Gb/s predicted, bottleneck %s", now.Gbps, now.Bottleneck)
		if r.Chosen != nil && now.Gbps < r.Chosen.Gbps-1 {
			text += fmt.Sprintf("; down from %.0f", r.Chosen.Gbps)
		}
		p.row("Now", text)
	}
	if now.Unknown != "" {
		p.row("Not in the fabric", now.Unknown)
	}
	if len(now.Faults) == 0 {
		p.row("Faults now", "none known on its nodes or links")
	}
	for _, f := range now.Faults {
		text := f.Subject + ": " + f.Detail
		if f.Found != "" {
			text += "; found " + string(f.Found)
		}
		p.row("Fault now", text)
	}
}

func printNeighbours(p *page, r *history.Record, found explain.Neighbours) {
	all, when := len(found.Listed)+found.More+found.Hidden, " on its links while it ran"
	if r.Running {
		when = " on its links now"
	} else if r.Ended.IsZero() {
		when = " on its links at its start; its end was not recorded"
	}
	text := counted(all, "other job", "other jobs") + when
	if found.Hidden > 0 {
		text += fmt.Sprintf(", of which PrivateData hides %d", found.Hidden)
	}
	if p.row("Neighbours", text); len(found.Listed) == 0 {
		return
	}
	p.line("")
	p.row("NEIGHBOUR", "USER", "LEVEL", "NODES", "STARTED", "SHARES")
	for _, n := range found.Listed {
		if n.Links > 1 {
			n.Link += fmt.Sprintf(" and %d more", n.Links-1)
		}
		p.row(n.Job, n.User, n.Level, n.NodeCount, n.Started.Local().Format(time.DateTime), n.Link)
	}
	if found.More > 0 {
		p.line("and %d more", found.More)
	}
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
