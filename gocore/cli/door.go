package cli

import (
	"github.com/spf13/cobra"

	"sfabric/gocore/config"
	"sfabric/gocore/serve"
	"sfabric/gocore/slurmconf"
)

// door is how this machine reaches sfabric serve, with the files that say so.
type door struct {
	serve.Site
	conf   *slurmconf.Conf
	config *config.Config
}

func findDoor() (door, error) { return findDoorWith(config.Read) }

// findDoorToAsk is for a command that needs only the [serve] table. A mistake
// elsewhere in fabric.toml must not end the jobs that call sfabric hostfile.
func findDoorToAsk(cmd *cobra.Command) (door, error) {
	return findDoorWith(func(path string) (*config.Config, error) {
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

func findDoorWith(readConfig func(path string) (*config.Config, error)) (d door, err error) {
	if d.conf, err = slurmconf.Read(slurmconf.Path()); err != nil {
		return d, err
	}
	if d.config, err = readConfig(config.Beside(d.conf.Path)); err != nil {
		return d, err
	}
	d.Site, err = serve.SiteOf(d.conf, d.config.Serve)
	return d, err
}
