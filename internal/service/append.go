package service

import (
	"cmp"
	"context"
	"sync"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/parallel"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handleWrite(client.Append, Cost{Each: maxRow, MaxItems: maxServedHistory/maxRow + 1}, (*Local).append, (*Local).replayAppend)
}

// append stages signed directives in one commit, or refuses them all.
func (l *Local) append(ctx context.Context, req client.AppendRequest) (out client.Appended, err error) {
	batch, size, err := l.verifyBatch(req)
	if err != nil {
		return out, err
	}
	var now int64
	rows := sync.OnceValue(func() []client.Row { return make([]client.Row, len(batch)) })
	err = l.update(ctx, func(tx *store.Tx) error {
		now, out.Old = tx.Now, nil
		left := maxServedHistory + 2*size
		tx.Grow(len(batch))
		return parallel.Each(batch, (*verified).directive, func(i int, d *record.Directive) error {
			a := batch[i]
			old, err := a.stage(tx, d, req.RequireNew)
			if err != nil || old == nil {
				return withPlace(a.place, err)
			}
			out.Old, rows()[i] = append(out.Old, i), *old
			if l.minimal { // A batch of calls has memory for only one such row at a time.
				rows()[i] = client.Row{ID: old.ID, Status: old.Status, CreatedAtMS: old.CreatedAtMS}
			}
			return l.countHistory(&left, old)
		})
	})
	if err != nil {
		return out, err
	}
	// New rows wait until the lock is released, and the memory of the tables' changes with it.
	out.Rows = rows()
	return out, parallel.Each(batch, (*verified).directive, func(i int, d *record.Directive) error {
		defer func() { batch[i] = nil }()
		if batch[i].status == "" {
			return restoreEnvelope(&out.Rows[i], d)
		}
		out.Rows[i] = newRow(d, batch[i].status, now)
		return nil
	})
}

func (l *Local) replayAppend(tx *store.Tx, req client.AppendRequest, made access.Span) (out client.Appended, err error) {
	left := maxServedHistory
	err = l.inputsOf(req)(func(items []client.Input) error {
		for _, item := range items {
			signed, err := directive.Parse(item.Directive)
			d := record.Directive{Envelope: signed.Envelope}
			if err = cmp.Or(err, outbox.DecodeDirective(&d)); err != nil {
				return err
			}
			seq := outbox.Find(tx, d.Order.ID)
			if seq < made.First {
				out.Old = append(out.Old, len(out.Rows))
			}
			left += 2 * len(item.Directive)
			row, err := rowAt(tx, seq)
			if err = cmp.Or(err, l.countHistory(&left, &row)); err != nil {
				return err
			}
			out.Rows = append(out.Rows, row)
		}
		return nil
	})
	return out, err
}

// countHistory bounds what a server's answer holds of the runs of directives that were there already.
func (l *Local) countHistory(left *int, row *client.Row) error {
	if *left -= historySize(row); *left < 0 && l.store.token != nil {
		return fault.Errorf(fault.TooLarge, "the batch repeats directives whose accounts come to over %d MiB", maxServedHistory>>20).
			WithHint("Append it in smaller batches.")
	}
	return nil
}

// stage adds a directive, unless it is a retry of one that is there. It then returns that one's row, without
// the envelope.
func (a *verified) stage(tx *store.Tx, d *record.Directive, requireNew bool) (old *client.Row, err error) {
	order := &d.Order
	seq := outbox.Find(tx, order.ID)
	if seq == 0 {
		a.status = outbox.FirstStatus(tx, d, tx.Now)
		return nil, a.add(tx, d)
	}
	if err := outbox.Admit(tx, d); err != nil {
		return nil, err
	}
	first, err := read[*record.Directive](tx, seq)
	if err != nil {
		return nil, err
	}
	entry, err := entryOf(tx, seq, first)
	row := entry.Row
	switch {
	case err != nil:
		return nil, err
	case !first.Order.SameOrder(*order):
		return nil, fault.Errorf(fault.Conflict, "directive %s answers %+.80q already, with another proposal or other terms", order.ID, order.InResponseTo).
			WithHint("New work needs a new in_response_to. `irin outbox extend` gives the old directive more room.")
	case requireNew:
		return nil, fault.Errorf(fault.Conflict, "directive %s is not new: it is %s", order.ID, row.Status).
			WithHint("Without --require-new, a repeat answers with the first row.")
	}
	a.status, row.Envelope, row.EnvelopeJSONCanonical = "", nil, nil
	return &row, nil
}

// restoreEnvelope gives an old row its envelope, which differs from that of its retry in nothing but when it was signed.
func restoreEnvelope(row *client.Row, retry *record.Directive) (err error) {
	order := retry.Order
	if row.Envelope = retry.Envelope; row.CreatedAtMS != order.CreatedAtMS {
		order.CreatedAtMS, order.ExpiresAtMS = row.CreatedAtMS, row.CreatedAtMS+order.ExpiresAtMS-order.CreatedAtMS
		row.Envelope, err = canon.MarshalRecord(order)
	}
	row.EnvelopeJSONCanonical = client.Quoted(row.Envelope)
	return err
}
