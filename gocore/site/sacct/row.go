package sacct

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Row is a job, or one of its steps. Its methods take a column's name in any letter case.
//
// Text and TimeLimit give nothing for an unclear cell, which Reader.Notes then
// reports. The others give zero for a cell that they cannot read, and Reader.Each
// then stops with the cause.
type Row struct {
	// Step is set for a step such as 12.0 or 12.batch. Steps follow their job, and
	// have no User, Partition, QOS or Timelimit of their own.
	Step bool
	// Job is the same for a job and its steps: its id, such as 12 or 12_3, if the row shows it.
	Job string

	reader *Reader
	header *header
	cells  []cell
	err    error
}

type cell struct {
	text  string
	doubt doubt // "" for a cell that is clear
}

// doubt is why a cell is unclear, and the way out.
type doubt string

const (
	cut       doubt = "is cut to fit the table; use sacct -P"
	shifted   doubt = "cannot be found, as a cell of the table is empty or holds a blank; use sacct -P"
	ambiguous doubt = "cannot be told from a user's text that holds the delimiter; give sacct a --delimiter that no cell holds"
)

// Has reports whether the row has any of these columns.
func (r *Row) Has(columns ...string) bool { return r.header.find(columns...) >= 0 }

// cell is that of the first of these columns that is there.
func (r *Row) cell(columns ...string) cell {
	if at := r.header.find(columns...); at >= 0 {
		return r.cells[at]
	}
	return cell{}
}

// Text is "" if the column is absent or the cell unclear. It shares the memory of
// its whole line, so clone what is kept.
func (r *Row) Text(column string) string {
	c := r.cell(column)
	if c.doubt != "" {
		r.reader.unclear[unclearColumn{column, c.doubt}]++
		return ""
	}
	return c.text
}

// fail records that a cell is not what was wanted.
func (r *Row) fail(column, wanted string) {
	switch c := r.cell(column); {
	case r.err != nil:
	case !r.Has(column):
		r.err = fmt.Errorf("there is no column %s; add it to sacct's -o", column)
	case c.doubt != "":
		r.err = fmt.Errorf("%s %s", column, c.doubt)
	default:
		r.err = fmt.Errorf("%s is %.40q, which is not %s", column, c.text, wanted)
	}
}

// Count reads a number such as NCPUS, which sacct shortens to 1K or 1.50K without --noconvert.
func (r *Row) Count(column string) int {
	number, inK := strings.CutSuffix(r.cell(column).text, "K")
	count, err := strconv.ParseFloat(number, 64)
	if inK {
		count = math.Round(count * 1024)
	}
	if err != nil || count != math.Trunc(count) || count < 0 || count > math.MaxInt32 {
		r.fail(column, "a whole number")
		return 0
	}
	return int(count)
}

// Nodes is NNodes, or else AllocNodes.
func (r *Row) Nodes() int {
	if !r.Has("NNodes") && r.Has("AllocNodes") {
		return r.Count("AllocNodes")
	}
	return r.Count("NNodes")
}
