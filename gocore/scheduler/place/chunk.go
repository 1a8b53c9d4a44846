package place

import "github.com/bits-and-blooms/bitset"

// Chunk is the part of a set of hosts that lies in one word of a bitset. A few chunks
// hold a job's hosts, however large the machine is.
type Chunk struct {
	Word int
	Bits uint64
}

// ChunksOf returns a set's chunks that have any hosts.
func ChunksOf(set *bitset.BitSet) (chunks []Chunk) {
	for i, word := range set.Words() {
		if word != 0 {
			chunks = append(chunks, Chunk{i, word})
		}
	}
	return chunks
}

// AppendHost adds a host to some chunks. Hosts that ascend take the fewest.
func AppendHost(chunks []Chunk, host int) []Chunk {
	if len(chunks) == 0 || chunks[len(chunks)-1].Word != host/64 {
		chunks = append(chunks, Chunk{Word: host / 64})
	}
	chunks[len(chunks)-1].Bits |= 1 << (host % 64)
	return chunks
}
