package service

import (
	"crypto/ed25519"
	"fmt"
	"slices"
	"sync"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/parallel"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// This file has what an append does before it takes the lock.

// A verified is a directive that has passed every check that needs no state. Its record's body is the one copy
// of its bytes that an append keeps: its line is built around that, and its row points into it.
type verified struct {
	place   string
	encoded chain.Body
	decoded *record.Directive // kept only for the latest group of a batch, since its texts are a second copy
	status  client.Status     // once it is staged, unless it was there already
}

func (a *verified) directive() (*record.Directive, error) {
	if a.decoded != nil {
		return a.decoded, nil
	}
	body, err := rules.Decode(&chain.Record{Kind: record.Directive{}.Kind(), Body: a.encoded.Bytes()})
	d, _ := body.(*record.Directive)
	return d, err
}

// add adds its record, given what [verified.directive] has returned.
func (a *verified) add(tx *store.Tx, d *record.Directive) error {
	return tx.AddChecked(rules.Checked{Body: d, Encoded: a.encoded})
}

// An origin is all that [outbox.Admit] looks at in a directive.
type origin struct {
	signer, tenant string
	audience       chain.Hash
}

// verifyBatch checks the items of an append as they come, and returns them with their size.
func (l *Local) verifyBatch(req client.AppendRequest) (batch []*verified, size int, err error) {
	seen, screened := map[origin]bool{}, 0
	err = l.inputsOf(req)(func(items []client.Input) error {
		if len(batch)+len(items) > fence.MaxBatchItems {
			return fault.Errorf(fault.TooLarge, "the batch is over the limit of 100,000 items")
		}
		// It stays a group behind, so that a short batch comes to the store only once.
		if err := l.admitEarly(batch[screened:], seen); err != nil {
			return err
		}
		for _, a := range batch[screened:] {
			a.decoded = nil
		}
		group, err := l.verifyAll(items, req.Scope)
		for _, a := range group {
			size += len(a.encoded.Bytes())
		}
		screened, batch = len(batch), append(batch, group...)
		return err
	})
	if err == nil && len(batch) == 0 {
		err = &fence.Error{Code: fence.EmptyInput, Message: "there is no directive to append"}
	}
	return batch, size, err
}

// CheckItems refuses, while the rest of a batch is still on its way, an item that [client.Append]
// would refuse whatever the state of the store.
func (l *Local) CheckItems(items []client.Input, scope client.Scope) error {
	group, err := l.verifyAll(items, scope)
	if err != nil {
		return err
	}
	own := l.store.Identity().LogID
	return l.admitEarly(slices.DeleteFunc(group, func(a *verified) bool { return a.decoded.Order.Audience == own }), map[origin]bool{})
}

// admitEarly asks the store about the first directive of each origin that has not been seen, so that a revoked key
// or another log's batch is refused before the rest is read. Staging judges every one again.
func (l *Local) admitEarly(group []*verified, seen map[origin]bool) error {
	var first []*verified
	for _, a := range group {
		if from := (origin{a.decoded.Signature.KeyID, a.decoded.Order.Tenant, a.decoded.Order.Audience}); !seen[from] {
			seen[from], first = true, append(first, a)
		}
	}
	if len(first) == 0 {
		return nil
	}
	return l.store.View(func(tx *store.Tx) error {
		for _, a := range first {
			if err := outbox.Admit(tx, a.decoded); err != nil {
				return withPlace(a.place, err)
			}
		}
		return nil
	})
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
	d := &record.Directive{Envelope: signed.Envelope, Key: key, Signature: signed.Signature}
	checked, err := rules.Prepare(d)
	if err != nil {
		return nil, err
	}
	if l.store.token != nil { // Only a server lives to hand it out.
		l.checked.add(checked.Encoded.Bytes())
	}
	a := &verified{place: in.Place, encoded: checked.Encoded.WithRoom(), decoded: d}
	d.Share(a.encoded.Bytes())
	return a, scope.Admits(d.Order.Tenant)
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
