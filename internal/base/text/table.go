package text

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

// Table writes rows in columns under a header. Cells are escaped, and otherwise left as they are.
func Table(w io.Writer, header []string, rows [][]string) error {
	var drawn bytes.Buffer
	table := tablewriter.NewTable(&drawn,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Settings: tw.Settings{Lines: tw.LinesNone, Separators: tw.SeparatorsNone},
		})),
		tablewriter.WithPadding(tw.Padding{Right: "  ", Overwrite: true}),
		tablewriter.WithHeaderAlignment(tw.AlignLeft),
		tablewriter.WithRowAlignment(tw.AlignLeft),
		tablewriter.WithHeaderAutoFormat(tw.Off),
		tablewriter.WithTrimSpace(tw.Off),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithHeaderAutoWrap(tw.WrapNone),
	)
	table.Header(header)
	for _, row := range rows {
		for i := range row {
			row[i] = Line(row[i])
		}
		if err := table.Append(row); err != nil {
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

// Fields are the labelled facts about one thing.
type Fields struct {
	labels, values []string
}

// Add adds a fact, unless it comes out empty.
func (f *Fields) Add(label, format string, args ...any) {
	if value := strings.TrimRight(fmt.Sprintf(format, args...), "\r\n"); value != "" {
		f.labels, f.values = append(f.labels, label), append(f.values, value)
	}
}

// String puts the facts one under another. Every line of a value is indented, so none can pass
// for a label.
func (f *Fields) String() string {
	width := 0
	for _, label := range f.labels {
		width = max(width, len(label))
	}
	var out strings.Builder
	for i, label := range f.labels {
		for line := range strings.SplitSeq(Block(f.values[i]), "\n") {
			out.WriteString(strings.TrimRight(fmt.Sprintf("%-*s  %s", width, label, line), " ") + "\n")
			label = ""
		}
	}
	return out.String()
}
