// Package agent measures a node and reports it to the collectors.
package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Machine reads one node.
type Machine struct {
	// Root holds proc and sys; "" for /.
	Root string
	// Disk is a folder on the file system whose use is reported.
	Disk string
	// Cgroup, if set, is a cgroup v2 folder that stands for the node's CPU, as a
	// share of CgroupCPUs. It is for nodes that are parts of one machine.
	Cgroup     string
	CgroupCPUs float64
}

func (m Machine) path(parts ...string) string {
	return filepath.Join(cmp.Or(m.Root, "/"), filepath.Join(parts...))
}

// text is the content of a small file, or "".
func (m Machine) text(parts ...string) string {
	data, _ := os.ReadFile(m.path(parts...))
	return strings.TrimSpace(string(data))
}

func (m Machine) number(parts ...string) (uint64, bool) {
	n, err := strconv.ParseUint(m.text(parts...), 0, 64)
	return n, err == nil
}

// uptimeSeconds is 0 if it cannot be read.
func (m Machine) uptimeSeconds() (seconds float64) {
	_, _ = fmt.Sscan(m.text("proc/uptime"), &seconds)
	return seconds
}

// glob returns paths relative to Root.
func (m Machine) glob(pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(m.path()), pattern)
	return paths
}

func (m Machine) exists(parts ...string) bool {
	_, err := os.Stat(m.path(parts...))
	return err == nil
}

// Check refuses settings that could only ever give unknown values.
func (m Machine) Check() error {
	switch {
	case !m.exists("proc/stat"):
		return fmt.Errorf("%s is missing; mount proc there, or correct --root", m.path("proc/stat"))
	case m.Disk != "" && m.disk() == nil:
		return fmt.Errorf("--disk %s is not on a file system that has a size", m.Disk)
	case m.Cgroup != "" && m.cpu(0) == nil:
		return fmt.Errorf("--cgroup %s is no cgroup v2 folder: it has no usage_usec in cpu.stat", m.Cgroup)
	case m.Cgroup != "" && !(m.CgroupCPUs > 0):
		return errors.New("--cgroup-cpus must be above 0")
	}
	return nil
}
