package slurm

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ErrFull is the cause of a refusal that passes as jobs end: the cluster has
// reached MaxJobCount, or the user a limit on submitted jobs.
var ErrFull = errors.New("too many jobs are queued")

var (
	submitted = regexp.MustCompile(`(?m)^(\d+)(;\S+)?$`)
	full      = regexp.MustCompile(`MaxSubmitJob|GrpSubmitJob|sleeping and retrying`)
	startsAt  = regexp.MustCompile(`to start at (\d+)`)
	// overruling matches the variables that would make sbatch block or go elsewhere.
	overruling = regexp.MustCompile(`^(SBATCH_WAIT|SBATCH_CLUSTERS|SLURM_CLUSTERS)=`)
)

// Submit runs sbatch and returns the job's id. The script goes to sbatch's
// standard input; it is "" when args name a file or hold --wrap.
func (c Client) Submit(ctx context.Context, script string, args ...string) (int, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cmd := c.command(ctx, "sbatch", append([]string{"--parsable"}, args...))
	cmd.Stdin, cmd.Env = strings.NewReader(script), slices.DeleteFunc(cmd.Environ(), overruling.MatchString)
	out, err := output(ctx, cmd, &fullWatch{stop: cancel})
	if m := submitted.FindStringSubmatch(out); m != nil {
		return strconv.Atoi(m[1])
	}
	if err == nil {
		err = fmt.Errorf("sbatch printed %q and no job id", out)
	}
	return 0, err
}

// fullWatch stops an sbatch that finds the queue full, which would otherwise
// try again for two minutes.
type fullWatch struct {
	said []byte
	stop context.CancelCauseFunc
}

func (w *fullWatch) Write(text []byte) (int, error) {
	if w.said = append(w.said, text...); full.Match(w.said) {
		w.stop(ErrFull)
	}
	return len(text), nil
}

// Wait asks how long a job with these options would wait, and submits nothing.
// It fails if the cluster would refuse the job. Slurm assumes that every job
// runs to its time limit.
func (c Client) Wait(ctx context.Context, options ...string) (time.Duration, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cmd := c.command(ctx, "sbatch", append(slices.Clone(options), "--test-only", "--wrap=true"))
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), overruling.MatchString), "SLURM_TIME_FORMAT=%s")
	watch := &fullWatch{stop: cancel}
	if _, err := output(ctx, cmd, watch); err != nil {
		return 0, err
	}
	m := startsAt.FindStringSubmatch(string(watch.said))
	if m == nil {
		return 0, fmt.Errorf("sbatch printed %q and no start time", string(watch.said))
	}
	start, err := strconv.ParseInt(m[1], 10, 64)
	return max(0, time.Until(time.Unix(start, 0)).Round(time.Second)), err
}
