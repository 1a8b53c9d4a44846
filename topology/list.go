package topology

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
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
	byColumn  [columns]string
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
		if len(cells) > colPort && isKind(cells[colType]) && slices.ContainsFunc(cells[colPeerName:], isKind) {
			for column := range columns {
				l.order = append(l.order, column)
			}
			l.separator = separator
			return true
		}
	}
	return false
}

func (l *list) line(text string) error {
	if text[0] == '#' {
		return l.comment(strings.TrimRight(text, ",;"))
	}
	if l.order == nil && !l.learnLayout(text) {
		return fmt.Errorf("expected the columns %s", strings.Join(columnNames[:colPeerPort], ", "))
	}
	cells := &l.byColumn
	clear(cells[:])
	l.cells = splitCells(l.cells[:0], text, l.separator)
	for i, cell := range l.cells[:min(len(l.cells), len(l.order))] {
		if l.order[i] >= 0 {
			cells[l.order[i]] = cell
		}
	}
	if strings.HasPrefix(strings.ToLower(cells[colPort]), "port") || *cells == [columns]string{} {
		return nil // the header, or a spreadsheet's empty row
	}
	r, err := parseRow(cells)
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
