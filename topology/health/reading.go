package health

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"sfabric/topology"
	"sfabric/topology/lines"
)

const maxReadingBytes = 256 << 20

// Reading is what ibqueryerrors printed, for one subnet or several in turn.
type Reading struct {
	// Ports has the counters by GUID and port number. A port that has counted nothing is not listed.
	Ports map[topology.GUID]map[uint16]Counters
	// Checked is the number of devices that it asked. Failed is set if some did not answer.
	Checked int
	Failed  bool
}

var (
	portLine     = regexp.MustCompile(`^GUID\s+(\S+)\s+port\s+(\d+):`)
	counterText  = regexp.MustCompile(`\[(SymbolErrorCounter|PortRcvErrors|LinkDownedCounter)\s+==\s+(\d+)(?:\s+\([^)]*\))?\]`)
	summaryLine  = regexp.MustCompile(`^##\s+Summary:\s+(\d+)\s+nodes\s+checked`)
	failuresLine = regexp.MustCompile(`^##\s+\d+\s+PMA\s+query\s+failures`)
)

// ReadCounters reads the output of ibqueryerrors:
//
//	Errors for 0x2c90300000210 "leaf1"
//	   GUID 0x2c90300000210 port 1: [SymbolErrorCounter == 60000] [LinkDownedCounter == 200]
//
//	## Summary: 13 nodes checked, 1 bad nodes found
func ReadCounters(r io.Reader) (*Reading, error) {
	reading, ended := &Reading{Ports: map[topology.GUID]map[uint16]Counters{}}, false
	err := lines.NewReader(r, maxReadingBytes).Each(func(text string) error {
		if m := portLine.FindStringSubmatch(text); m != nil {
			ended = false
			return reading.addPort(m[1], m[2], text)
		}
		if m := summaryLine.FindStringSubmatch(text); m != nil {
			checked, _ := strconv.Atoi(m[1])
			reading.Checked, ended = reading.Checked+checked, true
		} else if failuresLine.MatchString(text) {
			reading.Failed = true
		}
		return nil
	})
	if err == nil && !ended { // as when it cannot reach the subnet manager, which it takes for success
		err = errors.New(`it does not end with the "## Summary" of ibqueryerrors, so it is cut short or is other text`)
	}
	return reading, err
}

func (r *Reading) addPort(guidText, numberText, text string) error {
	guid, err := topology.ParseGUID(guidText)
	if err != nil {
		return err
	}
	number, err := strconv.ParseUint(numberText, 10, 8)
	if err != nil {
		return fmt.Errorf("no switch has a port %.20s", numberText)
	}
	var c Counters
	for _, m := range counterText.FindAllStringSubmatch(text, -1) {
		count, _ := strconv.ParseUint(m[2], 10, 64) // which gives the largest if it is too large
		switch m[1] {
		case "SymbolErrorCounter":
			c.SymbolErrors = count
		case "PortRcvErrors":
			c.ReceiveErrors = count
		default:
			c.LinkDowns = count
		}
	}
	if r.Ports[guid] == nil {
		r.Ports[guid] = map[uint16]Counters{}
	}
	if c != (Counters{}) {
		r.Ports[guid][uint16(number)] = c
	}
	return nil
}
