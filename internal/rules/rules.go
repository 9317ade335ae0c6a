// Package rules says which records a chain may hold, and what each one changes.
//
// A store's state is the result of applying its records in order. Each kind of record has a rule in
// two parts: a check that needs no state, and so can run in parallel and outside the lock, and an
// apply that changes the tables. Neither reads a clock or does I/O. The writer, the index and the
// audit all call the same rules, through [Prepare], [Check], [Apply] and [Replay].
//
// Start with package record for the bodies, then package outbox for the life of a directive. To add
// a kind, declare its body in record and call [kind.Define] beside its rule.
package rules

import (
	"errors"
	"fmt"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/chaintime"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"

	// These register their kinds, and import the remaining features.
	_ "github.com/irin/irin/internal/rules/docs"
	_ "github.com/irin/irin/internal/rules/meter"
	_ "github.com/irin/irin/internal/rules/spend"
	_ "github.com/irin/irin/internal/rules/succession"
)

func decode(r *chain.Record) (record.Body, error) {
	rule, err := kind.Find(r.Kind)
	if err != nil {
		return nil, err
	}
	body := rule.New()
	if d, ok := body.(*record.Directive); ok && d.Split(r.Body) {
		return d, nil
	}
	if err := canon.UnmarshalExact(r.Body, body); err != nil {
		return nil, fmt.Errorf("bad %s record: %w", r.Kind, err)
	}
	return body, nil
}

func check(body record.Body) error {
	rule, err := kind.Find(body.Kind())
	if err != nil {
		return err
	}
	return rule.Check(body)
}

// Check decodes an untrusted record, and runs its stateless check. It refuses a body
// that is not in canonical form. A directive's envelope points into the record's body.
func Check(r *chain.Record) (record.Body, error) {
	if _, err := record.ParseAuthor(r.By); err != nil {
		return nil, err
	}
	body, err := decode(r)
	if err != nil {
		return nil, err
	}
	return body, check(body)
}

// Decode decodes a record as [Check] does, and skips the check. It is for one that the store's own log key
// sealed, and that was thus checked before.
func Decode(r *chain.Record) (record.Body, error) {
	body, err := decode(r)
	if d, ok := body.(*record.Directive); ok {
		err = outbox.DecodeDirective(d)
	}
	return body, err
}

// A Checked is a new body that has passed its stateless check, with its encoding.
type Checked struct {
	Body    record.Body
	Encoded chain.Body
}

// Prepare checks and encodes a new body, which must be a pointer.
func Prepare(body record.Body) (Checked, error) {
	if err := check(body); err != nil {
		return Checked{}, err
	}
	encoded, err := encode(body)
	return Checked{Body: body, Encoded: encoded}, err
}

func encode(body record.Body) (chain.Body, error) {
	d, ok := body.(*record.Directive)
	if !ok {
		return chain.NewBody(body.Kind(), body)
	}
	data, err := d.Encode()
	if err != nil {
		return chain.Body{}, err
	}
	d.Share(data)
	return chain.RawBody(d.Kind(), data)
}

// Apply changes the tables by one record, or says why their state forbids it. After an error the
// tables may be half changed.
func Apply(t table.Tables, step record.Step, body record.Body) error {
	if _, isInit := body.(*record.Init); isInit != (step.Seq == 1) {
		return errors.New("record 1, and no other, must be the init record")
	}
	rule, err := kind.Find(body.Kind())
	if err != nil {
		return err
	}
	if err := access.CheckAuthor(t, step, body); err != nil {
		return err
	}
	if err := chaintime.Note(t, step); err != nil {
		return err
	}
	if err := rule.Apply(t, step, body); err != nil {
		return err
	}
	evidence.Note(t, step, body)
	return nil
}

// Replay applies a record that is on a chain. One that the state forbids makes the chain bad.
func Replay(t table.Tables, e *chain.Entry, body record.Body) error {
	if err := Apply(t, record.Step{Seq: e.Seq, At: e.At, Prev: e.Prev, By: e.By}, body); err != nil {
		return &chain.Error{Line: e.Seq + 1, Err: fmt.Errorf("the %s record breaks a rule: %w", e.Kind, err)}
	}
	lineindex.Note(t, e)
	return nil
}
