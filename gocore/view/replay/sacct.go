package replay

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"sfabric/gocore/site/config"
	"sfabric/gocore/site/sacct"
	"sfabric/topology/lines"
)

// SacctCommand prints a log that ReadLog takes.
const SacctCommand = "sacct -aXP --noconvert -S now-90days -o JobID,Submit,Elapsed,NNodes,Timelimit,QOS,Partition,Account,JobName"

const sacctAdvice = "make one with: " + SacctCommand

func readSacct(input *lines.Reader, qos []string) (Log, error) {
	table, err := sacct.NewReader(input, qos...)
	switch {
	case err != nil:
		return Log{}, err
	case !table.Has("Submit"):
		return Log{}, errors.New("there is no column Submit; " + sacctAdvice)
	case !table.Has("NNodes", "AllocNodes"):
		return Log{}, errors.New("there is no column NNodes; " + sacctAdvice)
	case !table.Has("Elapsed", "ElapsedRaw") && (!table.Has("Start") || !table.Has("End")):
		return Log{}, errors.New("there is no column Elapsed; " + sacctAdvice)
	}
	var all records
	known, steps := submissions{shared: map[config.Submission]*config.Submission{}}, 0
	err = table.Each(func(row *sacct.Row) error {
		if row.Step {
			steps++
			return nil
		}
		submit := row.Time("Submit")
		if submit.IsZero() {
			return errors.New("the job has no time under Submit")
		}
		submission, err := known.of(row)
		if err != nil {
			return err
		}
		return all.add(record{
			submit: float64(submit.Unix()), runTime: row.Elapsed().Seconds(), nodes: row.Nodes(),
			limit: limitOf(row.TimeLimit().Seconds()), submission: submission,
		})
	})
	if err != nil {
		return Log{}, err
	}
	if all.count+all.neverRan == 0 && steps > 0 {
		return Log{}, fmt.Errorf("it holds %d steps, with ids such as 12.0, and no job; %s", steps, sacctAdvice)
	}
	return all.log(table.Notes()...)
}

const (
	// maxSubmissionBytes is room for MaxJobs that each have a name of their own.
	maxSubmissionBytes = 1280 << 20
	maxShared          = 100_000
)

// submissions lets the jobs that have the same name, account, partition and QoS share one copy.
type submissions struct {
	shared map[config.Submission]*config.Submission
	bytes  int
}

func (known *submissions) of(row *sacct.Row) (*config.Submission, error) {
	s := config.Submission{Name: row.Text("JobName"), Account: row.Text("Account"), Partition: row.Text("Partition"), QoS: row.Text("QOS")}
	if shared := known.shared[s]; shared != nil {
		return shared, nil
	}
	for _, text := range []*string{&s.Name, &s.Account, &s.Partition, &s.QoS} {
		*text = strings.Clone(*text)
		known.bytes += len(*text)
	}
	if known.bytes += int(unsafe.Sizeof(s)); known.bytes > maxSubmissionBytes {
		return nil, fmt.Errorf("the jobs' names take more than %d MiB; split the log, or leave out JobName", maxSubmissionBytes>>20)
	}
	if len(known.shared) == maxShared {
		clear(known.shared)
	}
	known.shared[s] = new(s)
	return known.shared[s], nil
}
