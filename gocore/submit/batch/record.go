package batch

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	recordFormat = "sfabric batch 1"
	specFile     = "batch.json"
	scriptFile   = "subtask.sh"
)

// Batch is a spec and its record on disk. It is not for concurrent use, but any
// number of them, in any process, may work on the same record.
type Batch struct {
	Format  string    `json:"format"`
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	Spec

	folder  string
	entries []entry
}

// entry records that one array, or a plain job, is to run some subtasks. A
// subtask belongs to the last entry that lists it.
type entry struct {
	Cluster  string `json:"cluster"`
	Job      int    `json:"job"`
	Subtasks []int  `json:"subtasks"`
	// Base is the subtask of array index 0.
	Base int `json:"base"`
	// Accounted says that sacct will know how the subtasks ended.
	Accounted bool `json:"accounted"`
}

// Open returns the batch that a spec describes, and starts its record if there
// is none. With again it starts a further run of the same work, unless the last
// run's submission is unfinished: repeating an interrupted command only finishes it.
func Open(spec Spec, again bool) (*Batch, error) {
	if err := spec.Check(); err != nil {
		return nil, err
	}
	digest := spec.digest()
	var last *Batch
	for run := 1; ; run++ {
		id := digest
		if run > 1 {
			id += "-" + strconv.Itoa(run)
		}
		folder := filepath.Join(stateDir(spec.Dir), id)
		b, err := load(folder)
		switch {
		case err == nil:
			last, b.Spec = b, spec
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case last != nil && (!again || !last.submitted()):
			return last, nil
		default:
			return create(&Batch{Format: recordFormat, ID: id, Created: time.Now(), Spec: spec, folder: folder})
		}
	}
}

// stateDir holds the records of the batches submitted from dir. It is inside
// dir because jobs write their output there, so the nodes can reach it.
func stateDir(dir string) string {
	state := cmp.Or(os.Getenv("SFABRIC_STATE"), ".sfabric")
	if filepath.IsAbs(state) {
		return state
	}
	return filepath.Join(dir, state)
}

// create makes the record appear whole, or loads the one that a rival made first.
func create(b *Batch) (*Batch, error) {
	draft, err := b.draft()
	defer func() { _ = os.RemoveAll(draft) }() // gone already, if all went well
	if err == nil {
		err = os.Rename(draft, b.folder)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("cannot start the batch's record: %w; set SFABRIC_STATE to a directory that you and the nodes can write to", err)
	}
	b.index()
	return b, b.readEntries()
}

func (b *Batch) draft() (string, error) {
	if err := os.MkdirAll(filepath.Dir(b.folder), 0o777); err != nil {
		return "", err
	}
	draft, err := os.MkdirTemp(filepath.Dir(b.folder), ".draft")
	if err != nil {
		return "", err
	}
	in := func(names ...string) string { return filepath.Join(draft, filepath.Join(names...)) }
	err = errors.Join(writeJSON(in(specFile), b), os.Mkdir(in("ended"), 0o700), os.Mkdir(in("lines"), 0o700))
	if b.Script == "" {
		err = errors.Join(err, os.WriteFile(in(scriptFile), []byte(b.script()), 0o600))
	}
	for subtask := 1; b.Lines != nil && subtask <= b.Subtasks() && err == nil; subtask++ {
		r := b.Range(subtask)
		err = os.WriteFile(in("lines", strconv.Itoa(subtask)), []byte(strings.Join(b.Lines[r.First-1:r.Last], "\n")+"\n"), 0o600)
	}
	return draft, err
}

func load(folder string) (*Batch, error) {
	b := &Batch{folder: folder}
	if err := readJSON(b.path(specFile), b); err != nil {
		return nil, err
	}
	if b.Format != recordFormat {
		return nil, fmt.Errorf("%s has the format %q, and this sfabric reads %q", b.path(specFile), b.Format, recordFormat)
	}
	if b.Items < 1 || b.Unit < 1 || b.Subtasks() > MaxSubtasks || len(b.Command) == 0 {
		return nil, fmt.Errorf("%s is damaged: it describes no batch", b.path(specFile))
	}
	return b, b.readEntries()
}

func (b *Batch) path(name string) string { return filepath.Join(b.folder, name) }

func (b *Batch) entryPath(number int) string { return b.path(fmt.Sprintf("entry-%d.json", number)) }

// readEntries catches up with the record.
func (b *Batch) readEntries() error {
	for {
		var e entry
		path := b.entryPath(len(b.entries))
		if err := readJSON(path, &e); errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		if len(e.Subtasks) == 0 || slices.Min(e.Subtasks) < 1 || slices.Max(e.Subtasks) > b.Subtasks() {
			return fmt.Errorf("%s is damaged: its subtasks are not those of the batch", path)
		}
		b.entries = append(b.entries, e)
	}
}

var errOutrun = errors.New("another sfabric is submitting the same batch")

// commit takes the next number for an entry, or returns errOutrun. A hard link
// is atomic and exclusive on NFS, Lustre and GPFS, whatever their locks do.
func (b *Batch) commit(e entry) error {
	draft := b.path(".draft" + rand.Text())
	defer func() { _ = os.Remove(draft) }() // a stray draft does no harm
	err := writeJSON(draft, e)
	if err == nil {
		err = os.Link(draft, b.entryPath(len(b.entries)))
	}
	if errors.Is(err, fs.ErrExist) {
		return errOutrun
	}
	if err == nil {
		b.entries = append(b.entries, e)
	}
	return err
}

func (b *Batch) releasedPath(number int) string { return b.path(fmt.Sprintf("released-%d", number)) }

func (b *Batch) released(number int) bool {
	_, err := os.Stat(b.releasedPath(number))
	return err == nil
}

// owners gives each subtask's entry, or -1. Index 0 is unused.
func (b *Batch) owners() []int {
	owners := slices.Repeat([]int{-1}, b.Subtasks()+1)
	for number, e := range b.entries {
		for _, subtask := range e.Subtasks {
			owners[subtask] = number
		}
	}
	return owners
}

// submitted reports whether Slurm has been given every subtask to run.
func (b *Batch) submitted() bool {
	for number := range b.entries {
		if !b.released(number) {
			return false
		}
	}
	return !slices.Contains(b.owners()[1:], -1)
}

func writeJSON(path string, value any) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(value), file.Sync(), file.Close())
}

func readJSON(path string, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}
