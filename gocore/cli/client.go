package cli

import (
	"github.com/spf13/cobra"

	"sfabric/gocore/site/config"
	"sfabric/gocore/site/serve"
	"sfabric/gocore/site/slurmconf"
)

// client is how this machine reaches sfabric serve, with the files that say so.
type client struct {
	serve.Site
	conf   *slurmconf.Conf
	config *config.Config
}

func findClient() (client, error) { return findClientWith(config.Read) }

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
	if local.conf, err = slurmconf.Read(slurmconf.Path()); err != nil {
		return local, err
	}
	if local.config, err = readConfig(config.Beside(local.conf.Path)); err != nil {
		return local, err
	}
	local.Site, err = serve.SiteOf(local.conf, local.config.Serve)
	return local, err
}
