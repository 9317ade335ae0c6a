package main

import (
	"fmt"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/producer"
	"github.com/irin/irin/internal/rules/record"
)

var statusCommand = &command{
	Name:    "status",
	Summary: "show the store at a glance",
	About:   "It checks the chain's end only. `irin chain verify` is the audit.",
	Example: "irin status --json | jq -r .log_id",
	Run:     connected(runStatus),
}

func runStatus(s *session) error {
	summary, err := client.Summarize.Do(s.Ctx, s.ops, s.scope())
	if err != nil {
		return err
	}
	state, err := client.ShowProducer.Do(s.Ctx, s.ops, client.Empty{})
	if err != nil {
		return err
	}
	gates := producer.Gates(environmentGates(), state)
	return s.show(struct {
		client.Summary
		Gates    []guard.Gate    `json:"gates"`
		Boot     bool            `json:"boot_triple_gate"`
		Producer client.Producer `json:"producer"`
	}{summary, gates.Each(), gates.Boot(), state}, func(f *text.Fields) {
		describeIdentity(f, summary.Identity)
		f.Add("canary tenant", "%s", summary.CanaryTenant)
		f.Add("log key", "%s", summary.LogKeyID)
		f.Add("records", "%d", summary.Records)
		f.Add("head", "%s", summary.Head)
		var counts []string
		for _, status := range record.Statuses() {
			counts = append(counts, fmt.Sprintf("%d %s", *summary.Directives.Of(status), status))
		}
		f.Add("directives", "%s", strings.Join(counts, ", "))
		var lanes []string
		for _, lane := range summary.Lanes {
			lanes = append(lanes, fmt.Sprintf("%s %d of %d", lane.Name, lane.Taken, lane.Slots))
		}
		f.Add("lanes", "%s", strings.Join(lanes, ", "))
		describeProducer(f, state)
		for _, gate := range gates.Each() {
			if gate.Open {
				f.Add(gate.Name+" gate", "open")
			} else {
				f.Add(gate.Name+" gate", "closed; to open it, %s", gate.ToOpen)
			}
		}
		if gates.Boot() && !gates.Armed {
			f.Add("boot triple-gate", "set: the producer runs unarmed, and can reserve nothing above $0")
		}
	})
}
