package slurmconf

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
)

// cachedPath is where a configless slurmd or sackd keeps what slurmctld sent it.
const cachedPath = "/run/slurm/conf/slurm.conf"

// Configless reports whether the settings came from slurmctld, and not from a file
// that the site keeps on this machine. Jobs get slurmd's folder conf-cache in SLURM_CONF.
func (c *Conf) Configless() bool {
	return c.reported || c.Path == cachedPath || filepath.Base(filepath.Dir(c.Path)) == "conf-cache"
}

// FromReport makes a Conf of what "scontrol show config" prints. It has no nodes or
// partitions, and its Path is the controller's.
func FromReport(report map[string]string) *Conf {
	c := &Conf{Path: cmp.Or(report["SLURM_CONF"], UsualPath), reported: true, settings: map[string][]string{}}
	for key, value := range report {
		if value != "(null)" {
			c.settings[strings.ToLower(key)] = []string{value}
		}
	}
	// The report has "SlurmUser = name(uid)", and "SlurmctldHost[0]" for the primary.
	if _, uid, ok := strings.Cut(report["SlurmUser"], "("); ok {
		c.settings["slurmuser"] = []string{strings.TrimSuffix(uid, ")")}
	}
	for i := 0; ; i++ {
		host, ok := report[fmt.Sprintf("SlurmctldHost[%d]", i)]
		if !ok {
			return c
		}
		c.settings["slurmctldhost"] = append(c.settings["slurmctldhost"], host)
	}
}
