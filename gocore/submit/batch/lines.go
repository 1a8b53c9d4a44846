package batch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLinesBytes is the size of the largest list of items.
const MaxLinesBytes = 1 << 30

// ReadLines returns the lines of a list of items that are not blank, without
// their ends. A byte-order mark picks the encoding; other bytes stay as they are.
func ReadLines(list io.Reader) ([]string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(list, unicode.BOMOverride(transform.Nop)), MaxLinesBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > MaxLinesBytes:
		return nil, fmt.Errorf("the list is over %d MiB; split it, or number the items with --items", MaxLinesBytes>>20)
	case bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("the list holds a zero byte; save it as UTF-8 text, one item a line")
	}
	var lines []string
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return nil, errors.New("the list has no items")
	}
	return lines, nil
}
