package topology

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The columns of topology.list. Those from colPeerPort on are optional.
const (
	colLogicalName = iota
	colName
	colType
	colGUID
	colPeerName
	colPeerGUID
	colPeerType
	colPort
	colPortType
	colBandwidth
	colPeerPort
	colPortGUID
	colPeerPortGUID
	colMissing
	colPeerMissing
	columns
)

var columnNames = [columns]string{
	"logical_name", "device_name", "device_type", "guid", "peer_name", "peer_guid", "peer_type", "port",
	"port_type", "bandwidth", "peer_port", "port_guid", "peer_port_guid", "missing_since", "peer_missing_since",
}

const (
	listTitle   = "# topology.list version "
	listVersion = "1"
	listEnd     = "# end"
)

// list reads a topology.list.
type list struct {
	b         *Builder
	separator byte
	order     []int // the column of each cell; -1 for one that we do not use
	cells     []string
	unended   bool
	named     map[string]GUID // switches, by logical and device name
	// partial holds rows that lack a GUID or the peer's port, which other rows may give.
	partial []row
}

type row struct {
	device, peer Device
	from, to     End
	rate         Rate
	cabled       bool
}

func beginsList(text string) bool {
	return strings.HasPrefix(text, listTitle) || text[0] != '#' && new(list).learnLayout(text)
}

// learnLayout finds the separator and the order of the columns from a header,
// or from a first row that has them in the usual order.
func (l *list) learnLayout(text string) bool {
	for _, separator := range []byte("\t,;| ") {
		cells := splitCells(nil, text, separator)
		order := make([]int, len(cells))
		for i, cell := range cells {
			name := strings.ReplaceAll(strings.ToLower(cell), " ", "_")
			order[i] = slices.Index(columnNames[:], strings.TrimSuffix(name, "_number"))
		}
		if slices.Contains(order, colPeerName) && slices.Contains(order, colPort) {
			l.separator, l.order = separator, order
			return true
		}
		if len(cells) > colBandwidth && isKind(cells[colType]) && isKind(cells[colPeerType]) {
			for column := range columns {
				l.order = append(l.order, column)
			}
			l.separator = separator
			return true
		}
	}
	return false
}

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
			if cell = strings.TrimSpace(cell); cell == "-" {
				cell = ""
			}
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

func (l *list) line(text string) error {
	if text[0] == '#' {
		return l.comment(strings.TrimRight(text, ",;"))
	}
	if l.order == nil && !l.learnLayout(text) {
		return fmt.Errorf("expected the columns %s", strings.Join(columnNames[:colPeerPort], ", "))
	}
	var cells [columns]string
	l.cells = splitCells(l.cells[:0], text, l.separator)
	for i, cell := range l.cells[:min(len(l.cells), len(l.order))] {
		if l.order[i] >= 0 {
			cells[l.order[i]] = cell
		}
	}
	isHeader := len(cells[colPeerName]) == len("peer_name") && strings.EqualFold(cells[colPort][:min(4, len(cells[colPort]))], "port")
	if isHeader || cells == [columns]string{} {
		return nil
	}
	r, err := parseRow(&cells)
	if err != nil {
		return err
	}
	l.add(r, cells[colLogicalName])
	return nil
}

func (l *list) comment(text string) error {
	if version, ok := strings.CutPrefix(text, listTitle); ok {
		if version != listVersion {
			return fmt.Errorf("this topology.list has version %q and this sfabric reads version %s; upgrade sfabric", version, listVersion)
		}
		l.unended = true
	}
	l.unended = l.unended && text != listEnd
	return nil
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

func (l *list) add(r row, logicalName string) {
	if _, known := l.b.index[r.device.GUID]; !known || l.named[logicalName] == 0 {
		guid := cmp.Or(r.device.GUID, guidOfName(r.device.Description))
		for _, name := range []string{logicalName, r.device.Description} {
			if r.device.GUID != 0 || l.named[name] == 0 {
				l.named[strings.Clone(name)] = guid
			}
		}
	}
	switch {
	case len(l.partial) >= maxSize:
		l.b.fail("more than %d rows", maxSize)
	case r.device.GUID == 0 || r.cabled && (r.peer.GUID == 0 || r.to.Port == 0):
		l.partial = append(l.partial, r)
	case r.cabled:
		r.from.Device, r.to.Device = l.b.Device(r.device), l.b.Device(r.peer)
		l.b.Cable(r.from, r.to, r.rate)
	default:
		l.b.Device(r.device)
	}
}

// guidOfName stands in for the GUID of a device that has none, as on Ethernet.
func guidOfName(name string) GUID {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return GUID(hash.Sum64())
}

func (l *list) resolve(d Device) int32 {
	if d.GUID == 0 && d.Kind == Switch {
		d.GUID = l.named[d.Description]
	}
	d.GUID = cmp.Or(d.GUID, guidOfName(d.Description))
	return l.b.Device(d)
}

// finish adds the partial rows. Where two switches list each other with no peer
// ports, their rows pair up in order; a peer that lists nothing gives a free port.
func (l *list) finish() error {
	if l.unended {
		return errors.New("the topology.list is truncated: it lacks its last line, " + strconv.Quote(listEnd))
	}
	for i := range l.partial {
		l.partial[i].from.Device = l.resolve(l.partial[i].device)
	}
	waiting := map[[2]int32][]row{}
	var pairs [][2]int32
	for _, r := range l.partial {
		if !r.cabled {
			continue
		}
		r.to.Device = l.resolve(r.peer)
		here, there := [2]int32{r.from.Device, r.to.Device}, [2]int32{r.to.Device, r.from.Device}
		if back := waiting[there]; r.to.Port == 0 && len(back) > 0 {
			r.to, r.rate, waiting[there] = back[0].from, slower(r.rate, back[0].rate), back[1:]
		} else if r.to.Port == 0 {
			waiting[here], pairs = append(waiting[here], r), append(pairs, here)
			continue
		}
		l.b.Cable(r.from, r.to, r.rate)
	}
	l.addOneSided(pairs, waiting)
	return nil
}

func (l *list) addOneSided(pairs [][2]int32, waiting map[[2]int32][]row) {
	listed := map[uint64]bool{}
	for _, r := range l.partial {
		listed[portKey(r.from)] = true
	}
	lastFree := map[int32]uint16{}
	for _, pair := range pairs {
		for _, r := range waiting[pair] {
			if i, ok := l.b.cableAt[portKey(r.from)]; ok {
				if c := l.b.cables[i]; portKey(c.B) == portKey(r.from) && c.A.Device == r.to.Device {
					l.b.Cable(r.from, c.A, r.rate)
					continue
				}
			}
			for r.to.Port = lastFree[r.to.Device] + 1; r.to.Port != 0 && (listed[portKey(r.to)] || l.b.taken(r.to)); {
				r.to.Port++
			}
			if r.to.Port == 0 {
				l.b.fail("%q has more cables than a device has ports", r.peer.Description)
				return
			}
			lastFree[r.to.Device] = r.to.Port
			l.b.Cable(r.from, r.to, r.rate)
		}
		delete(waiting, pair)
	}
}
