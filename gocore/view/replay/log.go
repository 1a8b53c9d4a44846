package replay

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"sfabric/topology"
)

// Limits on a log, far above real use.
const (
	MaxJobs    = 10_000_000
	maxNodes   = 1 << 24
	maxSeconds = 1e11
)

// Log is the jobs of a file that ran, in order of submission.
type Log struct {
	Jobs []Job
	// NeverRan counts the records with no nodes or no run time.
	NeverRan int
}

// format reads one line, which may hold no job.
type format interface {
	read(line string) (job Job, isJob bool, err error)
}

// ReadLog reads the Standard Workload Format or sacct's output, gzipped or not.
// SWF counts processors, of which a node has perNode; 0 takes that from its header.
func ReadLog(r io.Reader, perNode int) (Log, error) {
	var log Log
	var f format
	err := topology.EachLine(r, func(line string) (err error) {
		if f == nil {
			if f, err = formatOf(line, perNode); f == nil {
				return err
			}
		}
		job, isJob, err := f.read(line)
		if err != nil || !isJob {
			return err
		}
		return log.add(job)
	})
	switch {
	case err != nil:
		return Log{}, err
	case f == nil:
		return Log{}, errors.New("this is neither an SWF log nor sacct's output with its header line; " + sacctAdvice)
	case len(log.Jobs) == 0:
		return Log{}, fmt.Errorf("it holds no job that ran: %d never started, and steps such as 12.0 do not count; export a longer time", log.NeverRan)
	}
	slices.SortStableFunc(log.Jobs, func(a, b Job) int { return cmp.Compare(a.Submit, b.Submit) })
	for i := range slices.Backward(log.Jobs) {
		log.Jobs[i].Submit -= log.Jobs[0].Submit
	}
	return log, nil
}

// formatOf returns nil for a line that begins neither format, such as a shell's prompt.
func formatOf(line string, perNode int) (format, error) {
	if table, err := sacctHeader(line); table != nil || err != nil {
		return table, err
	}
	if strings.HasPrefix(line, ";") && strings.Trim(line, ";") != "" || looksLikeSWF(line) {
		return &swf{perNode: perNode}, nil
	}
	return nil, nil
}

func (log *Log) add(job Job) error {
	switch {
	case job.Nodes <= 0 || job.Work <= 0:
		log.NeverRan++
	case !(job.Work < maxSeconds && job.Submit < maxSeconds && job.Submit >= 0) || job.Nodes > maxNodes:
		return fmt.Errorf("a job of %d nodes, submitted at %g s and run for %g s, is out of range", job.Nodes, job.Submit, job.Work)
	case len(log.Jobs) == MaxJobs:
		return fmt.Errorf("a log may hold at most %d jobs; split it", MaxJobs)
	default:
		log.Jobs = append(log.Jobs, job)
	}
	return nil
}

// limitOf is 0, for none, unless the seconds are a sensible time limit.
func limitOf(seconds float64) time.Duration {
	if !(seconds > 0 && seconds < 1e9) {
		return 0
	}
	return time.Duration(seconds * float64(time.Second))
}
