package irin

import (
	"cmp"
	"fmt"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/rules/record"
)

// describeHistory says who did what to a directive, one deed to a line.
func describeHistory(f *text.Fields, history []client.Deed) {
	verbs := map[string]string{
		"directive": "submitted", "claim": "claimed", "release": "released", "nack": "nacked", "stop": "stopped", "lapse": "lapsed",
		"ack": "acked", "operator_ack": "acked as operator", "cancel": "cancelled", "extend": "extended",
	}
	var lines string
	for i, deed := range history {
		if i == 1 && len(history) == client.MaxHistory { // a row has no more
			lines += "... (`irin chain events --id ID` has any that came between)\n"
		}
		// A reason with a line break in it could pass for another deed.
		lines += text.Line(fmt.Sprintf("%s %s %s", text.Time(deed.AtMS), cmp.Or(verbs[deed.Kind], deed.Kind), describeDoer(deed))) + "\n"
	}
	f.Add("history", "%s", lines)
}

func describeDeed(deed client.Deed) string { return text.Time(deed.AtMS) + " " + describeDoer(deed) }

func describeDoer(deed client.Deed) string {
	doer := "by " + deed.By.String()
	if deed.Worker != "" {
		doer = "by " + deed.By.Calling(deed.Worker)
	}
	if deed.Reason != "" {
		doer += ": " + deed.Reason
	}
	return doer
}

// briefly is a table's cell for an author, who may be unknown or absent.
func briefly(by *client.Author) string {
	if by == nil || by.Kind == record.ByUnknown {
		return "-"
	}
	return by.Brief()
}
