package meter

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"sfabric/gocore/site/config"
	"sfabric/gocore/site/sacct"
	"sfabric/topology/hostlist"
	"sfabric/topology/lines"
)

// SacctColumns is sacct's --format for ReadAccounting.
const SacctColumns = "JobID,User,Account,Partition,QOS,State,NNodes,NTasks,End,ElapsedRaw,NodeList,TRESUsageOutTot,JobName"

// SacctCommand prints what ReadAccounting takes.
const SacctCommand = "sacct -aP --noconvert -S now-30days -o " + SacctColumns

const (
	maxJobs = 2_000_000 // of several nodes, in one input
	// leastPacketBytes is the size of the shortest Ethernet frame.
	leastPacketBytes = 64
	// leastStuckJobs is how many jobs, all with a count of 0, show that nothing is counted.
	leastStuckJobs = 10
)

// Accounting is what sacct's output has taught.
type Accounting struct {
	Runs Runs
	// Jobs counts all that were read, and LeftOut those that gave no run.
	Jobs    int
	LeftOut map[Cause]int
	Notes   []string
}

// accounted is a job on several nodes. Even one that teaches nothing has shared its nodes.
type accounted struct {
	measurement
	usage
	nodeList string
	finished bool
}

// ReadAccounting reads sacct's output, with its steps.
func (m *Meter) ReadAccounting(input io.Reader) (*Accounting, error) {
	table, err := sacct.NewReader(lines.NewReader(input, sacct.MaxBytes), slices.Collect(maps.Keys(m.config.QoS))...)
	if err == nil {
		err = checkColumns(table)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; use: %s", err, SacctCommand)
	}
	a := &Accounting{Runs: Runs{}, LeftOut: map[Cause]int{}}
	jobs, err := a.readJobs(table)
	if err != nil {
		return nil, err
	}
	a.Notes = table.Notes()
	if !table.Has("NTasks") {
		a.Notes = append(a.Notes, "With no NTasks column, each step is taken to have one task on a node; add NTasks to sacct's -o.")
	}
	if !table.Has("End", "Start") {
		a.Notes = append(a.Notes, "With no End column, the jobs are taken to be of today and to have shared no node; add End to sacct's -o.")
	}
	countSharers(jobs)
	sysfsHasBytes := slices.ContainsFunc(jobs, m.tooManyForPackets)
	stuck := len(jobs) >= leastStuckJobs && !slices.ContainsFunc(jobs, func(job *accounted) bool { return job.moved })
	for _, job := range jobs {
		cause := job.flaw(sysfsHasBytes)
		if cause == "" && stuck {
			cause = allZero
		}
		if cause == "" {
			nodes := job.nodes()
			if len(nodes) > 0 && !job.sysfs {
				job.sentGbps = m.overAllRails(job.sentGbps, nodes[0])
			}
			cause = m.add(a.Runs, &job.measurement, nodes)
		}
		if cause != "" {
			a.LeftOut[cause]++
		}
	}
	return a, nil
}

// Measured counts the jobs that gave a run.
func (a *Accounting) Measured() (jobs int) {
	for _, runs := range a.Runs {
		jobs += len(runs)
	}
	return jobs
}

// Fault says what is wrong with an input that should have taught something and has not.
func (a *Accounting) Fault() error {
	const counters = "set AcctGatherInterconnectType=acct_gather_interconnect/ofed and AccountingStorageTRES=ic/ofed, or run sfabric agent on the nodes"
	if a.Measured() > 0 {
		return nil
	}
	for _, known := range []struct {
		cause  Cause
		advice string
	}{
		{offFabric, "see sfabric check"},
		{tooManyBytes, "add NTasks to sacct's -o, or run sfabric agent on the nodes"},
		{noOwner, "use: " + SacctCommand},
		{allZero, "check InterconnectOFEDPort in acct_gather.conf, and that JobAcctGatherFrequency is not 0"},
		{onlyPackets, counters},
		{noCounter, "give sacct no -X, since only steps have one; " + counters},
	} {
		if jobs := a.LeftOut[known.cause]; jobs > 0 {
			return fmt.Errorf("nothing was learned: %d of %d jobs %s; %s", jobs, a.Jobs, known.cause, known.advice)
		}
	}
	return nil
}

func checkColumns(table *sacct.Reader) error {
	for _, anyOf := range [][]string{
		{"JobID", "JobIDRaw"}, {"User", "UID"}, {"JobName"}, {"NNodes", "AllocNodes"}, {"NodeList"},
		{"ElapsedRaw", "Elapsed", "End"}, {"TRESUsageOutTot"},
	} {
		if !table.Has(anyOf...) {
			return errors.New("there is no column " + anyOf[0])
		}
	}
	return nil
}

// readJobs returns the jobs on several nodes. Of a job that is there twice, as after
// a requeue or in exports that overlap, it keeps the last.
func (a *Accounting) readJobs(table *sacct.Reader) ([]*accounted, error) {
	byID := map[string]*accounted{}
	err := table.Each(func(row *sacct.Row) error {
		switch {
		case row.Step && byID[row.Job] != nil:
			return byID[row.Job].add(row)
		case row.Step:
		case row.Nodes() < 2:
			a.LeftOut[oneNode]++
		case len(byID) == maxJobs:
			return fmt.Errorf("there are more than %d jobs on several nodes; learn from a shorter time", maxJobs)
		default:
			job := readJob(row)
			byID[job.id] = job
		}
		return nil
	})
	a.Jobs = len(byID) + a.LeftOut[oneNode]
	for _, job := range byID {
		if counted := job.best(); counted.widest > 0 && job.elapsed > 0 {
			job.sentGbps = counted.gbps(job.elapsed)
		}
	}
	return slices.Collect(maps.Values(byID)), err
}

func readJob(row *sacct.Row) *accounted {
	text := func(column string) string { return strings.Clone(row.Text(column)) }
	state, _, _ := strings.Cut(strings.ToUpper(row.Text("State")), " ") // "CANCELLED by 1000"
	job := &accounted{nodeList: text("NodeList"), finished: state == "" || ranWell(state), measurement: measurement{
		Submission: config.Submission{Name: text("JobName"), Account: text("Account"), Partition: text("Partition"), QoS: text("QOS")},
		id:         strings.Clone(row.Job), user: cmp.Or(text("User"), text("UID")), elapsed: row.Elapsed(),
	}}
	if row.Has("End") {
		job.ended = row.Time("End")
		job.finished = job.finished && !job.ended.IsZero()
	} else if row.Has("Start") && !row.Time("Start").IsZero() {
		job.ended = row.Time("Start").Add(job.elapsed)
	}
	return job
}

// ranWell reports whether a job in this state has ended, and not by a fault.
func ranWell(state string) bool {
	return slices.Contains([]string{"COMPLETED", "TIMEOUT", "CANCELLED", "PREEMPTED", "DEADLINE"}, state)
}

// nodes is empty for "None assigned", and for a list that cannot be read.
func (job *accounted) nodes() []string {
	nodes, err := hostlist.Expand(job.nodeList)
	if err != nil || len(nodes) < 2 {
		return nil
	}
	return nodes
}

func (job *accounted) flaw(sysfsHasBytes bool) Cause {
	switch {
	case !job.finished:
		return notFinished
	case job.user == "" || job.Name == "":
		return noOwner
	case job.sysfs && !sysfsHasBytes:
		return onlyPackets
	case job.elapsed < time.Minute:
		return tooShort
	case job.best().widest == 0:
		return noCounter
	}
	return ""
}

// tooManyForPackets shows that a site's ic/sysfs counts bytes, which Slurm's own does not.
func (m *Meter) tooManyForPackets(job *accounted) bool {
	return job.sysfs && job.elapsed >= time.Minute && job.sentGbps*leastPacketBytes > m.TopGbps
}
