package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"sfabric/gocore/site/config"
	"sfabric/gocore/site/serve"
	"sfabric/gocore/site/slurm"
	"sfabric/gocore/site/slurmconf"
)

// client is how this machine reaches sfabric serve, with the files that say so.
type client struct {
	serve.Site
	conf   *slurmconf.Conf
	config *config.Config
}

// findClient is for a command that needs all of fabric.toml. Configless Slurm does
// not hand that file out, so there it comes from sfabric serve.
func findClient() (client, error) {
	local, err := findClientWith(config.Read)
	if err != nil || !local.conf.Configless() {
		return local, err
	}
	switch served, err := local.AskConfig(context.Background()); {
	case errors.Is(err, serve.ErrUnreachable): // the command's own call says so, if it makes one
	case err != nil:
		return local, err
	default:
		local.config = served
	}
	return local, nil
}

// findClientToAsk is for a command that needs only the [serve] table. A mistake
// elsewhere in fabric.toml must not end the jobs that call sfabric hostfile.
func findClientToAsk(cmd *cobra.Command) (client, error) {
	return findClientWith(func(path string) (*config.Config, error) {
		c, err := config.Read(path)
		if err == nil {
			return c, nil
		}
		c, errServe := config.ReadServe(path)
		if errServe != nil {
			return nil, err
		}
		warn(cmd, []string{err.Error()})
		return c, nil
	})
}

func findClientWith(readConfig func(path string) (*config.Config, error)) (local client, err error) {
	if local.conf, err = slurm.FindConf(); err != nil {
		return local, err
	}
	if local.config, err = readConfig(configPath(local.conf)); err != nil {
		return local, err
	}
	local.Site, err = serve.SiteOf(local.conf, local.config.Serve)
	return local, err
}

// configPath is beside slurm.conf. A configless machine has no such place of its
// own, so there the usual folder counts too.
func configPath(conf *slurmconf.Conf) string {
	beside := config.Beside(conf.Path)
	if _, err := os.Stat(beside); err != nil && conf.Configless() {
		return config.Beside(slurmconf.UsualPath)
	}
	return beside
}
