package check

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sfabric/gocore/scheduler/status"
	"sfabric/gocore/site/slurmconf"
)

const (
	selectType = "select/cons_tres_fabric"
	pluginFile = "select_cons_tres_fabric.so"
)

var consumable = regexp.MustCompile(`(?i)\bCR_(CPU|Core|Socket)(_Memory)?\b`)

// Slurm checks that slurm.conf turns the plugin on and lets it start.
func Slurm(conf *slurmconf.Conf) (found []Finding) {
	add := func(severity Severity, problem, fix string) {
		found = append(found, Finding{severity, "slurm-conf", conf.Path, problem, fix + ", then restart slurmctld"})
	}
	severity := Critical
	if got := conf.Get("SelectType"); got != selectType {
		// A site that has never run the plugin is still installing it.
		severity = Notice
		if _, err := os.Stat(filepath.Join(conf.StateDir(), status.FileName)); err == nil {
			severity = Warning
		}
		add(severity, fmt.Sprintf("SelectType is %q, so sfabric places no job", got),
			`to try it with no effect on jobs, first put mode = "shadow" in fabric.toml; set SelectType=`+selectType)
	} else if dirs := filepath.SplitList(conf.Get("PluginDir")); anyHolds(dirs, "select_cons_tres.so") && !anyHolds(dirs, pluginFile) {
		add(severity, "no folder of PluginDir holds "+pluginFile, "install the plugin, or add its folder to PluginDir")
	}
	if got := conf.Get("SelectTypeParameters"); got != "" && !consumable.MatchString(got) {
		add(severity, fmt.Sprintf("SelectTypeParameters is %q, and cons_tres needs CPUs, cores or sockets to allocate", got),
			"add CR_Core or CR_Core_Memory to SelectTypeParameters")
	}
	if strings.HasSuffix(conf.Get("SwitchType"), "hpe_slingshot") {
		found = append(found, Finding{
			Warning, "network-hints", conf.Path,
			"switch/hpe_slingshot fails every step of a job whose --network has a key that it does not know, such as traffic= or bandwidth=",
			"tell users to leave sfabric's hints out of --network, and give traffic, uses and profile by [[rule]] in fabric.toml",
		})
	}
	return found
}

func anyHolds(dirs []string, name string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}
