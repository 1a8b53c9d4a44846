package replay

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"sfabric/gocore/scheduler/place"
)

// Fields of the Standard Workload Format, from 0. An unknown value is -1.
const (
	swfSubmit     = 1
	swfRunTime    = 3
	swfProcessors = 4
	swfAsked      = 7
	swfLimit      = 8
	swfFields     = 18
)

type swf struct {
	perNode           int
	nodes, processors int // of the machine, from the header
}

func looksLikeSWF(line string) bool {
	_, _, err := (&swf{}).read(line)
	return err == nil && line[0] != ';' && line[0] != '#'
}

func (s *swf) read(line string) (Job, bool, error) {
	if line[0] == ';' || line[0] == '#' {
		s.readHeader(line[1:])
		return Job{}, false, nil
	}
	var values [swfLimit + 1]float64
	count := 0
	for field := range strings.FieldsSeq(line) {
		if count < len(values) {
			value, err := strconv.ParseFloat(field, 64)
			if err != nil || math.IsNaN(value) {
				return Job{}, false, fmt.Errorf("field %d, %.20q, is not a number", count+1, field)
			}
			values[count] = value
		}
		count++
	}
	if count < swfFields {
		return Job{}, false, fmt.Errorf("an SWF record has %d fields, and this has %d; is the file cut short?", swfFields, count)
	}
	processors := values[swfProcessors]
	if processors < 0 {
		processors = values[swfAsked]
	}
	if values[swfSubmit] < 0 {
		return Job{}, true, nil
	}
	return Job{
		Job: place.Job{Limit: limitOf(values[swfLimit])}, Submit: values[swfSubmit], Work: values[swfRunTime],
		Nodes: int(max(0, min(math.Ceil(processors/s.processorsPerNode()), maxNodes+1))),
	}, true, nil
}

func (s *swf) readHeader(comment string) {
	key, value, _ := strings.Cut(comment, ":")
	value, _, _ = strings.Cut(strings.TrimSpace(value), " ") // sizes of partitions may follow
	switch number, _ := strconv.Atoi(value); strings.ToLower(strings.TrimSpace(key)) {
	case "maxnodes":
		s.nodes = number
	case "maxprocs":
		s.processors = number
	}
}

func (s *swf) processorsPerNode() float64 {
	if s.perNode == 0 && s.nodes > 0 {
		return max(1, math.Round(float64(s.processors)/float64(s.nodes)))
	}
	return float64(max(1, s.perNode))
}
