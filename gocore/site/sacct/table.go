package sacct

import (
	"fmt"
	"strings"
)

// takeRuler reports whether the line is the dashes under a table's header. It keeps
// their widths, unless an editor has moved them out of line with the names.
func (h *header) takeRuler(line string) bool {
	if h.delimiter != "" || !strings.Contains(line, "-") || strings.Trim(line, "- ") != "" {
		return false
	}
	h.widths, h.ruler = nil, line
	dashes, names := strings.Fields(line), strings.Fields(h.line)
	// A copy from a terminal may lack the blanks before the first name.
	lost := max(0, strings.Index(line, "-")+len(dashes[0])-strings.Index(h.line, names[0])-len(names[0]))
	if len(dashes) == len(names) && (linesUp(h.line, line) || linesUp(strings.Repeat(" ", lost)+h.line, line)) {
		for _, run := range dashes {
			h.widths = append(h.widths, len(run))
		}
	}
	return true
}

// linesUp reports whether the names are above the dashes, and reach the last of them.
func linesUp(names, ruler string) bool {
	names, ruler = strings.TrimRight(names, " "), strings.TrimRight(ruler, " ")
	for i := range len(names) {
		if names[i] != ' ' && (i >= len(ruler) || ruler[i] != '-') {
			return false
		}
	}
	return len(names) > strings.LastIndex(ruler, " ")+1
}

// cutAtWidths also gives the column in which the line ends too soon, or -1.
func (h *header) cutAtWidths(line string) (cells []cell, endsIn int) {
	line, endsIn = line[min(strings.Index(h.ruler, "-"), len(line)):], -1
	for i, width := range h.widths {
		if len(line) < width && endsIn < 0 {
			endsIn = i
		}
		end := min(width, len(line))
		for end < len(line) && line[end] != ' ' { // sacct lets a number overflow its column
			end++
		}
		c := cell{text: strings.TrimSpace(line[:end])}
		if end >= width && strings.HasSuffix(line[:end], "+") && line[0] != ' ' {
			c.doubt = cut
		}
		cells, line = append(cells, c), line[min(end+1, len(line)):]
	}
	return cells, endsIn
}

// tableCells reads a row of the default table.
func (r *Reader) tableCells(line string) ([]cell, error) {
	h := r.header
	if h.widths == nil {
		return h.cutAtBlanks(line)
	}
	cells, endsIn := h.cutAtWidths(line)
	// A newline in a user's text takes the place of one character.
	padded := strings.HasSuffix(h.ruler, " ") // else an editor has trimmed the lines, and any may be short
	for padded && endsIn >= 0 && h.columns[endsIn].free && r.input.Next() {
		longer := line + "\n" + r.input.Text()
		if len(longer) > len(h.ruler)+maxOverflow {
			r.input.Unread()
			break
		}
		line = longer
		cells, endsIn = h.cutAtWidths(line)
	}
	return cells, nil
}

// maxOverflow is how much wider than the header a table's row can be.
const maxOverflow = 8

// cutAtBlanks reads a table that has lost its widths.
func (h *header) cutAtBlanks(line string) ([]cell, error) {
	words := strings.Fields(line)
	cells := make([]cell, len(h.columns))
	if len(words) == len(cells) {
		for i, word := range words {
			if cells[i].text = word; strings.HasSuffix(word, "+") {
				cells[i].doubt = cut
			}
		}
		return cells, nil
	}
	if h.find("JobID", "JobIDRaw") != 0 || !strings.Contains(words[0], ".") {
		return nil, fmt.Errorf("it has %d words and the header has %d, so a cell is empty or holds a blank; use sacct -P", len(words), len(cells))
	}
	// A step, whose empty cells need not stop a reader that wants only jobs.
	for i := range cells {
		cells[i].doubt = shifted
	}
	cells[0] = cell{text: words[0]}
	return cells, nil
}
