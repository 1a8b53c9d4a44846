package check

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"sfabric/gocore/site/slurmconf"
)

const (
	selectType = "select/cons_tres_fabric"
	pluginFile = "select_cons_tres_fabric.so"
)

var consumable = regexp.MustCompile(`(?i)\bCR_(CPU|Core|Socket)(_Memory)?\b`)

// Slurm checks that slurm.conf turns the plugin on and lets it start.
func Slurm(conf *slurmconf.Conf) (found []Finding) {
	add := func(problem, fix string) {
		found = append(found, Finding{Critical, "slurm-conf", conf.Path, problem, fix + ", then restart slurmctld"})
	}
	if got := conf.Get("SelectType"); got != selectType {
		add(fmt.Sprintf("SelectType is %q, so sfabric places no job", got), "set SelectType="+selectType)
	} else if dirs := filepath.SplitList(conf.Get("PluginDir")); anyHolds(dirs, "select_cons_tres.so") && !anyHolds(dirs, pluginFile) {
		add("no folder of PluginDir holds "+pluginFile, "install the plugin, or add its folder to PluginDir")
	}
	if got := conf.Get("SelectTypeParameters"); got != "" && !consumable.MatchString(got) {
		add(fmt.Sprintf("SelectTypeParameters is %q, and cons_tres needs CPUs, cores or sockets to allocate", got),
			"add CR_Core or CR_Core_Memory to SelectTypeParameters")
	}
	return found
}

func anyHolds(dirs []string, name string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}
