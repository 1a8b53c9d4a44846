package slurmconf

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	maxIncludeDepth = 16
	maxFileBytes    = 64 << 20
)

var (
	comment   = regexp.MustCompile(`(?m)(^|[^\\])#.*`)
	continued = regexp.MustCompile(`\\[ \t\r]*\n`)
	include   = regexp.MustCompile(`(?i)^\s*include\s+(\S+)`)
	gluedKey  = regexp.MustCompile(`\x{a0}(\w+=)`)
	setting   = regexp.MustCompile(`([\w.]+)\s*=\s*(?:"([^"]*)"|(\S*))`)
)

// line has the values of one line, by their keys in lower case.
type line map[string]string

// synonyms are the second names that Slurm takes for a key.
var synonyms = map[string]string{"feature": "features", "procs": "cpus", "shared": "oversubscribe"}

// over returns the line with the defaults filled in.
func (l line) over(defaults line) line {
	merged := maps.Clone(defaults)
	maps.Copy(merged, l)
	return merged
}

// reader holds what the lines so far mean for the later ones.
type reader struct {
	conf                            *Conf
	nodeDefaults, partitionDefaults line
	nodeSets                        map[string]line
	// partitions wait for the end, since they may name nodes that come later.
	partitions []line
}

func (r *reader) read(path string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s: includes nest more than %d deep", path, maxIncludeDepth)
	}
	text, err := readText(path)
	if err != nil {
		return err
	}
	for text := range strings.Lines(continued.ReplaceAllString(comment.ReplaceAllString(text, "$1"), "")) {
		if m := include.FindStringSubmatch(text); m != nil {
			if err = r.include(m[1], depth); errors.Is(err, fs.ErrNotExist) {
				err = fmt.Errorf("%s has \"Include %s\", but there is no such file; restore it, or remove that line", path, m[1])
			}
		} else if key := gluedKey.FindStringSubmatch(text); key != nil {
			err = fmt.Errorf("%s has a no-break space before %s, which Slurm does not take for a space", path, key[1])
		} else if err = r.add(parseLine(text)); err != nil {
			err = fmt.Errorf("%s: %w", path, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	var text strings.Builder
	switch _, err := io.Copy(&text, io.LimitReader(file, maxFileBytes+1)); {
	case err != nil:
		return "", err
	case text.Len() > maxFileBytes:
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	case strings.Contains(text.String(), "\x00"):
		return "", fmt.Errorf("%s has NUL bytes, as UTF-16 has, and Slurm reads only plain text", path)
	case strings.Contains(text.String(), "\r") && !strings.Contains(text.String(), "\n"):
		return "", fmt.Errorf("%s ends its lines with a carriage return alone, which Slurm does not read", path)
	}
	return text.String(), nil
}

func (r *reader) include(pattern string, depth int) error {
	pattern = strings.ReplaceAll(pattern, "%c", strings.ToLower(r.conf.Get("ClusterName")))
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(filepath.Dir(r.conf.Path), pattern)
	}
	paths, _ := filepath.Glob(pattern)
	if !strings.Contains(pattern, "*") {
		paths = []string{pattern}
	}
	for _, path := range paths {
		if err := r.read(path, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func parseLine(text string) line {
	l := line{}
	for _, m := range setting.FindAllStringSubmatch(text, -1) {
		key := strings.ToLower(m[1])
		if usual, ok := synonyms[key]; ok {
			key = usual
		}
		l[key] = m[2] + m[3]
	}
	return l
}

func (r *reader) add(l line) error {
	switch {
	case strings.EqualFold(l["nodename"], "DEFAULT"):
		r.nodeDefaults = l.over(r.nodeDefaults)
	case l["nodename"] != "":
		return r.conf.addNodes(l.over(r.nodeDefaults))
	case strings.EqualFold(l["partitionname"], "DEFAULT"):
		r.partitionDefaults = l.over(r.partitionDefaults)
	case l["partitionname"] != "":
		r.partitions = append(r.partitions, l.over(r.partitionDefaults))
	case l["nodeset"] != "":
		r.nodeSets[l["nodeset"]] = l
	default:
		for key, value := range l {
			r.conf.settings[key] = append(r.conf.settings[key], value)
		}
	}
	return nil
}
