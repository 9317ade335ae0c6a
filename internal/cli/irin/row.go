package irin

import (
	"fmt"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/report"
	"github.com/irin/irin/internal/rules/record"
)

// showEntry prints all about one directive.
func (s *session) showEntry(entry client.Entry) error {
	return s.show(&entry.Row, func(f *text.Fields) { describeEntry(f, entry) })
}

func describeEntry(f *text.Fields, entry client.Entry) {
	row, limits := &entry.Row, entry.Limits
	order, _ := row.Order()
	f.Add("id", "%s", row.ID)
	f.Add("status", "%s", row.Status)
	describeAttention(f, row)
	f.Add("handle", "%s", row.WorkerProvenance.OpaqueHandle)
	f.Add("tenant", "%s", row.Tenant)
	f.Add("answers", "%s", row.InResponseTo)
	f.Add("rationale", "%s", order.Rationale)
	describeSigning(f, row.AppendedAtMS, row.CreatedAtMS, row.Signature.KeyID)
	describeHistory(f, row.History)
	if order.Scope == nil {
		return
	}
	f.Add("job", "%s", order.Job)
	f.Add("subject", "%s", order.Scope.Subject)
	f.Add("verbs", "%s", text.Join(order.Scope.AllowedActions))
	f.Add("stop when", "%s", order.StopCondition)
	if row.Status == client.Returned {
		f.Add("still owed", "%s", order.ReturnExpectation)
	} else {
		f.Add("to return", "%s", order.ReturnExpectation)
	}
	f.Add("topic", "%s (priority %d, lane %s)", order.Terms.Topic, order.Terms.Priority, order.Terms.Lane)
	f.Add("queue", "%s", order.Terms.Queue)
	f.Add("expires", "%s", text.Time(row.ExpiresAtMS))
	if row.Status == client.Staged && limits.NotBeforeMS > entry.NowMS {
		f.Add("delayed until", "%s", text.Time(limits.NotBeforeMS))
	}
	f.Add("attempts", "%d of %d", row.Attempts, limits.MaxAttempts)
	f.Add("time used", "%s of %s", text.Duration(limits.UsedMS), text.Duration(limits.CeilingMS))
	if limits.Budget > 0 {
		f.Add("budget used", "%d of %d %s", limits.Spent, limits.Budget, order.Terms.BudgetUnit)
	}
	if row.Run != nil {
		f.Add("last run", "%s", summarizeRun(row.Run))
		describeHand(f, row.Run.Hand, row.Run.HandVouchedBy)
		report.DescribeRun(f, row.Run, nil)
		describeOutput(f, row.Run.Output)
		describeVerdicts(f, row.Run)
	}
	if row.LastError != nil && row.Status == client.Acked {
		f.Add("past error", "%s", *row.LastError)
	} else if row.LastError != nil {
		f.Add("last error", "%s", *row.LastError)
	}
	describeMessages(f, row)
	f.Add("provenance", "%s", explainProvenance(row.WorkerProvenance.Status))
	describeAccount(f, row.Account, row.Run, row.Status == client.Acked)
	f.Add("patch", "%s", patchAdvice(row))
	describeDropped(f, row.Dropped)
}

func describeSigning(f *text.Fields, appendedAt, signedAt int64, keyID string) {
	f.Add("appended", "%s", text.Time(appendedAt))
	f.Add("signed", "by %s, who dates it %s", keyID, text.Time(signedAt))
}

func describeHand(f *text.Fields, hand record.Hand, voucher client.Voucher) {
	if hand != "" {
		f.Add("hand", "%s, %s", hand, voucher.Meaning())
	}
}

func summarizeRun(run *client.Run) string {
	if run.EndCause == nil {
		return fmt.Sprintf("open until %s, held by %s", text.Time(run.LeaseUntilMS), run.ClaimedBy.Calling(run.Worker))
	}
	return summarizeEnd(run) + ", by " + run.ClaimedBy.Calling(run.Worker)
}

func summarizeEnd(run *client.Run) string {
	return fmt.Sprintf("%s (%s) after %s", orDash(run.Outcome), orDash(run.EndCause), text.Duration(run.DurationMS))
}

func explainProvenance(p guard.Provenance) string {
	return string(p) + ": " + p.Meaning()
}

func describeOutput(f *text.Fields, output *client.Output) {
	if output == nil || output.Log == nil {
		return
	}
	cut := ""
	if output.Cut > 0 {
		cut = fmt.Sprintf(", and %d more were cut", output.Cut)
	}
	f.Add("output", "%s%s, sha256 %.12s; `irin runs log` prints it", text.Count(output.Log.Size, "byte"), cut, output.Log.SHA256)
}

// describeVerdicts shows the worker's own check, and then the operator's gate.
func describeVerdicts(f *text.Fields, run *client.Run) {
	describeVerdict(f, "check", run.Check)
	describeVerdict(f, "gate", run.Gate)
}

func describeVerdict(f *text.Fields, label string, verdict *record.Verdict) {
	if verdict == nil {
		return
	}
	word := "refused"
	if verdict.Passed {
		word = "passed"
	}
	f.Add(label, "%s (%s)\n%s", word, verdict.Ending, textOrFile(verdict.Output, verdict.OutputFile))
}

func describeAccount(f *text.Fields, account *record.Account, run *client.Run, accepted bool) {
	var artifacts []record.Artifact
	if run != nil {
		artifacts = run.Artifacts
	}
	if account != nil {
		label := "work so far"
		if accepted {
			label = "report"
		}
		f.Add(label, "%s", textOrFile(account.Report, account.ReportFile))
		artifacts = account.With(artifacts).Artifacts
	}
	for _, a := range artifacts {
		f.Add("artifact", "%s %s", a.Name, textOrFile("", &a.File))
	}
}

// textOrFile shows text, or else the evidence file that holds it.
func textOrFile(content string, file *record.File) string {
	if file == nil {
		return content
	}
	return fmt.Sprintf("(%s, sha256 %s)", text.Count(file.Size, "byte"), file.SHA256)
}

// showChange prints the row that a command changed, and for people what it did.
func (s *session) showChange(changed client.Changed, err error) error {
	if err != nil {
		return err
	}
	row := &changed.Row
	if changed.Repeated {
		s.Notef("that was done before, so nothing was written")
	}
	detail := ""
	switch {
	case row.Status == client.Claimed:
		detail = " until " + text.Time(row.Run.LeaseUntilMS)
	case row.Status == client.Acked && row.WorkerProvenance.Status == guard.Unavailable:
		detail = " on the operator's word"
	case row.Status == client.Acked:
		detail = " (" + string(row.WorkerProvenance.Status) + ")"
	case row.Status == client.Staged && changed.Limits.NotBeforeMS > changed.NowMS:
		detail = ", delayed until " + text.Time(changed.Limits.NotBeforeMS)
	case row.Status == client.Staged:
		detail = ", and waits for a worker"
	case row.Status == client.Returned:
		detail = ", and waits for the operator"
	}
	return s.say(row, "%s is %s%s", row.ID, row.Status, detail)
}
