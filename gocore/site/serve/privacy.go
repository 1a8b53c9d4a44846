package serve

import (
	"errors"

	"sfabric/gocore/site/slurmconf"
)

// MaySeeNodes returns why a caller may not learn of the nodes, or nil.
func (s Site) MaySeeNodes(conf *slurmconf.Conf, uid uint32) error {
	if s.Privileged(uid) || !conf.NodesArePrivate() {
		return nil
	}
	return errors.New("slurm.conf has PrivateData=nodes, so only root and SlurmUser may see this")
}
