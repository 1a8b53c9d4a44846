package batch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a list of items, and on one of its lines.
const (
	MaxLinesBytes = 1 << 30
	maxLineBytes  = 16 << 20
)

// ErrListTooLarge is the error of a list of more than MaxLinesBytes.
var ErrListTooLarge = fmt.Errorf("the list is over %d MiB; split it, or number the items with --items", MaxLinesBytes>>20)

// ReadLines makes an item of each line that is not blank, and stops at the first
// limit that the list passes. A byte-order mark picks the encoding; other bytes
// stay as they are.
func (s *Spec) ReadLines(list io.Reader) error {
	if err := s.checkUnit(); err != nil {
		return err
	}
	text := &io.LimitedReader{R: transform.NewReader(list, unicode.BOMOverride(transform.Nop)), N: MaxLinesBytes + 1}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLineBytes)
	lines.Split(new(lineSplitter).split)
	for lines.Scan() {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		subtask := s.Items / s.Unit
		if subtask == MaxSubtasks {
			return fmt.Errorf("the list has over %d lines, and at %d a subtask they pass the limit of %d subtasks; give a larger --unit",
				s.Items, s.Unit, MaxSubtasks)
		}
		if subtask == len(s.Lines) {
			s.Lines = append(s.Lines, nil)
		}
		s.Lines[subtask] = append(append(s.Lines[subtask], lines.Bytes()...), '\n')
		s.Items++
	}
	switch err := lines.Err(); {
	case text.N == 0:
		return ErrListTooLarge
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("item %d is over %d MiB; give one item a line", s.Items+1, maxLineBytes>>20)
	case err != nil:
		return err
	case s.Items == 0:
		return errors.New("the list has no items")
	}
	return nil
}

// lineSplitter knows how much of an unfinished line it has searched, since a pipe gives
// a long one in many small parts.
type lineSplitter struct{ searched int }

// split ends a line at either line end, so DOS's pair also gives an empty line.
func (s *lineSplitter) split(text []byte, atEOF bool) (advance int, line []byte, err error) {
	from := s.searched
	end := bytes.IndexAny(text[from:], "\x00\r\n")
	switch s.searched = 0; {
	case end >= 0 && text[from+end] == 0:
		return 0, nil, errors.New("the list holds a zero byte; save it as UTF-8 text, one item a line")
	case end >= 0:
		return from + end + 1, text[:from+end], nil
	case atEOF && len(text) > 0:
		return len(text), text, nil
	}
	s.searched = len(text)
	return 0, nil, nil
}

// A record has all the lines in one file. Its index has a row of a fixed width
// for each subtask, with the offset and the length of that subtask's lines.
const (
	linesFile     = "lines.txt"
	indexFile     = "lines.index"
	indexRow      = "%10d %10d\n"
	indexRowBytes = 22
)

func (s Spec) writeLines(folder string) error {
	var index []byte
	err := writeNew(filepath.Join(folder, linesFile), func(file io.Writer) error {
		out, offset := bufio.NewWriterSize(file, 1<<20), 0
		for _, text := range s.Lines {
			_, _ = out.Write(text) // Flush returns the error
			index = fmt.Appendf(index, indexRow, offset, len(text))
			offset += len(text)
		}
		return out.Flush()
	})
	return errors.Join(err, os.WriteFile(filepath.Join(folder, indexFile), index, 0o600))
}
