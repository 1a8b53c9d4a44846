package topology

import (
	"strconv"
	"strings"
)

// portReport reads the output of ibnetdiscover -p, a line for each port:
//
//	CA 5 1 0x0002c90300000051 4x FDR - SW 4 3 0x0002c90300000040 ( 'n1 HCA-1' - 'leaf0' )
//
// It has no node GUIDs, so an adapter is known by the GUID of the port listed first.
type portReport struct {
	b     *Builder
	cards map[card]int32
}

// card is common to the ports of an adapter, whose GUIDs run in step with their numbers.
type card struct {
	base        GUID
	description string
}

// parseReportedPort reads the type, LID, port number and GUID at the start of words.
func parseReportedPort(words []string) (Kind, End, bool) {
	if len(words) < 4 || len(words[0]) != 2 || !strings.HasPrefix(words[3], "0x") {
		return 0, End{}, false
	}
	kind, isKind := parseKind(words[0])
	port, portErr := strconv.ParseUint(words[2], 10, 16)
	guid, guidErr := ParseGUID(words[3])
	return kind, End{GUID: guid, Port: uint16(port)}, isKind && portErr == nil && guidErr == nil
}

func (p *portReport) line(text string) error {
	head, names, _ := strings.Cut(text, "'")
	near, far, _ := strings.Cut(head, " - ")
	words := strings.Fields(near)
	fromKind, from, fromOK := parseReportedPort(words)
	toKind, to, toOK := parseReportedPort(strings.Fields(far))
	last := strings.LastIndexByte(names, '\'')
	fromName, toName, named := strings.Cut(names[:max(last, 0)], "' - '")
	if fromOK && toOK && named {
		from.Device, to.Device = p.device(fromKind, from, fromName), p.device(toKind, to, toName)
		p.b.Cable(from, to, ParseRate(strings.Join(words[4:], "")))
	}
	return nil
}

func (p *portReport) device(kind Kind, port End, description string) int32 {
	d := Device{GUID: port.GUID, Kind: kind, Description: description}
	if kind == Switch {
		return p.b.Device(d)
	}
	key := card{port.GUID - GUID(port.Port), cleanDescription(description)}
	i, known := p.cards[key]
	if !known {
		i = p.b.Device(d)
		p.cards[key] = i
	}
	return i
}

func (p *portReport) finish() error {
	for i, c := range p.b.cables {
		if p.b.heard[i] != 3 {
			return errTruncated(p.b, c)
		}
	}
	return nil
}
