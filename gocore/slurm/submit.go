package slurm

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var submitted = regexp.MustCompile(`(?m)^(\d+)(;\S+)?$`)

// Submit runs sbatch and returns the job's id. The script goes to sbatch's
// standard input; it is "" when args name a file or hold --wrap.
func (c Client) Submit(ctx context.Context, script string, args ...string) (int, error) {
	cmd := c.command(ctx, "sbatch", append([]string{"--parsable"}, args...))
	cmd.Stdin = strings.NewReader(script)
	out, err := output(ctx, cmd)
	if err != nil {
		return 0, err
	}
	m := submitted.FindStringSubmatch(out)
	if m == nil {
		return 0, fmt.Errorf("sbatch printed %q and no job id", out)
	}
	return strconv.Atoi(m[1])
}
