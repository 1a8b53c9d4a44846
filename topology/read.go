package topology

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxLineBytes = 1 << 20
	maxWarnings  = 100
)

// format reads one kind of file into a Builder.
type format interface {
	// line reads a line with no blanks around it, and passes over one that is not its own.
	line(text string) error
	// finish says if the file was cut short.
	finish() error
}

// Read reads a topology.list or the output of ibnetdiscover (plain, -p, -g or
// -f, or as ibdiagnet writes it), gzipped or not. Discoveries of several fabrics
// may follow one another. It refuses a file that is cut short or has no cable.
func Read(r io.Reader) (*Fabric, error) {
	var (
		b        Builder
		reader   format
		warnings []string
	)
	err := EachLine(r, func(text string) error {
		if reader == nil {
			reader = formatOf(text, &b)
		}
		if isComplaint(text) && len(warnings) < maxWarnings {
			warnings = append(warnings, cleanDescription(text))
		}
		if reader == nil {
			return nil
		}
		if err := reader.line(text); err != nil {
			return err
		}
		return b.err
	})
	if err != nil {
		return nil, err
	}
	if reader == nil {
		return nil, errors.New("no fabric: the input is empty, or neither ibnetdiscover's output nor a topology.list")
	}
	if err := reader.finish(); err != nil {
		return nil, err
	}
	if len(b.cables) == 0 {
		return nil, errors.New("no cable was found: the discovering host's own cable is out or its port is down; see ibstat there")
	}
	f, err := b.Fabric()
	if err == nil {
		f.Warnings = warnings
	}
	return f, err
}

// formatOf returns the reader of the format that can begin with this line, or nil.
func formatOf(text string, b *Builder) format {
	if _, ok := parseRecord(text); ok {
		return &records{b: b}
	}
	if _, _, ok := parseReportedPort(strings.Fields(text)); ok {
		return &portReport{b, map[card]int32{}}
	}
	if beginsList(text) {
		return &list{b: b, named: map[string]GUID{}}
	}
	return nil
}

// isComplaint recognises the messages of libibnetdisc and libibmad.
func isComplaint(text string) bool {
	first, _, _ := strings.Cut(text, " ")
	return first == "ibwarn:" || strings.HasSuffix(first, ";") && strings.Contains(first, ".c:")
}

// EachLine calls use with each line of a text, gzipped or not, that is not blank.
// The line comes trimmed, and an error gains the line's number.
func EachLine(r io.Reader, use func(text string) error) error {
	buffered := bufio.NewReaderSize(r, 1<<16)
	r = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return fmt.Errorf("the input is truncated or damaged: %w", err)
		}
		r = unzipped
	}
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 1<<16), maxLineBytes)
	lines.Split(scanLines)
	for n := 1; lines.Scan(); n++ {
		if text := strings.TrimSpace(lines.Text()); text != "" {
			if err := use(text); err != nil && lines.Err() == nil {
				return fmt.Errorf("line %d: %w", n, err)
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("a line is longer than %d bytes, so this is not the text that was expected", maxLineBytes)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the input is truncated: %w", err)
	default:
		return err
	}
}

// scanLines also ends a line at a lone carriage return, as a terminal's log has them.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}
