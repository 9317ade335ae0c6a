package service

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"fmt"
	"runtime"
	"sync"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/parallel"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handleWrite(client.Append, Cost{Each: maxRow, MaxItems: maxServedHistory/maxRow + 1}, (*Local).append, (*Local).replayAppend)
}

// verified is a directive that has passed every check that needs no state.
type verified struct {
	place string
	body  *record.Directive
	rules.Checked
}

// append stages signed directives in one commit, or refuses them all.
func (l *Local) append(ctx context.Context, req client.AppendRequest) (out client.Appended, err error) {
	switch n := len(req.Items); {
	case n == 0:
		return out, &fence.Error{Code: fence.EmptyInput, Message: "there is no directive to append"}
	case n > fence.MaxBatchItems:
		return out, fault.Errorf(fault.TooLarge, "the batch is over the limit of 100,000 items")
	}
	batch, err := l.verifyAll(req.Items, req.Scope)
	if err != nil {
		return out, err
	}
	size := 0
	for _, a := range batch {
		size += len(a.Encoded.Bytes())
	}
	out.Rows = make([]client.Row, len(batch))
	defer runtime.KeepAlive(store.Preallocate(len(batch), size))
	err = l.update(ctx, func(tx *store.Tx) error {
		out.Old = nil
		left := maxServedHistory + 2*size
		tx.Grow(len(batch), size)
		for i, a := range batch {
			old, err := stage(tx, a, req.RequireNew, &out.Rows[i])
			if err != nil {
				return withPlace(a.place, err)
			}
			if old {
				out.Old = append(out.Old, i)
			}
			if err := l.countHistory(&left, &out.Rows[i]); err != nil {
				return err
			}
		}
		return nil
	})
	return out, err
}

func (l *Local) replayAppend(tx *store.Tx, req client.AppendRequest, made access.Span) (out client.Appended, err error) {
	out.Rows = make([]client.Row, len(req.Items))
	left := maxServedHistory
	for i, item := range req.Items {
		signed, err := directive.Parse(item.Directive)
		d := record.Directive{Envelope: signed.Envelope}
		if err = cmp.Or(err, outbox.DecodeDirective(&d)); err != nil {
			return out, err
		}
		seq := outbox.Find(tx, d.Order.ID)
		if seq < made.First {
			out.Old = append(out.Old, i)
		}
		left += 2 * len(item.Directive)
		out.Rows[i], err = rowAt(tx, seq)
		if err = cmp.Or(err, l.countHistory(&left, &out.Rows[i])); err != nil {
			return out, err
		}
	}
	return out, nil
}

// countHistory bounds what a server's answer holds of the runs of directives that were there already.
func (l *Local) countHistory(left *int, row *client.Row) error {
	if *left -= historySize(row); *left < 0 && l.store.token != nil {
		return fault.Errorf(fault.TooLarge, "the batch repeats directives whose accounts come to over %d MiB", maxServedHistory>>20).
			WithHint("Append it in smaller batches.")
	}
	return nil
}

// CheckItems refuses, while the rest of a batch is still on its way, an item that [client.Append]
// would refuse whatever the state of the store.
func (l *Local) CheckItems(items []client.Input, scope client.Scope) error {
	batch, err := l.verifyAll(items, scope)
	for _, a := range batch {
		if a.body.Order.Audience != l.store.Identity().LogID {
			return cmp.Or(withPlace(a.place, l.store.View(func(tx *store.Tx) error { return outbox.Admit(tx, a.body) })), err)
		}
	}
	return err
}

func (l *Local) verifyAll(items []client.Input, scope client.Scope) ([]*verified, error) {
	return parallel.Map(items, func(in client.Input) (*verified, error) {
		a, err := l.verify(in, scope)
		return a, withPlace(in.Place, err)
	})
}

func withPlace(place string, err error) error {
	if err == nil || place == "" {
		return err
	}
	return fmt.Errorf("%s: %w", place, err)
}

func (l *Local) verify(in client.Input, scope client.Scope) (*verified, error) {
	signed, err := directive.Parse(in.Directive)
	if err != nil {
		return nil, err
	}
	key, err := l.signer(signed.Signature.KeyID)
	if err != nil {
		return nil, err
	}
	a := &verified{place: in.Place, body: &record.Directive{Envelope: signed.Envelope, Key: key, Signature: signed.Signature}}
	if a.Checked, err = rules.Prepare(a.body); err != nil {
		return nil, err
	}
	return a, scope.Admits(a.body.Order.Tenant)
}

// signer returns the key with an ID. Signatures are checked outside the lock, and need it first.
func (l *Local) signer(id string) (ed25519.PublicKey, error) {
	if key := l.signers.known(id); key != nil {
		return key, nil
	}
	// All cores meet a batch's signer at once, and one look at the store does for them all.
	l.signers.lookup.Lock()
	defer l.signers.lookup.Unlock()
	if key := l.signers.known(id); key != nil {
		return key, nil
	}
	err := l.store.View(func(tx *store.Tx) error {
		key, ok := keys.Find(tx, id)
		if !ok {
			return fault.Errorf(fault.UnknownKey, "the key %+.40q is not enrolled as a signer", id)
		}
		l.signers.byID.Store(id, key.Public)
		return nil
	})
	return l.signers.known(id), err
}

// A keyring holds the signers' keys that have been seen. Whether one may sign is judged under the lock.
type keyring struct {
	byID   sync.Map
	lookup sync.Mutex
}

func (k *keyring) known(id string) ed25519.PublicKey {
	cached, _ := k.byID.Load(id)
	key, _ := cached.(ed25519.PublicKey)
	return key
}

// stage adds a directive, unless it is a retry of one that is there.
func stage(tx *store.Tx, a *verified, requireNew bool, row *client.Row) (old bool, err error) {
	order := &a.body.Order
	seq := outbox.Find(tx, order.ID)
	if seq == 0 {
		*row = newRow(a.body, outbox.FirstStatus(tx, a.body, tx.Now), tx.Now)
		return false, tx.AddChecked(a.Checked)
	}
	if err := outbox.Admit(tx, a.body); err != nil {
		return true, err
	}
	first, err := read[*record.Directive](tx, seq)
	if err != nil {
		return true, err
	}
	entry, err := entryOf(tx, seq, first)
	switch *row = entry.Row; {
	case err != nil:
		return true, err
	case !first.Order.SameOrder(*order):
		return true, fault.Errorf(fault.Conflict, "directive %s answers %+.80q already, with another proposal or other terms", order.ID, order.InResponseTo).
			WithHint("New work needs a new in_response_to. `irin outbox extend` gives the old directive more room.")
	case requireNew:
		return true, fault.Errorf(fault.Conflict, "directive %s is not new: it is %s", order.ID, row.Status).
			WithHint("Without --require-new, a repeat answers with the first row.")
	}
	return true, nil
}
