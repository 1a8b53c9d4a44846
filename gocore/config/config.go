// Package config reads fabric.toml and applies it to jobs.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/BurntSushi/toml"
)

// FileName is the configuration's name, beside slurm.conf.
const FileName = "fabric.toml"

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
	c, err := Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	c.Fabric.dir = filepath.Dir(path)
	return c, nil
}

// Parse reads the text of a fabric.toml. A value's type checks it in its
// UnmarshalText or UnmarshalTOML, so that an error carries the line and the key.
func Parse(text string) (*Config, error) {
	c := Default()
	meta, err := toml.Decode(text, c)
	if err != nil {
		return nil, err
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		return nil, fmt.Errorf("unknown key %s", unknown[0])
	}
	return c, nil
}
