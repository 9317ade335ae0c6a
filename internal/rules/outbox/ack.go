package outbox

import (
	"cmp"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(CheckAck, OnItem(applyAck))
	kind.Define(checkJudged, OnItem(applyJudged))
}

// CheckAck is the stateless rule of a delivery.
func CheckAck(a *record.Ack) error {
	if err := cmp.Or(CheckAccount(&a.Account), CheckVerdict(a.Gate)); err != nil || a.Statement == nil {
		return err
	}
	message, err := a.Statement.Message(a.Account)
	return cmp.Or(err, CheckSignature(a.Statement, message))
}

// applyAck closes a live run as delivered.
func applyAck(t table.Tables, step record.Step, a *record.Ack, it *Item) error {
	if err := cmp.Or(it.Held(t, step.At), it.MayDeliver(t, &a.Account, a.Statement)); err != nil {
		return err
	}
	if err := cmp.Or(it.Run.PassedCheck(), passedGate(t, step, a.Gate)); err != nil {
		return err
	}
	it.closeRun(step, record.Delivered, "")
	it.Status, it.AckedAt, it.AccountSeq = record.StatusAcked, step.At, step.Seq
	it.Run.Signed, it.Run.Artifacts = a.Statement != nil, a.Account.Artifacts
	return nil
}

// MayDeliver refuses an account that the item's verbs or its run's declarations rule out, and a
// statement that was not made for this run by a worker key that is enrolled.
func (it *Item) MayDeliver(t table.Tables, account *record.Account, s *record.Statement) error {
	if len(account.Artifacts) > 0 {
		if err := it.RequireVerb(fence.Report); err != nil {
			return err
		}
	}
	for _, declared := range it.Run.Artifacts {
		if !slices.Contains(account.Artifacts, declared) {
			return fault.Errorf(fault.Conflict, "the account leaves out the declared artifact %q", declared.Name)
		}
	}
	if s == nil {
		return nil
	}
	claim, err := it.Run.ClaimLine(t)
	return cmp.Or(err, it.MayVouch(t, &it.Run, claim, s))
}

// PassedCheck refuses to deliver a run whose grant names a check, unless its output says that the check passed.
func (r *Run) PassedCheck() error {
	if r.CheckCommand != (chain.Hash{}) && !r.CheckPassed {
		return fault.Errorf(fault.Conflict, "the run has not passed the check that its grant names")
	}
	return nil
}

// RequireVerb refuses unless the directive grants a verb.
func (it *Item) RequireVerb(verb fence.Action) error {
	if it.Verbs&verbBit(verb) == 0 {
		return fault.Errorf(fault.DisallowedVerb, "disallowed verb: directive %s does not grant %q", it.ID, verb)
	}
	return nil
}

func passedGate(t table.Tables, step record.Step, verdict *record.Verdict) error {
	command := ""
	if verdict != nil {
		if !verdict.Passed {
			return fault.Errorf(fault.GateRefused, "the gate refused the account")
		}
		command = verdict.Command
	}
	if !step.Excerpt && command != settings.Get(t, settings.GateCommand) {
		return fault.Errorf(fault.Conflict, "the account did not pass the gate.command that is now set")
	}
	return nil
}

func checkJudged(j *record.Judged) error {
	return cmp.Or(CheckAccount(&j.Account), CheckVerdict(&j.Gate))
}

// applyJudged notes such a verdict with its run.
func applyJudged(t table.Tables, step record.Step, j *record.Judged, it *Item) error {
	if _, err := it.recordedStatus(t, step); err != nil {
		return err
	}
	return it.Amend(t, j.Attempt, func(run *Run) error {
		run.VerdictSeq = step.Seq
		return nil
	})
}

// CheckAccount refuses an account that is malformed or over a limit.
func CheckAccount(a *record.Account) error {
	if len(a.Artifacts) > record.MaxArtifacts {
		return fault.Errorf(fault.TooLarge, "a run may have %d artifacts", record.MaxArtifacts)
	}
	for i, artifact := range a.Artifacts {
		if err := CheckArtifact(artifact); err != nil {
			return err
		}
		if slices.ContainsFunc(a.Artifacts[:i], func(other record.Artifact) bool { return other.Name == artifact.Name }) {
			return fault.Errorf(fault.OutOfRange, "two artifacts are named %q", artifact.Name)
		}
	}
	return checkTextOrFile("the report", a.Report, a.ReportFile)
}

// CheckArtifact refuses an artifact whose name could not be that of a file.
func CheckArtifact(a record.Artifact) error {
	return cmp.Or(record.CheckArtifactName(a.Name), CheckFiles(a.File))
}

// CheckFiles refuses a size that no evidence can have.
func CheckFiles(files ...record.File) error {
	for _, f := range files {
		if f.Size < 0 || f.Size > record.MaxEvidence {
			return fault.Errorf(fault.TooLarge, "a file of %d bytes cannot be evidence", f.Size)
		}
	}
	return nil
}

// CheckVerdict refuses a verdict whose output is over the limit.
func CheckVerdict(v *record.Verdict) error {
	if v == nil {
		return nil
	}
	return checkTextOrFile("the gate's output", v.Output, v.OutputFile)
}

// checkTextOrFile checks text that is either in the record or in a file.
func checkTextOrFile(what, text string, file *record.File) error {
	switch {
	case file == nil:
		return fault.CheckText(what, text, record.MaxInline)
	case text != "":
		return fault.Errorf(fault.OutOfRange, "%s is given both as text and as a file", what)
	}
	return CheckFiles(*file)
}
