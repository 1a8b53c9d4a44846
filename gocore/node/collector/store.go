package collector

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// store replaces a file under StateSaveLocation by rename, so that a reader sees a
// whole one. The file tells of the nodes, so PrivateData=nodes closes it to users.
func (c *Collector) store(name string, data []byte) error {
	conf, mode := c.slurmConf(), fs.FileMode(0o644)
	if conf.NodesArePrivate() {
		mode = 0o600
	}
	file, err := renameio.NewPendingFile(filepath.Join(c.stateDir, name), renameio.WithTempDir(c.stateDir), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if conf.NodesArePrivate() && os.Geteuid() == 0 { // slurmctld must still read it
		owner, err := conf.SlurmUser()
		if err == nil {
			err = file.Chown(int(owner), -1)
		}
		if err != nil {
			return err
		}
	}
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
