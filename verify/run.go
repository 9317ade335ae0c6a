package verify

import (
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// These types are shared with package client, which describes them.
type (
	// A Cause is why a run ended, such as "delivered" or "budget".
	Cause = record.Cause
	// A Grant is the Program that a run started, and its rights.
	Grant = record.Grant
	// A Level is how a hand was confined: "namespaces", "landlock" or "none".
	Level = record.Level
	// Resources are bytes of Memory and Disk, and a number of Processes.
	Resources = record.Resources
	// A Verdict is what a Command said of a run's work, and whether that Passed.
	Verdict = record.Verdict
	// RunUsage is the total of a run's model calls, and how many calls and connections were Refused.
	RunUsage = record.RunUsage
	// Traffic names the List of a run's calls and connections, and the first Refusals.
	Traffic = record.Traffic
	// A Refusal is a Host that a run was kept from, and the Reason.
	Refusal = record.Refusal
)

// A Run is what a receipt shows of one attempt. Its members are named as in a row.
type Run struct {
	Attempt int64    `json:"attempt"`
	Hand    HandKind `json:"hand"`
	// HandVouchedBy is whose word the kind of hand, the grant, the check and the traffic are.
	HandVouchedBy Voucher   `json:"hand_vouched_by"`
	EndCause      Cause     `json:"end_cause,omitzero"` // absent while it is open
	Grant         *Grant    `json:"grant,omitzero"`
	Check         *Verdict  `json:"check,omitzero"`
	Usage         *RunUsage `json:"usage,omitzero"`
	Net           *Traffic  `json:"net,omitzero"`
}

// describeRuns adds each attempt to the finding. A claim that was taken back is none.
func (v *replay) describeRuns(it *outbox.Item) {
	f := &v.finding
	for n := range it.Run.Attempt {
		run, _ := it.Attempt(v.tables, n+1)
		output := v.outputs[run.OutputSeq]
		if f.Run != nil {
			f.EarlierRuns = append(f.EarlierRuns, *f.Run)
		}
		f.Run = &Run{
			Attempt: run.Attempt, Hand: run.Hand, HandVouchedBy: run.Voucher(), EndCause: run.Cause,
			Grant: v.grants[run.GrantSeq], Check: output.Check, Usage: run.UsageWith(output.Net), Net: output.Net,
		}
	}
}
