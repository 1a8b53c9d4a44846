package topology

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"hash/fnv"
	"io"
	"reflect"
	"slices"
)

// blockSize is the number of destinations in a block of a table.
const blockSize = 64

// Tables holds a fabric's forwarding tables: the port by which each switch sends
// to each destination. It is immutable, and fits only the cabling it was read on.
type Tables struct {
	cabling uint64
	// subnets is in the order of Fabric.layout. One that was not read has no rows.
	subnets []packedTables
}

// packedTables holds the tables of one subnet. Routing engines repeat themselves,
// so each table is cut into blocks, and equal blocks are kept once. The exported
// fields are those that gob stores.
type packedTables struct {
	Dumps []Dump   // by row
	LIDs  []uint16 // by column; 0 for a destination that no table named
	// Blocks gives where each block of each row begins in ports.
	Blocks     []uint32
	PortsBytes int
	ports      []byte
}

// Dump describes one switch's table as it was read. It is zero for a switch whose table was not.
type Dump struct {
	Switch GUID
	// DirectedRoute leads from the reading host to the switch, as in "0,1,17".
	DirectedRoute string
	// Checksum covers each LID and its port.
	Checksum uint32
	HasHosts bool
}

func blocksFor(columns int) int { return (columns + blockSize - 1) / blockSize }

// pack takes rows whose length is a whole number of blocks.
func pack(rows [][]byte, dumps []Dump, lids []uint16) packedTables {
	p, starts := packedTables{Dumps: dumps, LIDs: lids}, map[[blockSize]byte]uint32{}
	for _, row := range rows {
		for block := range slices.Chunk(row, blockSize) {
			start, known := starts[[blockSize]byte(block)]
			if !known {
				start, p.ports = uint32(len(p.ports)), append(p.ports, block...)
				starts[[blockSize]byte(block)] = start
			}
			p.Blocks = append(p.Blocks, start)
		}
	}
	p.PortsBytes = len(p.ports)
	return p
}

func (p *packedTables) port(row, column int32) uint8 {
	start := p.Blocks[int(row)*blocksFor(len(p.LIDs))+int(column)/blockSize]
	return p.ports[start+uint32(column)%blockSize]
}

// cabling is a checksum of all that routes depend on: which port is cabled to
// which, and what is missing. Names and rates are not in it.
func (f *Fabric) cabling() uint64 {
	sum, order := fnv.New64a(), binary.LittleEndian
	var record []byte
	for _, d := range f.Devices {
		record = append(order.AppendUint64(record[:0], uint64(d.GUID)), byte(d.Kind), byte(min(uint64(d.MissingSince), 1)))
		sum.Write(record)
	}
	for _, c := range f.Cables {
		record = order.AppendUint64(order.AppendUint64(record[:0], portKey(c.A)), portKey(c.B))
		sum.Write(record)
	}
	return sum.Sum64()
}

// Fits reports whether there are tables, and they were read on f's cabling.
func (t *Tables) Fits(f *Fabric) bool { return t != nil && t.cabling == f.cabling() }

// Equal reports whether two sets of tables, either of which may be nil, are the same.
func (t *Tables) Equal(other *Tables) bool { return reflect.DeepEqual(t, other) }

// Dumps lists the tables that were read, by subnet.
func (t *Tables) Dumps() (subnets [][]Dump) {
	for _, p := range t.subnets {
		if read := slices.DeleteFunc(slices.Clone(p.Dumps), func(d Dump) bool { return d.Switch == 0 }); len(read) > 0 {
			subnets = append(subnets, read)
		}
	}
	return subnets
}

// Encode writes the tables for DecodeTables: a gzipped stream of the cabling's
// checksum and the subnets in gob, and then each subnet's blocks as they are.
func (t *Tables) Encode(w io.Writer) error {
	zip := gzip.NewWriter(w)
	encoder := gob.NewEncoder(zip)
	errs := []error{encoder.Encode(t.cabling), encoder.Encode(t.subnets)}
	for _, p := range t.subnets {
		_, err := zip.Write(p.ports)
		errs = append(errs, err)
	}
	return errors.Join(append(errs, zip.Close())...)
}

var errDamagedTables = errors.New("the stored forwarding tables are damaged, or those of another fabric")

// DecodeTables reads what Encode wrote of f's tables.
func DecodeTables(r io.Reader, f *Fabric) (*Tables, error) {
	zip, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	t, stream := &Tables{}, bufio.NewReader(zip) // given a buffer, gob reads no further than it must
	decoder := gob.NewDecoder(stream)
	if err := errors.Join(decoder.Decode(&t.cabling), decoder.Decode(&t.subnets)); err != nil {
		return nil, err
	}
	subnets, _ := f.layout()
	if !t.Fits(f) || len(t.subnets) != len(subnets) {
		return nil, errDamagedTables
	}
	for i := range t.subnets {
		p := &t.subnets[i]
		if !p.sound(&subnets[i]) {
			return nil, errDamagedTables
		}
		p.ports = make([]byte, p.PortsBytes)
		if _, err := io.ReadFull(stream, p.ports); err != nil {
			return nil, err
		}
	}
	if _, err := stream.ReadByte(); err != io.EOF { // gzip checks its sum at the end
		return nil, errDamagedTables
	}
	return t, nil
}

// sound reports whether port can look up each row and column of the subnet.
func (p *packedTables) sound(s *subnet) bool {
	if len(p.Dumps) == 0 {
		return p.PortsBytes == 0 && len(p.LIDs) == 0
	}
	return len(p.Dumps) == len(s.switches) && len(p.LIDs) == len(s.destinations) &&
		len(p.Blocks) == len(p.Dumps)*blocksFor(len(p.LIDs)) &&
		p.PortsBytes <= len(p.Blocks)*blockSize && int(slices.Max(p.Blocks))+blockSize <= p.PortsBytes
}
