package sacct

import (
	"math"
	"slices"
	"strings"
)

// impossible is the score of a way to split a row in which some cell does not fit.
const impossible = math.MinInt32

// align finds the cells of a row that may have more pieces than there are columns,
// because users' text holds the delimiter. It returns nil if they fit in no way.
//
// Only free columns take more than one piece, and every other must fit its piece.
// Of the ways that remain, those count that put the most known names in their
// columns. A cell on which they disagree is unclear:
//
//	NNodes|Constraints|QOS|JobName
//	2|zen3|zen4|sl1|mesh            clear if sl1 is a known QoS and zen4 is not
func (h *header) align(pieces []string, names knownNames) []cell {
	surplus := len(pieces) - len(h.columns)
	if surplus < 0 || surplus > maxSurplus {
		return nil
	}
	fromLeft := scores(h.columns, pieces, names)
	best := fromLeft[len(h.columns)][surplus]
	if best < 0 {
		return nil
	}
	fromRight := scores(reversed(h.columns), reversed(pieces), names)
	// start gives the piece at which column i begins, or -1 if the best ways disagree.
	start := func(i int) int {
		at := -1
		for taken := range surplus + 1 {
			if fromLeft[i][taken]+fromRight[len(h.columns)-i][surplus-taken] != best {
				continue
			}
			if at >= 0 {
				return -1
			}
			at = i + taken
		}
		return at
	}
	cells := make([]cell, len(h.columns))
	for i := range cells {
		if from, to := start(i), start(i+1); from < 0 || to < 0 {
			cells[i].doubt = ambiguous
		} else {
			cells[i].text = strings.TrimSpace(strings.Join(pieces[from:to], h.delimiter))
		}
	}
	return cells
}

// scores gives, at [i][taken], the most known names in the first i columns when
// they have taken that many surplus pieces. It is negative if they cannot.
func scores(columns []column, pieces []string, names knownNames) [][]int {
	table := make([][]int, len(columns)+1)
	for i := range table {
		table[i] = slices.Repeat([]int{impossible}, len(pieces)-len(columns)+1)
	}
	table[0][0] = 0
	for i, c := range columns {
		bestSoFar := impossible
		for taken, score := range table[i] {
			bestSoFar = max(bestSoFar, score)
			switch piece := pieces[i+taken]; {
			case c.free:
				table[i+1][taken] = bestSoFar
			case score < 0 || !c.fits(piece):
			case names.has(c.name, piece):
				table[i+1][taken] = score + 1
			default:
				table[i+1][taken] = score
			}
		}
	}
	return table
}

func reversed[T any](s []T) []T {
	s = slices.Clone(s)
	slices.Reverse(s)
	return s
}
