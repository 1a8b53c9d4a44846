package discover

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"time"

	"sfabric/topology/health"
)

// CounterCommands turns the commands that run ibnetdiscover into ones that run
// ibqueryerrors. No option that clears a counter is carried over.
func CounterCommands(discover [][]string) [][]string {
	commands := siblings(discover, "ibnetdiscover", "ibqueryerrors")
	for i := range commands {
		// The subnet manager is spared a path query, and the site's thresholds would hide low counts.
		commands[i] = append(commands[i], "--switch", "--skip-sl", "--threshold-file", "/dev/null")
	}
	return commands
}

// Counters runs the commands, each of which prints what ibqueryerrors does.
func Counters(ctx context.Context, commands [][]string, timeout time.Duration) (*health.Reading, error) {
	if len(commands) == 0 {
		return nil, errors.New("discover does not run ibnetdiscover itself, so there is no telling how to run ibqueryerrors")
	}
	errTimeout := fmt.Errorf("%w after %v; raise counters_timeout under [health] in fabric.toml if the fabric needs longer", ErrTimeout, timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
	defer cancel()
	var all *health.Reading
	for _, command := range commands {
		// The limit above comes first, and so gives its own cause.
		reading, _, err := readOutput(ctx, [][]string{command}, 2*timeout, func(r io.Reader) (*health.Reading, error) {
			return health.ReadCounters(errorsFound{r})
		})
		switch {
		case err != nil:
			return nil, err
		case all == nil:
			all = reading
		default:
			maps.Copy(all.Ports, reading.Ports)
			all.Checked, all.Failed = all.Checked+reading.Checked, all.Failed || reading.Failed
		}
	}
	return all, nil
}

// errorsFound takes status 1 for the end of the output: it means that some port has errors.
type errorsFound struct{ io.Reader }

func (r errorsFound) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		err = io.EOF
	}
	return n, err
}
