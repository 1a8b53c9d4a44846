// Package slurmconf reads slurm.conf, with no running slurmctld.
package slurmconf

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sfabric/topology/hostlist"
)

const maxIncludeDepth = 16

// Conf holds the parts of slurm.conf that sfabric needs.
type Conf struct {
	Path string
	// Nodes lists every NodeName, in the file's order.
	Nodes []string
	// Hostnames gives the NodeHostname of the nodes that have one.
	Hostnames map[string]string
	settings  map[string][]string
}

// Path is where Slurm's own commands look for slurm.conf.
func Path() string {
	const usual, configless = "/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"
	if path := os.Getenv("SLURM_CONF"); path != "" {
		return path
	}
	for _, path := range []string{usual, "/usr/local/etc/slurm.conf", configless} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return usual
}

// Read parses a slurm.conf and the files that it includes.
func Read(path string) (*Conf, error) {
	c := &Conf{Path: path, Hostnames: map[string]string{}, settings: map[string][]string{}}
	if err := c.read(path, 0); err != nil {
		return nil, fmt.Errorf("%w; set SLURM_CONF to the site's slurm.conf", err)
	}
	return c, nil
}

// All returns each value of a key that may repeat, such as SlurmctldHost.
func (c *Conf) All(key string) []string { return c.settings[strings.ToLower(key)] }

// Get returns the last value of a key, which is the one that Slurm uses.
func (c *Conf) Get(key string) string {
	if values := c.All(key); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// StateDir is StateSaveLocation.
func (c *Conf) StateDir() string { return cmp.Or(c.Get("StateSaveLocation"), "/var/spool") }

var (
	comment   = regexp.MustCompile(`(?m)(^|[^\\])#.*`)
	continued = regexp.MustCompile(`\\[ \t\r]*\n`)
	include   = regexp.MustCompile(`(?i)^\s*include\s+(\S+)`)
	setting   = regexp.MustCompile(`([\w.]+)\s*=\s*(?:"([^"]*)"|(\S*))`)
)

func (c *Conf) read(path string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s: includes nest more than %d deep", path, maxIncludeDepth)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for line := range strings.Lines(continued.ReplaceAllString(comment.ReplaceAllString(string(text), "$1"), "")) {
		if m := include.FindStringSubmatch(line); m != nil {
			err = c.include(m[1], depth)
		} else if err = c.addLine(line); err != nil {
			err = fmt.Errorf("%s: %w", path, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Conf) include(pattern string, depth int) error {
	pattern = strings.ReplaceAll(pattern, "%c", strings.ToLower(c.Get("ClusterName")))
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(filepath.Dir(c.Path), pattern)
	}
	paths, _ := filepath.Glob(pattern)
	if !strings.Contains(pattern, "*") {
		paths = []string{pattern}
	}
	for _, path := range paths {
		if err := c.read(path, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (c *Conf) addLine(line string) error {
	pairs := map[string]string{}
	for _, m := range setting.FindAllStringSubmatch(line, -1) {
		pairs[strings.ToLower(m[1])] = m[2] + m[3]
	}
	if names, ok := pairs["nodename"]; ok {
		return c.addNodes(names, pairs["nodehostname"])
	}
	if _, ok := pairs["partitionname"]; !ok {
		for key, value := range pairs {
			c.settings[key] = append(c.settings[key], value)
		}
	}
	return nil
}

func (c *Conf) addNodes(nameList, hostnameList string) error {
	if strings.EqualFold(nameList, "DEFAULT") {
		return nil
	}
	names, err := hostlist.Expand(nameList)
	if err != nil {
		return err
	}
	hostnames, err := hostlist.Expand(hostnameList)
	c.Nodes = append(c.Nodes, names...)
	if len(hostnames) == len(names) {
		for i, name := range names {
			c.Hostnames[name] = hostnames[i]
		}
	}
	return err
}
