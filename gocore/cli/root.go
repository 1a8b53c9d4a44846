package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Version is set by the build.
var Version = "devel"

// Sfabric is the sfabric program. Each command adds itself in its own file.
var Sfabric = &cobra.Command{
	Use:     "sfabric",
	Short:   "Place Slurm jobs by the bandwidth of the fabric",
	Example: "  sfabric topo show\n  sfabric place --nodes 16 --level 1",
}

// exitStatus ends the program with that status; the command has said why.
type exitStatus int

func (exitStatus) Error() string { return "failed" }

// Run runs a program and returns its exit status. The first interrupt cancels
// the command's context and a second one ends the process.
func Run(program *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	program.Version, program.SilenceUsage, program.SilenceErrors = Version, true, true
	program.PersistentFlags().Bool("json", false, "print JSON for programs")
	err := program.ExecuteContext(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if err != nil {
		program.PrintErrf("%s: %v\n", program.Name(), err)
		return 1
	}
	return 0
}
