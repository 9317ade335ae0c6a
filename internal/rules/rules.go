// Package rules says which records a chain may hold, and what each one changes.
//
// State is a fold over the chain. A kind's rule has a stateless check, which runs in parallel and
// outside the lock, and an apply, which runs in order. Neither has a clock or does I/O. The writer
// calls them before it appends, the index to catch up and the audit to replay, so the audit checks
// the rules with no second copy of them.
package rules

import (
	"errors"
	"fmt"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/rules/chaintime"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

type rule struct {
	empty func() record.Body
	check func(record.Body) error
	apply func(table.Tables, record.Step, record.Body) error
}

// define makes the rule for bodies of type B. Either function may be nil.
func define[B any, P interface {
	*B
	record.Body
}](check func(P) error, apply func(table.Tables, record.Step, P) error) rule {
	return rule{
		empty: func() record.Body { return P(new(B)) },
		check: func(body record.Body) error {
			if check == nil {
				return nil
			}
			return check(body.(P)) //nolint:forcetypeassert // The rule was found by the body's kind.
		},
		apply: func(t table.Tables, step record.Step, body record.Body) error {
			if apply == nil {
				return nil
			}
			return apply(t, step, body.(P)) //nolint:forcetypeassert // As above.
		},
	}
}

var byKind = func() map[string]rule {
	all := kinds()
	m := make(map[string]rule, len(all))
	for _, r := range all {
		m[r.empty().Kind()] = r
	}
	return m
}()

func decode(r *chain.Record, unmarshal func([]byte, any) error) (record.Body, error) {
	rule, ok := byKind[r.Kind]
	if !ok {
		return nil, fmt.Errorf("the record kind %q is unknown to this version of irin", r.Kind)
	}
	body := rule.empty()
	if err := unmarshal(r.Body, body); err != nil {
		return nil, fmt.Errorf("bad %s record: %w", r.Kind, err)
	}
	return body, nil
}

// Check decodes a record that nobody vouches for, and runs its stateless check. It refuses a body
// that is not in canonical form.
func Check(r *chain.Record) (record.Body, error) {
	body, err := decode(r, unmarshalExact)
	if err != nil {
		return nil, err
	}
	return body, byKind[r.Kind].check(body)
}

// unmarshalExact leaves a directive's envelope to its check, which holds that to its one spelling.
func unmarshalExact(data []byte, body any) error {
	d, ok := body.(*record.Directive)
	if !ok {
		return canon.UnmarshalExact(data, body)
	}
	if err := canon.UnmarshalUnchecked(data, d); err != nil {
		return err
	}
	again, err := d.Encode()
	if err != nil {
		return err
	}
	return canon.Match(again, data)
}

// Decode decodes a record that the store's own log key sealed, and that was thus checked before.
func Decode(r *chain.Record) (record.Body, error) {
	body, err := decode(r, canon.UnmarshalUnchecked)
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
	if err := byKind[body.Kind()].check(body); err != nil {
		return Checked{}, err
	}
	encoded, err := encode(body)
	return Checked{Body: body, Encoded: encoded}, err
}

// encode follows the check, which has held a directive's envelope to its canonical form.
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
	return chain.NewBody(body.Kind(), canon.Proven(data))
}

// Apply changes the tables by one record, or says why their state forbids it. After an error the
// tables may be half changed.
func Apply(t table.Tables, step record.Step, body record.Body) error {
	if _, isInit := body.(*record.Init); isInit != (step.Seq == 1) {
		return errors.New("record 1, and no other, must be the init record")
	}
	chaintime.Note(t, step)
	return byKind[body.Kind()].apply(t, step, body)
}

// Replay applies a record that is on a chain. One that the state forbids makes the chain bad.
func Replay(t table.Tables, e *chain.Entry, body record.Body) error {
	if err := Apply(t, record.Step{Seq: e.Seq, At: e.At, Prev: e.Prev}, body); err != nil {
		return &chain.Error{Line: e.Seq + 1, Err: fmt.Errorf("the %s record breaks a rule: %w", e.Kind, err)}
	}
	lineindex.Note(t, e)
	return nil
}
