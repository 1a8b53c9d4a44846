package slurm

import (
	"context"
	"syscall"
)

// Allocate runs salloc and returns what its command prints. When ctx ends, salloc
// is hung up on, which makes it give back the allocation; a kill would not.
func (c Client) Allocate(ctx context.Context, args ...string) (string, error) {
	cmd := c.command(ctx, "salloc", args)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGHUP) }
	return output(ctx, cmd)
}
