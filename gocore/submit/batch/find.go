package batch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// indexDir holds a link to each of the user's records.
func indexDir() string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(os.Getenv("HOME"), ".local/state")), "sfabric/batches")
}

// index lets other directories find the batch. Nothing else depends on it, so a
// home that is absent or read-only is no error.
func (b *Batch) index() {
	if filepath.IsAbs(indexDir()) && os.MkdirAll(indexDir(), 0o700) == nil {
		_ = os.Symlink(b.folder, b.indexPath())
	}
}

func (b *Batch) indexPath() string { return filepath.Join(indexDir(), b.ID) }

// List returns the user's batches, newest first: those submitted from dir, and any
// others that the home directory knows. The error names the records that could
// not be read; the rest are still returned.
func List(dir string) ([]*Batch, error) {
	var batches []*Batch
	var problems []error
	seen := map[string]bool{}
	for _, parent := range []string{stateDir(dir), indexDir()} {
		files, _ := os.ReadDir(parent) // absent until the first batch
		for _, file := range files {
			if seen[file.Name()] || strings.HasPrefix(file.Name(), ".") {
				continue
			}
			seen[file.Name()] = true
			b, err := load(filepath.Join(parent, file.Name()))
			if err == nil {
				batches = append(batches, b)
			} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
				problems = append(problems, err)
			}
		}
	}
	slices.SortFunc(batches, func(a, b *Batch) int { return b.Created.Compare(a.Created) })
	return batches, errors.Join(problems...)
}

// Find returns the batch with an id, or else the newest with that job name or
// Slurm job id. For "" it returns the newest that was submitted from dir.
func Find(dir, name string) (*Batch, error) {
	for _, parent := range []string{stateDir(dir), indexDir()} {
		if name != "" && name == filepath.Base(name) {
			if b, err := load(filepath.Join(parent, name)); !errors.Is(err, fs.ErrNotExist) {
				return b, err
			}
		}
	}
	batches, err := List(dir)
	for _, b := range batches {
		if name == "" && b.Dir == dir || b.Name() == name ||
			slices.ContainsFunc(b.entries, func(e entry) bool { return fmt.Sprint(e.Job) == name }) {
			return b, nil
		}
	}
	if name == "" {
		return nil, cmp.Or(err, errors.New("no batch was submitted from this directory; name one from sfabric batch list"))
	}
	return nil, errors.Join(fmt.Errorf("there is no batch %q; see sfabric batch list", name), err)
}

// WorkDir returns the current directory by its real path, so that the way a user
// came to it does not make another batch.
func WorkDir() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}
