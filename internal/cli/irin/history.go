package irin

import (
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/report"
	"github.com/irin/irin/internal/rules/record"
)

// describeHistory says who did what to a directive, one deed to a line.
func describeHistory(f *text.Fields, history []client.Deed) {
	var lines []string
	for i, deed := range history {
		if i == 1 && len(history) == client.MaxHistory { // a row has no more
			lines = append(lines, "... (`irin chain events --id ID` has any that came between)")
		}
		// A reason with a line break in it could pass for another deed.
		lines = append(lines, text.Line(report.DescribeDeed(deed)))
	}
	f.Add("history", "%s", strings.Join(lines, "\n"))
}

func describeDeed(deed client.Deed) string {
	return text.Time(deed.AtMS) + " " + report.DescribeDoer(deed)
}

// briefly is a table's cell for an author, who may be unknown or absent.
func briefly(by *client.Author) string {
	if by == nil || by.Kind == record.ByUnknown {
		return "-"
	}
	return by.Brief()
}
