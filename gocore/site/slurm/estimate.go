package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ErrNoNodes is in the error of an estimate for which Slurm found no nodes. It
// leaves out those that are down or drained, for which a real job would wait.
var ErrNoNodes = errors.New("Requested node configuration is not available") //nolint:staticcheck // Slurm's own words

var startsAt = regexp.MustCompile(`to start at (\d+)`)

// Wait asks how long a job with these options would wait, and submits nothing.
// It fails if the cluster would refuse the job, or with ErrNoNodes. Slurm assumes
// that every job runs to its time limit.
func (c Client) Wait(ctx context.Context, options Options) (time.Duration, error) {
	c, err := c.pinned(ctx)
	if err != nil {
		return 0, err
	}
	wait, err := c.testOnly(ctx, options)
	if !errors.Is(err, ErrNoNodes) || !options.Has("nodelist") {
		return wait, err
	}
	// The estimate uses only the nodes of --nodelist, though the job may take more.
	// So those nodes and the job's size are tried apart.
	forNamed, errNamed := c.testOnly(ctx, options.Without("nodes", "ntasks", "gpus"))
	forSize, errSize := c.testOnly(ctx, options.Without("nodelist"))
	return max(forNamed, forSize), cmp.Or(errNamed, errSize)
}

func (c Client) testOnly(ctx context.Context, options Options) (time.Duration, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cmd := c.command(ctx, "sbatch", append(slices.Clone(options), "--test-only", "--wrap=true"))
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), overruling.MatchString), "SLURM_TIME_FORMAT=%s")
	watch := &fullWatch{stop: cancel}
	if _, err := output(ctx, cmd, watch); err != nil {
		if strings.Contains(err.Error(), ErrNoNodes.Error()) {
			return 0, ErrNoNodes
		}
		return 0, err
	}
	m := startsAt.FindStringSubmatch(string(watch.said))
	if m == nil {
		return 0, fmt.Errorf("sbatch printed %q and no start time", string(watch.said))
	}
	start, err := strconv.ParseInt(m[1], 10, 64)
	return max(0, time.Until(time.Unix(start, 0)).Round(time.Second)), err
}
