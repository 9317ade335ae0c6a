package hands

import (
	"cmp"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/inbox"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() { kind.Define(CheckOutput, outbox.OnItem(applyOutput)) }

// CheckOutput is the stateless rule of a pool hand's output.
func CheckOutput(o *record.Output) error {
	if o.Cut < 0 || o.Log != nil && (o.Log.Size < 0 || o.Log.Size > record.MaxOutput) {
		return fault.Errorf(fault.TooLarge, "a run's output is kept up to 16 MiB")
	}
	if o.Recovered && *o != (record.Output{Ref: o.Ref, Attempt: o.Attempt, Log: o.Log, Recovered: true}) {
		return fault.Errorf(fault.OutOfRange, "output that was recovered has only a log")
	}
	err := cmp.Or(outbox.CheckAccount(cmp.Or(o.Work, new(record.Account))), outbox.CheckVerdict(o.Check), checkTraffic(o.Net), checkResources(o.Peaks))
	if err != nil || o.Statement == nil {
		return err
	}
	message, err := o.Statement.OutputMessage(o.Work)
	return cmp.Or(err, outbox.CheckSignature(o.Statement, message))
}

func checkTraffic(net *record.Traffic) error {
	if net == nil {
		return nil
	}
	if n := int64(len(net.Refusals)); n > record.MaxRefusals || net.Refused < n || net.Refused > canon.MaxInt {
		return fault.Errorf(fault.OutOfRange, "up to %d refusals are spelled out, and no more than are counted", record.MaxRefusals)
	}
	for _, r := range net.Refusals {
		if err := cmp.Or(fault.CheckText("a host", r.Host, record.MaxRefusalText), fault.CheckText("a refusal", r.Reason, record.MaxRefusalText)); err != nil {
			return err
		}
	}
	return outbox.CheckFiles(net.List)
}

// applyOutput notes a pool hand's output, once for each run.
func applyOutput(t table.Tables, step record.Step, o *record.Output, it *outbox.Item) error {
	return it.Amend(t, o.Attempt, func(run *outbox.Run) error {
		if err := TakeOutput(t, it, run, o); err != nil {
			return err
		}
		run.OutputSeq, run.Recovered = step.Seq, o.Recovered
		if o.Net != nil && o.Net.Refused > 0 {
			inbox.OpenAt(t, step, inbox.Item{Concern: record.ConcernRefused, Tenant: it.Tenant, Directive: it.Seq, Attempt: o.Attempt})
		}
		if o.Work != nil && it.Status != record.StatusAcked && run.Attempt == it.Run.Attempt {
			it.AccountSeq = step.Seq
		}
		return nil
	})
}

// TakeOutput changes a run, but no table, as its output would. So a caller can try an output on a copy of the run.
func TakeOutput(t table.Tables, it *outbox.Item, run *outbox.Run, o *record.Output) (err error) {
	switch {
	case run.Hand == record.Free || run.OutputSeq != 0 && (o.Recovered || !run.Recovered):
		return fault.Errorf(fault.NotActionable, "attempt %d is a free hand's, or has its output already", o.Attempt)
	case run.Cause == record.Delivered && (o.Check != nil || o.Net != nil || o.Work != nil && len(o.Work.Artifacts) > 0):
		return fault.Errorf(fault.NotActionable, "attempt %d is delivered, and nothing can be added to what it delivered", o.Attempt)
	case o.Check != nil && chain.Sum([]byte(o.Check.Command)) != run.CheckCommand:
		return fault.Errorf(fault.Conflict, "the check is not the one that the run's grant names")
	case run.GrantSeq == 0 && (o.Net != nil || o.Statement != nil):
		return fault.Errorf(fault.Conflict, "a run that has no grant has no list of calls, and no statement on its output")
	}
	if err := addArtifacts(it, run, o.Work); err != nil {
		return err
	}
	run.CheckPassed = o.Check != nil && o.Check.Passed
	if run.Covered.Check, err = record.Digest(o.Check); err != nil {
		return err
	}
	if run.Covered.Net, err = record.Digest(o.Net); err != nil || o.Statement == nil {
		return err
	}
	run.Vouched = true
	return it.MayVouch(t, run, run.ClaimHash, o.Statement)
}

// addArtifacts declares the artifacts of the work so far.
func addArtifacts(it *outbox.Item, run *outbox.Run, work *record.Account) error {
	if work == nil || len(work.Artifacts) == 0 {
		return nil
	}
	for _, artifact := range work.Artifacts {
		declare(run, artifact)
	}
	return cmp.Or(it.RequireVerb(fence.Report), outbox.CheckAccount(&record.Account{Artifacts: run.Artifacts}))
}

// declare adds an artifact to a run, in place of any of the same name.
func declare(run *outbox.Run, artifact record.Artifact) {
	replaced := func(old record.Artifact) bool { return old.Name == artifact.Name }
	run.Artifacts = append(slices.DeleteFunc(slices.Clone(run.Artifacts), replaced), artifact)
}
