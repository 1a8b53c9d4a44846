package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// Version is set by the build.
var Version = "devel"

// Sfabric returns the sfabric program.
func Sfabric() *cobra.Command {
	program := &cobra.Command{
		Use:     "sfabric",
		Short:   "Place Slurm jobs by the bandwidth of the fabric",
		Example: "  sfabric topo show\n  sfabric place --nodes 16 --level 1",
	}
	program.AddCommand(
		agentCommand(),
		batchCommand(),
		calibrateCommand(),
		checkCommand(),
		clustersCommand(),
		explainCommand(),
		hostfileCommand(),
		learnCommand(),
		nodesCommand(),
		placeCommand(),
		reportCommand(),
		serveCommand(),
		simulateCommand(),
		submitCommand(),
		topoCommand(),
		webCommand(),
	)
	return program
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
	understood := false
	program.PersistentPreRun = func(*cobra.Command, []string) { understood = true }
	cmd, err := program.ExecuteContextC(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if err == nil {
		return 0
	}
	program.PrintErrf("%s: %s\n", program.Name(), strings.TrimSpace(err.Error()))
	if !understood {
		program.PrintErrf("For its usage and an example, run: %s --help\n", cmd.CommandPath())
	}
	return 1
}
