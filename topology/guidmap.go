package topology

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"sfabric/topology/lines"
)

// maxMapBytes is room for three million adapters.
const maxMapBytes = 128 << 20

// ReadGUIDMap reads lines of a GUID and a host name, in either order. That covers
// the files of ibnetdiscover's --node-name-map, in which a name's first word is the
// host. A file with more columns needs a header, unless only one of them can be a host.
func ReadGUIDMap(r io.Reader) (map[GUID]string, error) {
	m := guidMap{names: map[GUID]string{}}
	return m.names, lines.NewReader(r, maxMapBytes).Each(m.line)
}

type guidMap struct {
	names  map[GUID]string
	header []string // in lower case, with only the letters
}

var (
	// guidCell needs a prefix or many digits, since c01 is hexadecimal too.
	guidCell    = regexp.MustCompile(`(?i)^(0x[0-9a-f]+|([SHR]-)?[0-9a-f]{12,16}|([0-9a-f]{2,4}:){3,7}[0-9a-f]{2,4})$`)
	mapComment  = regexp.MustCompile(`^((?:[^"#]|"[^"]*")*)#.*`)
	quotedText  = regexp.MustCompile(`"[^"]*"`)
	notALetter  = regexp.MustCompile(`[^a-z]`)
	portOrCard  = regexp.MustCompile(`(?i)^([\d.]+|(HCA-|port|ib|mlx\d_|hfi1_)\d+)$`)
	hostColumns = []string{"nodename", "hostname", "host", "node", "name"}
)

func (m *guidMap) line(text string) error {
	cells := mapCells(text)
	if len(cells) == 0 {
		return nil
	}
	if !slices.ContainsFunc(cells, guidCell.MatchString) {
		if !strings.Contains(strings.ToLower(strings.Join(cells, " ")), "guid") {
			return fmt.Errorf("%.60q has no GUID such as 0x0002c90300000050", text)
		}
		for i, cell := range cells {
			cells[i] = notALetter.ReplaceAllString(strings.ToLower(cell), "")
		}
		m.header = cells
		return nil
	}
	host, err := m.host(cells)
	if err != nil {
		return fmt.Errorf("%.60q %w", text, err)
	}
	for i, cell := range cells {
		// A header may show that a GUID is that of the switch at the other end.
		if !guidCell.MatchString(cell) || len(m.header) == len(cells) && (strings.Contains(m.header[i], "switch") || strings.Contains(m.header[i], "peer")) {
			continue
		}
		guid, err := ParseGUID(cell)
		if err != nil {
			return err
		}
		if known := m.names[guid]; known != "" && !strings.EqualFold(known, host) {
			return fmt.Errorf("%v is both %s and %s", guid, known, host)
		}
		m.names[guid] = strings.Clone(host)
	}
	return nil
}

// mapCells gives the cells that are not empty, with no quotes and no comment.
func mapCells(text string) []string {
	if strings.Contains(text, "#") {
		text = mapComment.ReplaceAllString(text, "$1")
	}
	separator, outside := byte(' '), quotedText.ReplaceAllString(text, "")
	if at := strings.IndexAny(outside, ",;|="); at >= 0 {
		separator = outside[at]
	} else if strings.Contains(strings.TrimSpace(outside), "\t") {
		separator = '\t'
	}
	cells := splitCells(nil, text, separator)
	for i := range cells {
		cells[i] = strings.Trim(cells[i], `"': `)
	}
	return slices.DeleteFunc(cells, func(cell string) bool { return cell == "" })
}

// host finds the host's name among the cells of a line.
func (m *guidMap) host(cells []string) (string, error) {
	for _, column := range hostColumns {
		if at := slices.Index(m.header, column); at >= 0 && len(m.header) == len(cells) {
			cells = cells[at : at+1]
			break
		}
	}
	var hosts []string
	for _, cell := range cells {
		// With no other choice, ib1 is a name, as of a switch in a --node-name-map.
		if !guidCell.MatchString(cell) && (len(cells) <= 2 || !portOrCard.MatchString(cell)) {
			first, _, _ := strings.Cut(cell, " ")
			hosts = append(hosts, first)
		}
	}
	switch len(hosts) {
	case 0:
		return "", errors.New("has no host name")
	case 1:
		return hosts[0], nil
	}
	return "", fmt.Errorf("could name %.40q or %.40q; keep two columns, or add a header that calls one of them host", hosts[0], hosts[1])
}
