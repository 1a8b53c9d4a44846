// Package config reads fabric.toml and applies it to jobs.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// FileName is the configuration's name, beside slurm.conf.
const FileName = "fabric.toml"

const maxBytes = 256 << 10

// Config is fabric.toml with its defaults filled in.
type Config struct {
	Policy
	Fabric   Fabric   `toml:"fabric"`
	Nodes    Nodes    `toml:"nodes"`
	Serve    Serve    `toml:"serve"`
	Dispatch Dispatch `toml:"dispatch"`
}

// Default is the configuration of a site with no fabric.toml.
func Default() *Config {
	return &Config{defaultPolicy(), defaultFabric(), defaultNodes(), defaultServe(), defaultDispatch()}
}

// Beside returns the path of the fabric.toml that goes with a slurm.conf.
func Beside(slurmConf string) string { return filepath.Join(filepath.Dir(slurmConf), FileName) }

// Read returns the defaults if the file does not exist.
func Read(path string) (*Config, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return ParseFile(string(text), path)
}

// ParseFile reads the text of the fabric.toml at path.
func ParseFile(text, path string) (*Config, error) {
	c, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "toml: "))
	}
	c.Fabric.dir = filepath.Dir(path)
	return c, nil
}

// Parse leaves each value's check to its UnmarshalText or UnmarshalTOML, whose
// errors the library gives a line and a key.
func Parse(text string) (*Config, error) {
	if len(text) > maxBytes {
		return nil, fmt.Errorf("it is larger than %d KiB", maxBytes>>10)
	}
	c := Default()
	meta, err := toml.Decode(text, c)
	if err != nil {
		return nil, err
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		return nil, errorAt(text, unknown[0], errors.New("no such key"))
	}
	if c.Budget == 0 {
		return nil, errorAt(text, toml.Key{"budget"}, errors.New("it must be above 0"))
	}
	if err := c.Placement.Validate(); err != nil {
		return nil, errorAt(text, toml.Key{"placement"}, err)
	}
	for _, rule := range c.Rules {
		if rule.Profile != "" && !c.Nodes.HasProfile(rule.Profile) {
			return nil, fmt.Errorf("a rule's profile %q is not under [nodes.profiles]", rule.Profile)
		}
	}
	return c, nil
}

// errorAt adds a key's line, which the library does not tell. It is the first
// line that names the key and with which the text so far defines it.
func errorAt(text string, key toml.Key, cause error) error {
	number, end := 0, 0
	for line := range strings.Lines(text) {
		number, end = number+1, end+len(line)
		if strings.HasPrefix(strings.TrimSpace(line), "#") || !strings.Contains(line, key[len(key)-1]) {
			continue
		}
		meta, err := toml.Decode(text[:end], new(map[string]any))
		if err != nil || slices.ContainsFunc(meta.Keys(), func(k toml.Key) bool { return slices.Equal(k[:min(len(k), len(key))], key) }) {
			break
		}
	}
	return fmt.Errorf("line %d (key %q): %w", number, key.String(), cause)
}
