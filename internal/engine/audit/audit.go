// Package audit replays a chain against the rules. It reads no index and changes nothing.
package audit

import (
	"crypto/ed25519"
	"errors"
	"io"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/proof"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/record"
)

// spill is how many changed entries an audit holds in memory before it moves them to disk.
const spill = 100_000

// An Audit says what to check. It can be run once.
type Audit struct {
	// Key must have sealed the chain. For a store, the default is its own.
	Key ed25519.PublicKey
	// Head, if set, is a commit that the chain must reach. A store's is read from it.
	Head *chain.Head
	// Checkpoints are what the chain once was, and must still begin with.
	Checkpoints []proof.Checkpoint
	// Quick checks only the links and the last seal of each log key.
	Quick bool
	// Tables, if set, is an empty index to replay into and leave for the caller.
	Tables *index.Index
	// Progress, if set, hears how many bytes are done; total is 0 if that is unknown.
	Progress func(done, total int64)

	evidence blob.Dir
	size     int64
	report   Report
	witness  *witness
}

// Store audits the store in dir, also against its head and its evidence.
func (a *Audit) Store(dir string) (*Report, error) {
	var headErr error
	snapshot, err := chain.OpenSnapshot(filepath.Join(dir, chain.ChainFile), func() (err error) {
		var head chain.Head
		if head, headErr = chain.ReadHead(dir); headErr == nil {
			a.Head = &head
		}
		if a.Key == nil {
			a.Key, err = keyring.OwnKey(dir)
		}
		if err != nil {
			return fault.Errorf(fault.BadKey, "the store's own key cannot be read: %v", err).WithHint("Name the log key to trust with --key.")
		}
		return nil
	})
	if err != nil {
		return a.conclude(store.Missing(dir, err))
	}
	defer snapshot.Close()
	a.evidence, a.size = blob.Evidence.In(dir), snapshot.Size()
	if err := a.replay(snapshot); err != nil {
		return a.conclude(err)
	}
	return a.conclude(headErr)
}

// Chain audits a bare chain of the given size, or of an unknown one if that is 0.
func (a *Audit) Chain(r io.Reader, size int64) (*Report, error) {
	a.size = size
	return a.conclude(a.replay(r))
}

func (a *Audit) replay(r io.Reader) error {
	if a.Tables == nil {
		a.Tables = index.Scratch(false)
		defer a.Tables.Close()
	}
	a.witness = newWitness(a.Checkpoints)
	fold := chain.Fold[record.Body]{Quick: a.Quick, Decode: a.check, Exact: true, Apply: a.apply}
	return index.Catch(func() (err error) {
		a.report.Tip, err = fold.Verify(r, a.Key)
		for _, c := range a.Checkpoints {
			if err == nil {
				err = a.witness.check(c, &a.report)
			}
		}
		if a.Head != nil && a.report.Tip.Records < a.Head.Records && err == nil {
			return a.Head.Check(a.report.Tip)
		}
		return err
	})
}

func (a *Audit) check(r *chain.Record) (record.Body, error) {
	if a.Quick && !noteworthy(r.Kind) {
		return nil, nil
	}
	body, err := rules.Check(r)
	if named, ok := body.(record.Evidenced); ok && err == nil && a.evidence != "" {
		for _, file := range named.Files() {
			if err := a.evidence.Check(file); err != nil {
				return nil, err
			}
		}
	}
	return body, err
}

func (a *Audit) apply(e *chain.Entry, body record.Body) error {
	if !a.Quick {
		if err := rules.Replay(a.Tables, e, body); err != nil {
			return err
		}
		if a.Tables.Pending() >= spill {
			if err := a.Tables.Flush(); err != nil {
				return err
			}
		}
	}
	if a.Head != nil && e.Seq+1 == a.Head.Records {
		if err := a.Head.Check(e.Tip()); err != nil {
			return err
		}
	}
	a.report.note(e, body)
	if e.Sig != nil {
		a.report.Sealed, a.report.Sealer = a.report.Sealed || a.Key.Equal(e.Sealer), e.Sealer
	}
	if a.Progress != nil && e.Seq%1024 == 0 {
		a.Progress(e.Offset, a.size)
	}
	return a.witness.see(e)
}

// conclude returns the report, and the fault if there is one. A failure of the machine says
// nothing about the chain, and gets no report.
func (a *Audit) conclude(err error) (*Report, error) {
	if a.Progress != nil {
		a.Progress(1, 1)
	}
	r := &a.report
	// An evidence file that cannot be read ends the fold at its line, which is not to blame.
	if bad, ok := errors.AsType[*chain.Error](err); ok {
		if cause, ok := errors.AsType[*fault.Error](bad.Err); ok && cause.Code == fault.IO {
			return nil, cause
		}
	}
	if err != nil {
		failure := fault.Classify(err)
		if failure.Code.Exit() != fault.BadChain.Exit() {
			return nil, err
		}
		r.Error, r.Message = failure.Code, failure.Message
		if bad, ok := errors.AsType[*chain.Error](err); ok {
			r.Line = bad.Line
			// The line is sound, so the remedies for a bad chain would mislead.
			if fault.Is(bad.Err, fault.BadEvidence) {
				r.Error, err = fault.BadEvidence, fault.Errorf(fault.BadEvidence, "%v", err)
			}
		}
	}
	r.OK, r.Records, r.Head, r.Quick = err == nil, r.Tip.Records, r.Tip.Hash, a.Quick
	if r.OK {
		r.KeyID = sig.KeyID(a.Key)
		r.Checked, r.NotChecked = a.scope()
	}
	return r, err
}
