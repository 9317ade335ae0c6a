package store

import (
	"errors"
	"io"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// A Tx is the state of a store at one moment, and in an update the records that are being added.
type Tx struct {
	*index.Index
	Now int64 // Unix milliseconds

	store  *Store
	tip    chain.Tip
	chain  io.ReaderAt
	commit *chain.Commit // nil in a view
	by     string        // the author of the records that are added
	tenant string        // to which the caller is limited, if any

	beforeCommit func(lines []byte) error // if set, it is given the sealed commit, and may refuse it

	keepDerived bool
	moreDue     bool  // AddDue has left records for a later round
	wake        int64 // when Await must look again at the latest
}

// WakeAt tells [Store.Await] of a moment at which the answer may change, beyond the ends of leases
// and delays.
func (tx *Tx) WakeAt(moment int64) {
	if moment > tx.Now {
		tx.wake = min(tx.wake, moment)
	}
}

// KeepDerived has the index written after this round, for data that was costly to derive.
func (tx *Tx) KeepDerived() { tx.keepDerived = true }

// Tip returns the end of the chain, with the records added so far.
func (tx *Tx) Tip() chain.Tip {
	if tx.commit == nil {
		return tx.tip
	}
	return tx.commit.Tip()
}

// Add checks a new record, which must be a pointer, against the rules and adds it.
func (tx *Tx) Add(body record.Body) error {
	checked, err := rules.Prepare(body)
	if err != nil {
		return err
	}
	return tx.AddChecked(checked)
}

// AddChecked is [Tx.Add] for a record whose stateless check was run outside the lock.
func (tx *Tx) AddChecked(c rules.Checked) error {
	if tx.commit == nil {
		return errors.New("a view cannot add records")
	}
	if err := tx.admitFiles(c.Body); err != nil {
		return err
	}
	tip := tx.commit.Tip()
	if err := rules.Apply(tx, record.Step{Seq: tip.Records, At: tx.Now, Prev: tip.Hash, By: tx.by, New: true}, c.Body); err != nil {
		return err
	}
	return tx.commit.Add(tx.Now, c.Encoded.By(tx.by))
}

// Grow reserves memory for the given number of records.
func (tx *Tx) Grow(records int) { tx.commit.Grow(records, 0) }

// Try runs part of an update, and rolls that part back if it fails.
func (tx *Tx) Try(f func(*Tx) error) error {
	before := len(tx.commit.Entries())
	err := tx.Index.Try(func() error { return f(tx) })
	if err != nil {
		tx.commit.Undo(before)
	}
	return err
}

// Next returns the seq of the next record to be added.
func (tx *Tx) Next() int64 { return tx.Tip().Records }

// Added returns a record that was added in this round, or nil. It may still be called after the update has
// returned, and only then is the hash final.
func (tx *Tx) Added(seq int64) *chain.Entry {
	if seq < tx.tip.Records {
		return nil
	}
	return &tx.commit.Entries()[seq-tx.tip.Records]
}

// Line returns a line of the chain, checked against the hash that the index has for it.
func (tx *Tx) Line(seq int64) []byte {
	if e := tx.Added(seq); e != nil {
		return e.Line
	}
	return readLine(tx, tx.chain, seq)
}

// Body returns the content of a record.
func (tx *Tx) Body(seq int64) (record.Body, error) {
	r, err := chain.ParseFrame(tx.Line(seq))
	if err != nil {
		return nil, err
	}
	return rules.Decode(&r)
}

// CheckedBody is [Tx.Body] for a record that must pass its stateless check, whoever sealed it.
func (tx *Tx) CheckedBody(seq int64) (record.Body, error) {
	r, err := chain.ParseFrame(tx.Line(seq))
	if err != nil {
		return nil, err
	}
	body, err := rules.Check(&r)
	if err != nil {
		return nil, &chain.Error{Line: seq + 1, Err: err}
	}
	return body, nil
}

// WalkBack visits a directive's records by their links, from the one at seq to the directive itself,
// until visit returns false. The links pass over heartbeats, so a long run takes no longer.
func (tx *Tx) WalkBack(seq int64, visit func(seq int64, body record.Body) (more bool)) error {
	for {
		body, err := tx.Body(seq)
		if err != nil {
			return err
		}
		linked, ok := body.(interface{ Subject() record.Ref })
		if !visit(seq, body) || !ok {
			return nil
		}
		seq = linked.Subject().After
	}
}

// readLine reports a line that does not have its hash as damage to the index. If it is really the chain that
// was changed, the rebuild says so, to this writer and to every later one.
func readLine(t table.Tables, r io.ReaderAt, seq int64) []byte {
	place := lineindex.Find(t, seq)
	line := make([]byte, place.Length+1)
	if _, err := r.ReadAt(line, place.Offset); err != nil {
		index.Damaged(err)
	}
	if line[place.Length] != '\n' || chain.Sum(line[:place.Length]) != place.Hash {
		index.Damaged("a line of the chain is not as it was")
	}
	return line[:place.Length]
}

// AddDue adds the records that must come before any other: the ends of leases that have run out, so that a
// clock that steps back cannot revive them, and the cancellations for revoked signers. It adds at most what
// fits in one round, and reports whether that was all. No other update runs until it is.
func (tx *Tx) AddDue() (all bool, err error) {
	tx.moreDue = true
	for _, due := range []func(table.Tables, int64, int) []record.Body{outbox.Lapses, outbox.Cancellations} {
		records := due(tx, tx.Now, maxRoundRecords)
		for _, body := range records {
			if err := tx.AddOwn(body); err != nil {
				return false, err
			}
		}
		if len(records) == maxRoundRecords {
			return false, nil
		}
	}
	tx.moreDue = false
	return true, nil
}
