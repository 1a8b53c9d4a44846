package topology

import (
	"fmt"
	"strconv"
	"strings"
)

// records reads ibnetdiscover's usual output, in which a line for each device
// is followed by one for each of its cabled ports:
//
//	Switch 36 "S-0002c90300000040" # "leaf0" enhanced port 0 lid 4 lmc 0
//	[3] "H-0002c90300000050"[1](2c90300000051) # "n1 HCA-1" lid 5 4xFDR
type records struct {
	b        *Builder
	current  int32
	recorded []bool // by device: it has a record, and is not just someone's peer
}

func (r *records) line(text string) error {
	if text[0] == '[' {
		r.port(text)
	} else if d, ok := parseRecord(text); ok {
		r.current = r.device(d)
		r.recorded[r.current] = true
	}
	return nil
}

// device keeps the first description. That is usually a switch's word for its
// peer, which is the only one that --node-name-map changes for an adapter.
func (r *records) device(d Device) int32 {
	i := r.b.Device(d)
	if int(i) == len(r.recorded) {
		r.recorded = append(r.recorded, false)
	}
	if known := &r.b.devices[i]; known.Description == "" {
		known.Description = cleanDescription(d.Description)
	}
	return i
}

func parseRecord(text string) (Device, bool) {
	head, rest, _ := strings.Cut(text, `"`)
	switch strings.TrimRight(head, "0123456789 \t") {
	case "Switch", "Ca", "Hca", "Rt":
		d, rest, ok := parseDevice(rest)
		d.Description, _ = quoted(rest)
		return d, ok
	}
	return Device{}, false
}

// parseDevice reads `S-0002c90300000040"` from the start of text.
func parseDevice(text string) (d Device, rest string, ok bool) {
	id, rest, closed := strings.Cut(text, `"`)
	if !closed || len(id) < 3 || id[1] != '-' {
		return d, "", false
	}
	kind := strings.IndexByte("SHR", id[0])
	guid, err := ParseGUID(id)
	return Device{GUID: guid, Kind: Kind(kind)}, rest, kind >= 0 && err == nil
}

// quoted returns all between the first quote and the last, since quotes inside
// a description are not escaped.
func quoted(text string) (inside, after string) {
	first, last := strings.IndexByte(text, '"'), strings.LastIndexByte(text, '"')
	if first == last {
		return "", text
	}
	return text[first+1 : last], text[last+1:]
}

func (r *records) port(text string) {
	near, rest, _ := strings.Cut(text, `"`)
	peer, rest, isPeer := parseDevice(rest)
	far, comment, _ := strings.Cut(rest, "#")
	from, fromOK := parseEnd(near)
	to, toOK := parseEnd(far)
	if !isPeer || !fromOK || !toOK {
		return
	}
	var rate Rate
	peer.Description, comment = quoted(comment)
	for word := range strings.FieldsSeq(comment) {
		if strings.Contains(word, "x") {
			rate = slower(rate, ParseRate(word))
		}
	}
	from.Device, to.Device = r.current, r.device(peer)
	r.b.Cable(from, to, rate)
}

// parseEnd reads `[1][ext 7](2c90300000051)`, in which only the first part is certain.
func parseEnd(text string) (End, bool) {
	port, err := strconv.ParseUint(between(text, "[", "]"), 10, 16)
	end := End{Port: uint16(port)}
	if guid := between(text, "(", ")"); guid != "" {
		end.GUID, _ = ParseGUID(guid)
	}
	return end, err == nil
}

func between(text, open, shut string) string {
	_, text, _ = strings.Cut(text, open)
	if inside, _, closed := strings.Cut(text, shut); closed {
		return inside
	}
	return ""
}

// finish relies on every peer having a record, which lists the cable again.
// Routers and aggregation nodes are excused: -g leaves out some, and no job
// runs on them.
func (r *records) finish() error {
	for i, c := range r.b.cables {
		if r.b.heard[i] == 3 {
			continue
		}
		peer := &r.b.devices[c.B.Device]
		switch {
		case r.recorded[c.B.Device] && c.B.Device != r.current:
		case r.recorded[c.B.Device] || peer.Kind != Router && !isAggregationNode(peer.Description):
			return errTruncated(r.b, c)
		case peer.Kind == Adapter:
			peer.Kind = Other
		}
	}
	return nil
}

func errTruncated(b *Builder, c Cable) error {
	return fmt.Errorf("the discovery is truncated or an excerpt: %s leads to %s, which is not listed; save the whole of ibnetdiscover's output",
		b.describe(c.A), b.describe(c.B))
}
