package verify

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"io"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// Options adjust an audit. The zero Options check all that a chain alone can show.
type Options struct {
	// Checkpoints say what the chain once was, and must still begin with. Without one, a chain passes
	// even if its end was cut off or the log key's holder rewrote it.
	Checkpoints []Checkpoint
	// Enclosed are checkpoints that came together with the chain. They must be of it, and their cosignatures
	// count for the policy. Otherwise they prove nothing, since whoever rewrites a chain can sign them anew.
	Enclosed []Checkpoint
	// Policy, if set, demands that a quorum of its witnesses has cosigned some of the checkpoints, and that
	// the chain is one of its logs, if it names any. The audit then needs no key of its own.
	Policy *Policy
	// MaxAge, if positive, demands that the policy's quorum has cosigned within that long before now. Witnesses
	// cosign no log that has gone back on what they saw, but its old cosignatures stay valid.
	MaxAge time.Duration
	// Head, if set, is a commit that the chain must reach. [chain.ReadHead] reads a store's.
	Head *chain.Head
	// Quick checks only the links and the last seal of each log key. That catches any edit by
	// someone without a log key, but no breach of the rules by someone with one.
	Quick bool
	// CheckFile, if set, is called from several goroutines for each evidence file that a record names.
	// An [*Error] with the code [BadEvidence] fails the audit, unless the chain has dropped the file.
	// Any other error ends it with no report.
	CheckFile func(File) error
	// Predecessors are the chains of the logs that came before this one, oldest first and with no gap, from
	// any one on. Each is audited, and so is each link: that the later log is the one that the earlier named,
	// that it has that log's key and final checkpoint, and that it carries the state that a replay gives.
	// The key may have sealed any of the logs, and a checkpoint may be of any. Quick must not be set.
	Predecessors []io.Reader
	// CheckEarlierFile has the CheckFile of each predecessor, in their order. It may be shorter, and have nil for some.
	CheckEarlierFile []func(File) error
	// Progress, if set, is told now and then how many bytes have been checked.
	Progress func(done int64)
}

// Chain audits the chain in r, which key must have sealed at some time in the log's life. Its memory
// is bounded: the state of a long chain goes to a temporary file.
//
// If the chain does not verify, Chain returns an [*Error], and a report that helps to find the fault.
// The records that it counts agree with each other, but key may have sealed none of them. With a key
// of the wrong size, or an error of another type, the report is nil.
func Chain(r io.Reader, key ed25519.PublicKey, options Options) (*Report, error) {
	if inPolicy := len(key) == 0 && options.Policy.NamesLogs(); len(key) != ed25519.PublicKeySize && !inPolicy {
		return nil, errorf(BadKey, "the key has %d bytes, and an Ed25519 public key has %d", len(key), ed25519.PublicKeySize)
	}
	if options.Quick && len(options.Predecessors) > 0 {
		return nil, errorf(fault.Usage, "a quick audit replays nothing, and so cannot check a link to a predecessor")
	}
	kept, _ := r.(keptChain)
	if a := resume(kept, key, options); a != nil {
		return a.conclude(index.Catch(func() error { return a.run(r) }))
	}
	before, checkpoints, err := auditPredecessors(key, options)
	if err != nil {
		return new(audit).conclude(err)
	}
	options.Checkpoints = checkpoints
	a := newAudit(key, options, before)
	a.keepIn(kept)
	// This is how internal/engine/audit keeps the replayed tables. No other module can name their type.
	if keeper, ok := r.(interface{ Tables() *index.Index }); ok {
		a.tables = keeper.Tables()
	} else {
		a.tables = index.Scratch(false)
		defer a.tables.Close()
	}
	return a.conclude(index.Catch(func() error { return a.run(r) }))
}

// An audit is one call of [Chain].
type audit struct {
	Options
	key      ed25519.PublicKey
	tables   *index.Index
	replay   *outbox.Replay // into the tables
	history  *history
	timeline *timeline // nil without a policy
	report   Report
	lastAt   int64     // the time of the record before
	tip      chain.Tip // after the record before

	kept    keptChain // nil unless the tables outlast the audit
	from    int64     // how many records earlier audits have checked
	sealers []ed25519.PublicKey
	// filesInDoubt says that a bad file may not be excused by a drop.
	filesInDoubt bool

	before      *ending // of the log that it must follow, if that was audited
	earlier     bool    // it is itself among the predecessors
	tenant      string
	follows     lineage.Predecessor // as the log itself says
	followsRoot tlog.Hash

	earlierSealers []ed25519.PublicKey // of the logs that are linked before it
}

func newAudit(key ed25519.PublicKey, options Options, before *ending) *audit {
	options.Checkpoints = slices.Concat(options.Checkpoints, options.Enclosed)
	a := &audit{Options: options, key: key, history: newHistory(options.Checkpoints), timeline: newTimeline(options.Policy, options.Checkpoints), before: before}
	if before != nil {
		a.earlierSealers = before.sealers
	}
	return a
}

func (a *audit) run(r io.Reader) (err error) {
	fold := chain.Fold[decoded]{From: a.tip, Quick: a.Quick, Decode: a.decode, Exact: true, Apply: a.apply}
	a.replay = outbox.NewReplay(a.tables)
	if _, err = fold.Read(r); err != nil {
		return err
	}
	a.replay.Settle()
	badFile := a.firstBadFile()
	if a.kept != nil {
		if err := a.flush(); err != nil {
			return err
		}
	}
	if err := a.checkLog(); err != nil {
		return err
	}
	if err := a.checkStart(); err != nil {
		return err
	}
	for i, c := range a.Checkpoints {
		if a.earlier && c.Origin != a.report.Origin {
			continue
		}
		if a.follows.Had(c.Origin) {
			return errorf(OtherLog, "the checkpoint is of %s, a log that came before this one: audit that log, alone or as a predecessor", c.Origin)
		}
		if err := a.history.check(c, &a.report); err != nil {
			return err
		}
		if own := len(a.Checkpoints) - len(a.Enclosed); i < own {
			a.report.covered = max(a.report.covered, c.Size)
		}
	}
	if a.Head != nil && a.report.Tip.Records < a.Head.Records {
		return a.Head.Check(a.report.Tip)
	}
	return cmp.Or(badFile, a.checkQuorum())
}

// A decoded is a record's body, and those of its files that are missing or changed.
type decoded struct {
	body record.Body
	bad  []badFile
}

// decode makes the checks that need no earlier record, on many records at once.
func (a *audit) decode(r *chain.Record) (d decoded, err error) {
	switch r.Kind {
	case chain.Genesis{}.Kind(), record.Loss{}.Kind(), record.Drop{}.Kind(), record.Restore{}.Kind(), record.Follow{}.Kind(), record.Close{}.Kind():
		// Even a quick audit reports the log's identity, its losses, its dropped files, and the logs before and after it.
	default:
		if a.Quick {
			return d, nil
		}
	}
	if d.body, err = rules.Check(r); err == nil {
		d.bad, err = a.checkFiles(d.body)
	}
	return d, err
}

// apply checks a record against all those before it.
func (a *audit) apply(e *chain.Entry, d decoded) error {
	body := d.body
	a.noteBadFiles(e, d)
	if !a.Quick {
		if err := rules.Replay(a.replay, e, body); err != nil {
			return err
		}
	}
	if a.Head != nil && e.Seq+1 == a.Head.Records {
		if err := a.Head.Check(e.Tip()); err != nil {
			return err
		}
	}
	a.note(e, body)
	if err := a.noteLineage(e, body); err != nil {
		return err
	}
	if a.Progress != nil && e.Seq%1024 == 0 {
		a.Progress(e.Offset)
	}
	if a.timeline != nil {
		a.timeline.add(e)
	}
	if err := a.history.add(e); err != nil {
		return err
	}
	if a.tip = e.Tip(); e.Sig != nil {
		a.report.Tip = a.tip
	}
	if a.tables.Full() {
		return a.flush()
	}
	return nil
}

// conclude finishes the report. A failure of the machine says nothing about the chain, and gets none.
func (a *audit) conclude(err error) (*Report, error) {
	r := &a.report
	r.Records, r.Head, r.Quick, r.AuditedBefore = r.Tip.Records, r.Tip.Hash, a.Quick, a.from
	if err == nil {
		r.OK, r.KeyID = true, sig.KeyID(a.key)
		a.noteScope()
		return r, nil
	}
	if file, ok := errors.AsType[unreadableFile](err); ok {
		return nil, file.error
	}
	failure, ok := errors.AsType[*Error](err)
	if bad, inChain := errors.AsType[*chain.Error](err); inChain {
		failure = &Error{Code: BadChain, Message: err.Error(), Line: bad.Line}
		if fault.Is(bad.Err, BadEvidence) {
			failure.Code = BadEvidence // the line itself is sound
		}
	} else if !ok {
		return nil, err
	}
	r.Error, r.Message, r.Line = failure.Code, failure.Message, failure.Line
	return r, failure
}
