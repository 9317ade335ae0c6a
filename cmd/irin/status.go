package main

import (
	"fmt"
	"strings"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/text"
)

var statusCommand = &command{
	Name:    "status",
	Summary: "show the store at a glance",
	About:   "It checks the chain's end only. `irin chain verify` is the audit.",
	Example: "irin status --json | jq -r .log_id",
	Run:     connected(runStatus),
}

func runStatus(s *session) error {
	summary, err := s.ops.Summary(s.Ctx, s.scope())
	if err != nil {
		return err
	}
	return s.show(&summary, func(f *text.Fields) {
		describeIdentity(f, summary.Identity)
		f.Add("canary tenant", "%s", summary.CanaryTenant)
		f.Add("log key", "%s", summary.LogKeyID)
		f.Add("records", "%d", summary.Records)
		f.Add("head", "%s", summary.Head)
		var counts []string
		for _, status := range api.Statuses() {
			counts = append(counts, fmt.Sprintf("%d %s", *summary.Directives.Of(status), status))
		}
		f.Add("directives", "%s", strings.Join(counts, ", "))
		var lanes []string
		for _, lane := range summary.Lanes {
			lanes = append(lanes, fmt.Sprintf("%s %d of %d", lane.Name, lane.Taken, lane.Slots))
		}
		f.Add("lanes", "%s", strings.Join(lanes, ", "))
	})
}
