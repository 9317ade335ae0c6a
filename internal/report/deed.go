package report

import (
	"cmp"
	"fmt"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
)

// DescribeDeed returns one step of a directive's history, for the page and for `irin outbox show`.
func DescribeDeed(deed client.Deed) string {
	verbs := map[string]string{
		"directive": "submitted", "claim": "claimed", "release": "released", "nack": "nacked", "stop": "stopped", "lapse": "lapsed",
		"ack": "acked", "operator_ack": "acked as operator", "cancel": "cancelled", "extend": "extended",
	}
	return fmt.Sprintf("%s %s %s", text.Time(deed.AtMS), cmp.Or(verbs[deed.Kind], deed.Kind), DescribeDoer(deed))
}

// DescribeDoer says who did something, and why.
func DescribeDoer(deed client.Deed) string {
	doer := "by " + deed.By.Calling(deed.Worker)
	if deed.Reason != "" {
		doer += ": " + deed.Reason
	}
	return doer
}
