// Package hands holds the rules for the records that a hand (a worker) adds during its run: its grant,
// progress, spending, artifacts, messages to the operator, and its output. Most go through duringRun.
package hands

import (
	"cmp"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/inbox"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(CheckSay, duringRun(applySay))
	kind.Define(checkAccept, duringRun(applyAccept))
	kind.Define(checkAttach, duringRun(applyAttach))
	kind.Define(checkMessage[record.Notify], AsNote(applyMessage[record.Notify]))
	kind.Define(checkMessage[record.Review], AsNote(applyMessage[record.Review]))
	kind.Define(checkMessage[record.Escalate], AsNote(applyMessage[record.Escalate]))
}

// How many records one run may add, so that no hand floods the chain.
const (
	maxSays  = 1000 // say and accept
	maxNotes = 100  // messages, versions of progress and requests to the Librarian
)

// duringRun is [outbox.OnItem] for a record that needs a live lease.
func duringRun[B record.Referrer](rule outbox.ItemRule[B]) kind.Apply[B] {
	return outbox.OnItem(func(t table.Tables, step record.Step, body B, it *outbox.Item) error {
		if err := it.Held(t, step.At); err != nil {
			return err
		}
		return rule(t, step, body, it)
	})
}

func count(n *int64, limit int64, what string) error {
	*n++
	if *n > limit {
		return fault.Errorf(fault.TooLarge, "a run may record %d %s", limit, what)
	}
	return nil
}

// MayNote refuses when a run may record no more notes. Callers ask before they store a note's file.
func MayNote(run outbox.Run) error { return countNote(&run) }

// MayAttach is [MayNote] for an artifact.
func MayAttach(it outbox.Item) error { return countAttach(&it) }

func countNote(run *outbox.Run) error { return count(&run.Notes, maxNotes, "messages and documents") }

func countAttach(it *outbox.Item) error {
	if err := it.RequireVerb(fence.Report); err != nil {
		return err
	}
	return count(&it.Run.Attaches, record.MaxArtifacts, "artifacts")
}

// AsNote is duringRun for a record that a run leaves for the operator. It counts towards maxNotes.
func AsNote[B record.Referrer](rule outbox.ItemRule[B]) kind.Apply[B] {
	return duringRun(func(t table.Tables, step record.Step, body B, it *outbox.Item) error {
		if err := countNote(&it.Run); err != nil {
			return err
		}
		return rule(t, step, body, it)
	})
}

// CheckSay is the stateless rule of a say.
func CheckSay(s *record.Say) error {
	switch {
	case s.Spent < 0 || s.Spent > canon.MaxInt:
		return fault.Errorf(fault.OutOfRange, "the total spent is %d, but must be 0 to 2^53-1", s.Spent)
	case s.QuietForMS < 0 || s.QuietForMS > directive.MaxCeiling.Milliseconds():
		return fault.Errorf(fault.OutOfRange, "a silence can last 30m at most")
	}
	return fault.CheckText("the text", s.Text, record.MaxReason)
}

// applySay notes progress. The total spent never goes down. A total over what the run accepted is
// refused, and the caller must write a stop record instead.
func applySay(t table.Tables, step record.Step, s *record.Say, it *outbox.Item) error {
	if s.Spent > 0 && it.Run.MeteredIn != "" {
		return outbox.ErrMetered
	}
	if it.Run.Overspends(s.Spent) {
		return fault.Errorf(fault.OverBudget, "spending %d is past the %d accepted", s.Spent, it.Run.Accepted)
	}
	it.SaySpent(t, step.At, s.Spent)
	return count(&it.Run.Says, maxSays, "says and accepts")
}

func checkAccept(a *record.Accept) error {
	if a.Amount < 1 || a.Amount > canon.MaxInt {
		return fault.Errorf(fault.OutOfRange, "the amount is %d, but must be 1 to 2^53-1", a.Amount)
	}
	return nil
}

// applyAccept raises what a run may spend, up to its directive's budget.
func applyAccept(_ table.Tables, _ record.Step, a *record.Accept, it *outbox.Item) error {
	if it.Run.Accepted == 0 {
		return fault.Errorf(fault.NotActionable, "directive %s has no budget and its run no estimate, so spending has no limit",
			it.ID)
	}
	if left := cmp.Or(it.Budget, canon.MaxInt) - it.SpentBefore - it.Run.Accepted; a.Amount > left {
		return fault.Errorf(fault.OverBudget, "accepting %d more is past the budget, of which %d is left to accept",
			a.Amount, left)
	}
	it.Run.Accepted += a.Amount
	return count(&it.Run.Says, maxSays, "says and accepts")
}

func checkAttach(a *record.Attach) error { return outbox.CheckArtifact(a.Artifact) }

// applyAttach declares an artifact. One of the same name is replaced.
func applyAttach(_ table.Tables, _ record.Step, a *record.Attach, it *outbox.Item) error {
	declare(&it.Run, a.Artifact)
	return countAttach(it)
}

// A message is a record that needs the verb for which its kind is named.
type message interface {
	record.Notify | record.Review | record.Escalate
	record.Body
}

func checkMessage[M message](m *M) error {
	return fault.CheckWords("the text", record.Message(*m).Text, record.MaxReason)
}

// applyMessage lets a message through if the directive grants its verb, and puts it in the inbox.
func applyMessage[M message](t table.Tables, step record.Step, m *M, it *outbox.Item) error {
	inbox.OpenAt(t, step, inbox.Item{Concern: record.Concern((*m).Kind()), Tenant: it.Tenant, Directive: it.Seq, Attempt: it.Run.Attempt})
	return it.RequireVerb(fence.Action((*m).Kind()))
}
