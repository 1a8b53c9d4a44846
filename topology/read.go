package topology

import (
	"errors"
	"io"
	"strings"

	"sfabric/topology/lines"
)

const (
	// maxFabricBytes is room for a discovery of maxSize cables.
	maxFabricBytes = 1 << 30
	maxWarnings    = 100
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
	err := lines.NewReader(r, maxFabricBytes).Each(func(text string) error {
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
// The line comes trimmed, and an error gains the line's number. The limit on its
// size suits the largest of our inputs, the forwarding tables of a whole subnet.
func EachLine(r io.Reader, use func(text string) error) error {
	return lines.NewReader(r, 16<<30).Each(use)
}
