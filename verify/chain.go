package verify

import (
	"crypto/ed25519"
	"errors"
	"io"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/record"
)

// maxPending is how many changed table entries an audit holds in memory before it moves them to disk.
const maxPending = 100_000

// Options adjust an audit. The zero Options check all that a chain alone can show.
type Options struct {
	// Checkpoints say what the chain once was, and must still begin with. Without one, a chain passes
	// even if its end was cut off or the log key's holder rewrote it.
	Checkpoints []Checkpoint
	// Head, if set, is a commit that the chain must reach. [chain.ReadHead] reads a store's.
	Head *chain.Head
	// Quick checks only the links and the last seal of each log key. That catches any edit by
	// someone without a log key, but no breach of the rules by someone with one.
	Quick bool
	// CheckFile, if set, is called from several goroutines for each evidence file that a record names.
	// An [*Error] with the code [BadEvidence] fails the audit. Any other error ends it with no report.
	CheckFile func(File) error
	// Progress, if set, is told now and then how many bytes have been checked.
	Progress func(done int64)
}

// Chain audits the chain in r, which key must have sealed at some time in the log's life. Its memory
// is bounded: the state of a long chain goes to a temporary file.
//
// If the chain does not verify, Chain returns an [*Error] and also a report of the part that does.
// With any other error the report is nil.
func Chain(r io.Reader, key ed25519.PublicKey, options Options) (*Report, error) {
	a := &audit{Options: options, key: key, history: newHistory(options.Checkpoints)}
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
	key     ed25519.PublicKey
	tables  *index.Index
	history *history
	report  Report
	lastAt  int64 // the time of the record before
}

func (a *audit) run(r io.Reader) (err error) {
	fold := chain.Fold[record.Body]{Quick: a.Quick, Decode: a.decode, Exact: true, Apply: a.apply}
	if a.report.Tip, err = fold.Verify(r, a.key); err != nil {
		return err
	}
	for _, c := range a.Checkpoints {
		if err := a.history.check(c, &a.report); err != nil {
			return err
		}
	}
	if a.Head != nil && a.report.Tip.Records < a.Head.Records {
		return a.Head.Check(a.report.Tip)
	}
	return nil
}

// An unreadableFile stops the fold at a record that is not to blame.
type unreadableFile struct{ error }

// decode makes the checks that need no earlier record, on many records at once.
func (a *audit) decode(r *chain.Record) (record.Body, error) {
	// Even a quick audit reports the log's identity and its losses.
	if a.Quick && r.Kind != (chain.Genesis{}).Kind() && r.Kind != (record.Loss{}).Kind() {
		return nil, nil
	}
	body, err := rules.Check(r)
	if named, ok := body.(record.Evidenced); ok && err == nil && a.CheckFile != nil {
		for _, file := range named.Files() {
			if err := a.CheckFile(file); fault.Is(err, BadEvidence) {
				return nil, err
			} else if err != nil {
				return nil, unreadableFile{err}
			}
		}
	}
	return body, err
}

// apply checks a record against all those before it.
func (a *audit) apply(e *chain.Entry, body record.Body) error {
	if !a.Quick {
		if err := rules.Replay(a.tables, e, body); err != nil {
			return err
		}
		if a.tables.Pending() >= maxPending {
			if err := a.tables.Flush(); err != nil {
				return err
			}
		}
	}
	if a.Head != nil && e.Seq+1 == a.Head.Records {
		if err := a.Head.Check(e.Tip()); err != nil {
			return err
		}
	}
	a.note(e, body)
	if a.Progress != nil && e.Seq%1024 == 0 {
		a.Progress(e.Offset)
	}
	return a.history.add(e)
}

// conclude finishes the report. A failure of the machine says nothing about the chain, and gets none.
func (a *audit) conclude(err error) (*Report, error) {
	r := &a.report
	r.Records, r.Head, r.Quick = r.Tip.Records, r.Tip.Hash, a.Quick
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
