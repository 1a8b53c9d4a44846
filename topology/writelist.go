package topology

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

// WriteList writes topology.list: a row for each cabled port of a switch.
// Read gives the same fabric back.
func (f *Fabric) WriteList(w io.Writer) error {
	out := bufio.NewWriterSize(w, 1<<16)
	_, _ = fmt.Fprintf(out, "%s%s\n%s\n", listTitle, listVersion, strings.Join(columnNames[:], "\t")) // Flush returns the error
	numbered := map[string]int{}
	for i, ports := range f.Ports() {
		d, logicalName := f.Devices[i], ""
		if d.Kind == Switch {
			speed := cmp.Or(usualRate(ports).Speed, "X")
			numbered[speed]++
			logicalName = fmt.Sprintf("SW-%s-%02d", speed, numbered[speed])
		}
		if len(ports) == 0 {
			_, _ = out.Write(f.appendRow(out.AvailableBuffer(), logicalName, d, nil))
		}
		for _, c := range ports {
			if d.Kind == Switch || c.B.Device >= c.A.Device {
				_, _ = out.Write(f.appendRow(out.AvailableBuffer(), logicalName, d, &c))
			}
		}
	}
	_, _ = out.WriteString(listEnd + "\n")
	return out.Flush()
}

// Ports lists each device's cables by port number, turned so that the device is at A.
func (f *Fabric) Ports() [][]Cable {
	count := make([]int, len(f.Devices))
	for _, c := range f.Cables {
		count[c.A.Device]++
		count[c.B.Device]++
	}
	ports, room := make([][]Cable, len(f.Devices)), make([]Cable, 2*len(f.Cables))
	for i, n := range count {
		ports[i], room = room[:0:n], room[n:]
	}
	for _, c := range f.Cables {
		ports[c.A.Device] = append(ports[c.A.Device], c)
		ports[c.B.Device] = append(ports[c.B.Device], Cable{c.B, c.A, c.Rate})
	}
	for _, cables := range ports {
		slices.SortFunc(cables, func(x, y Cable) int { return cmp.Compare(x.A.Port, y.A.Port) })
	}
	return ports
}

func usualRate(cables []Cable) Rate {
	tally := Tally{}
	for _, c := range cables {
		tally[c.Rate]++
	}
	return tally.Usual()
}

// cells is a row of topology.list in the making.
type cells []byte

func (c cells) text(text string) cells {
	switch {
	case text == "":
		return append(c, "-\t"...)
	case strings.ContainsAny(text, ` ",;|#`):
		return append(append(append(c, '"'), strings.ReplaceAll(text, `"`, `""`)...), "\"\t"...)
	}
	return append(append(c, text...), '\t')
}

func (c cells) guid(guid GUID) cells { return append(guid.append(c), '\t') }

func (c cells) port(e End) cells { return append(strconv.AppendUint(c, uint64(e.Port), 10), '\t') }

func (c cells) portGUID(e End, d Device) cells {
	if e.GUID == d.GUID {
		return c.text("")
	}
	return c.guid(e.GUID)
}

func (c cells) rate(r Rate) cells {
	if r.Gbps == 0 {
		return c.text(r.String()).text("")
	}
	return append(strconv.AppendFloat(c.text(r.Speed), r.nominal(), 'f', -1, 64), "G\t"...)
}

func (c cells) missing(d Device) cells {
	if d.MissingSince == 0 {
		return c.text("")
	}
	return c.text(time.Unix(d.MissingSince, 0).UTC().Format(time.RFC3339))
}

func (f *Fabric) appendRow(row cells, logicalName string, d Device, c *Cable) []byte {
	row = row.text(logicalName).text(d.Description).text(d.Kind.String()).guid(d.GUID)
	if c == nil {
		row = append(row, strings.Repeat("-\t", colMissing-colPeerName)...).missing(d).text("")
	} else {
		peer := f.Devices[c.B.Device]
		row = row.text(peer.Description).guid(peer.GUID).text(peer.Kind.String()).port(c.A).rate(c.Rate)
		row = row.port(c.B).portGUID(c.A, d).portGUID(c.B, peer).missing(d).missing(peer)
	}
	row[len(row)-1] = '\n'
	return row
}
