package cmdline

import (
	"slices"
	"strings"

	"github.com/olekukonko/tablewriter/pkg/twwidth"
)

// Marks at the end of a column's heading say how it gives way when a table is too wide. A column with no mark
// gives way last, and then its cells wrap, so that a name or a number can always be read whole.
const (
	markClipEnd   = ">" // users' text, which is cut at its end
	markClipStart = "<" // a path, which is cut at its start
	markWrap      = "+" // text that is worth more lines
	markOptional  = "?" // left out, from the right, while the others are cramped
	markShared    = "=" // left out of a table that is too wide, if it is the same in each of several rows
	markRare      = "~" // left out if it is empty in every row

	allMarks = markClipEnd + markClipStart + markWrap + markOptional + markShared + markRare
)

// The widths of text that gives way.
const (
	roomy   = 20 // enough that optional columns may stay
	cramped = 12 // from here on the other columns give way too
	least   = 4  // an ellipsis and a character
)

const gap = "  "

type column struct {
	heading, marks string
	place          int // among a row's cells
	width          int
}

func (c *column) has(mark string) bool { return strings.Contains(c.marks, mark) }

func (c *column) isText() bool { return c.has(markClipEnd) || c.has(markClipStart) || c.has(markWrap) }

// always reports whether every row has that cell in the column.
func (c *column) always(rows [][]string, cell string) bool {
	return !slices.ContainsFunc(rows, func(row []string) bool { return row[c.place] != cell })
}

// lines returns a cell as it fits the column.
func (c *column) lines(cell string) []string {
	switch {
	case c.has(markClipEnd):
		return []string{ClipEnd(cell, c.width)}
	case c.has(markClipStart):
		return []string{clipStart(cell, c.width)}
	}
	return Wrap(cell, c.width)
}

// layOut returns the columns that a table of the width has room for. Its cells are escaped.
func layOut(header []string, rows [][]string, width int) []*column {
	columns := make([]*column, len(header))
	for i, marked := range header {
		heading := strings.TrimRight(marked, allMarks)
		c := &column{heading: heading, marks: marked[len(heading):], place: i, width: len(heading)}
		for _, row := range rows {
			c.width = max(c.width, twwidth.Width(ClipEnd(row[i], width)))
		}
		columns[i] = c
	}
	columns = slices.DeleteFunc(columns, func(c *column) bool { return c.has(markRare) && c.always(rows, "") })
	if len(rows) > 1 && totalWidth(columns, width) > width {
		columns = slices.DeleteFunc(columns, func(c *column) bool { return c.has(markShared) && c.always(rows, rows[0][c.place]) })
	}
	for i, c := range slices.Backward(columns) {
		if c.has(markOptional) && totalWidth(columns, roomy) > width {
			columns = slices.Delete(columns, i, i+1)
		}
	}
	narrow(columns, width, cramped, (*column).isText)
	narrow(columns, width, least, func(*column) bool { return true })
	return columns
}

// totalWidth returns a table's width, were none of its text wider than most.
func totalWidth(columns []*column, most int) int {
	total := len(gap) * (len(columns) - 1)
	for _, c := range columns {
		if total += c.width; c.isText() {
			total -= max(0, c.width-most)
		}
	}
	return total
}

// narrow takes from the widest of the columns that may give way, until the table fits or they are down to floor.
func narrow(columns []*column, width, floor int, may func(*column) bool) {
	yielding := slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return !may(c) })
	for excess := totalWidth(columns, width) - width; excess > 0 && len(yielding) > 0; excess-- {
		widest := slices.MaxFunc(yielding, func(a, b *column) int { return a.width - b.width })
		if widest.width <= floor {
			return
		}
		widest.width--
	}
}
