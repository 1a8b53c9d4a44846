package topology

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// splitCells splits a line as CSV does, and takes a run of blanks as one separator.
func splitCells(cells []string, text string, separator byte) []string {
	for text != "" {
		for text != "" && (text[0] == ' ' || text[0] == '\t' && separator != '\t') {
			text = text[1:]
		}
		var cell string
		if inside, rest, ok := cutQuoted(text); ok {
			cell = inside
			if separator != ' ' {
				_, rest, _ = strings.Cut(rest, string(rune(separator)))
			}
			text = rest
		} else {
			cell, text, _ = strings.Cut(text, string(rune(separator)))
		}
		if cell = strings.TrimSpace(cell); cell == "-" {
			cell = ""
		}
		cells = append(cells, cell)
	}
	return cells
}

func cutQuoted(text string) (inside, rest string, ok bool) {
	for i := 1; i < len(text) && text[0] == '"'; i++ {
		if text[i] == '"' {
			if i++; i == len(text) || text[i] != '"' {
				return strings.ReplaceAll(text[1:i-1], `""`, `"`), text[i:], true
			}
		}
	}
	return "", "", false
}

func isKind(text string) bool {
	_, ok := parseKind(text)
	return ok
}

func parseKind(text string) (Kind, bool) {
	switch strings.ToUpper(text) {
	case "SW", "SWITCH":
		return Switch, true
	case "CA", "HCA", "HOST":
		return Adapter, true
	case "RT", "ROUTER":
		return Router, true
	}
	return Other, strings.EqualFold(text, "OTHER")
}

// cellReader parses a row's cells and keeps the first error.
type cellReader struct {
	cells *[columns]string
	err   error
}

func (c *cellReader) need(ok bool, column int, want string) {
	if !ok && c.err == nil {
		c.err = fmt.Errorf("%s is %q, not %s", columnNames[column], c.cells[column], want)
	}
}

func (c *cellReader) guid(column int) GUID {
	if c.cells[column] == "" {
		return 0
	}
	guid, err := ParseGUID(c.cells[column])
	c.need(err == nil, column, "a GUID or -")
	return guid
}

func (c *cellReader) port(column int) uint16 {
	port, err := strconv.ParseUint(c.cells[column], 10, 16)
	c.need(err == nil, column, "a port number")
	return uint16(port)
}

func (c *cellReader) device(name, kind, guid, missing int) Device {
	d := Device{GUID: c.guid(guid), Description: c.cells[name]}
	var ok bool
	d.Kind, ok = parseKind(c.cells[kind])
	c.need(ok, kind, "SW, CA or RT (a name with blanks needs quotes)")
	c.need(c.cells[guid] != "" || d.Description != "", name, "a name, which a device with no GUID needs")
	if c.cells[missing] != "" {
		since, err := time.Parse(time.RFC3339, c.cells[missing])
		c.need(err == nil, missing, "a time such as 2027-01-31T12:00:00Z")
		d.MissingSince = since.Unix()
	}
	return d
}

func (c *cellReader) rate() Rate {
	speed, bandwidth := c.cells[colPortType], c.cells[colBandwidth]
	if speed == (Rate{}).String() && bandwidth == "" {
		return Rate{}
	}
	if rate := NewRate(4, speed); bandwidth == "" && rate.Gbps > 0 {
		return rate
	}
	number, unit, _ := strings.Cut(strings.ToUpper(bandwidth), "G")
	gbps, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	c.need(err == nil && gbps >= 0.1 && gbps <= 1e5 && len(unit) <= len("BIT/S"), colBandwidth, "a rate such as 200G")
	rate, err := rateOfBandwidth(cleanDescription(speed), gbps)
	c.err = cmp.Or(c.err, err)
	return rate
}

func parseRow(cells *[columns]string) (r row, err error) {
	c := cellReader{cells: cells}
	if cells[colGUID] == "" {
		cells[colName] = cmp.Or(cells[colName], cells[colLogicalName])
	}
	r.device = c.device(colName, colType, colGUID, colMissing)
	if r.cabled = cells[colPeerName] != "" || cells[colPeerGUID] != "" || cells[colPeerType] != ""; r.cabled {
		r.peer = c.device(colPeerName, colPeerType, colPeerGUID, colPeerMissing)
		r.from = End{GUID: c.guid(colPortGUID), Port: c.port(colPort)}
		r.to.GUID, r.rate = c.guid(colPeerPortGUID), c.rate()
		if cells[colPeerPort] != "" {
			r.to.Port = c.port(colPeerPort)
		}
	}
	return r, c.err
}
