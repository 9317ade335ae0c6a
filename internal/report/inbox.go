package report

import (
	"fmt"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/rules/record"
)

// CountItems lists the kinds of which the inbox has items, as in "1 escalate, 3 notify". It is "" if there is none.
func CountItems(counts client.InboxCounts) string {
	var parts []string
	for _, kind := range record.Concerns() {
		if n := *counts.Of(kind); n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", kind))
		}
	}
	return strings.Join(parts, ", ")
}

// LeftOut is [CountItems] for those of a list's counts that its items do not show.
func LeftOut(list client.Inbox) string {
	for _, item := range list.Items {
		*list.Counts.Of(item.Kind)--
	}
	return CountItems(list.Counts)
}

// Standing says when an item came, and whether it has been cleared.
func Standing(item client.InboxItem) string {
	came := fmt.Sprintf("item %d, from attempt %d at %s", item.ID, item.Attempt, text.Time(item.AtMS))
	if item.Done == nil {
		return came + ", open"
	}
	came += ", cleared at " + text.Time(item.Done.AtMS) + " by " + item.Done.By.String()
	if item.Done.Note != "" {
		came += ": " + text.Line(item.Done.Note)
	}
	return came
}
