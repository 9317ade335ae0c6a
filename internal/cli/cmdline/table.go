package cmdline

import (
	"bytes"
	"fmt"
	"io"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/irin/irin/internal/base/text"
)

// Table writes rows in columns under a header, within [Width]. Cells are escaped. A heading may end in the marks
// of layout.go, which say how its column gives way.
func Table(w io.Writer, header []string, rows [][]string) error {
	for _, row := range rows {
		for i := range row {
			row[i] = text.Line(row[i])
		}
	}
	columns := layOut(header, rows, Width())
	lines := linesOf(columns, func(c *column) []string { return Wrap(c.heading, c.width) })
	for _, row := range rows {
		lines = append(lines, linesOf(columns, func(c *column) []string { return c.lines(row[c.place]) })...)
	}
	return draw(w, lines)
}

// linesOf returns the cells of each line that a row takes.
func linesOf(columns []*column, fit func(*column) []string) (lines [][]string) {
	for i, c := range columns {
		for n, part := range fit(c) {
			if n == len(lines) {
				lines = append(lines, make([]string, len(columns)))
			}
			lines[n][i] = part
		}
	}
	return lines
}

func draw(w io.Writer, lines [][]string) error {
	var drawn bytes.Buffer
	table := tablewriter.NewTable(&drawn,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Settings: tw.Settings{Lines: tw.LinesNone, Separators: tw.SeparatorsNone},
		})),
		tablewriter.WithPadding(tw.Padding{Right: gap, Overwrite: true}),
		tablewriter.WithRowAlignment(tw.AlignLeft),
		tablewriter.WithTrimSpace(tw.Off),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
	)
	for _, cells := range lines {
		if err := table.Append(cells); err != nil {
			return err
		}
	}
	if err := table.Render(); err != nil {
		return err
	}
	for line := range bytes.Lines(drawn.Bytes()) {
		if _, err := fmt.Fprintf(w, "%s\n", bytes.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}
