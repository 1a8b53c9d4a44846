package serve

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"sfabric/gocore/site/config"
	"sfabric/gocore/site/slurmconf"
)

func TestSiteFollowsSlurmConf(t *testing.T) {
	for text, want := range map[string]string{
		"SlurmctldHost=a\nSlurmctldHost=b(10.0.0.2)\nSlurmUser=root":       "{ 0 [a:6830 10.0.0.2:6830] :6830}",
		"SlurmctldHost=a(127.0.0.1)\nAuthInfo=cred_expire=9,socket=/run/m": "{/run/m 0 [127.0.0.1:6830] 127.0.0.1:6830}",
		"ControlMachine=a\nBackupAddr=fd00::2\nAuthInfo=/m\nSlurmUser=450": "{/m 450 [a:6830 [fd00::2]:6830] :6830}",
	} {
		path := filepath.Join(t.TempDir(), "slurm.conf")
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		conf, err := slurmconf.Read(path)
		if err != nil {
			t.Fatal(err)
		}
		if site, err := SiteOf(conf, config.Default().Serve); err != nil || fmt.Sprint(site) != want {
			t.Errorf("%q gives %v, %v", text, site, err)
		}
	}
}
