package ops

import (
	"context"
	"crypto/sha256"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/store"
)

// Once returns the operations for a write that its client may repeat. The secret is bound to the
// route and to the token itself, not to its hash, which is public: so nobody else can work out the
// result, however poor the secret.
func (l *Local) Once(route, secret string, req any) (*Local, error) {
	asked := sha256.New()
	err := json.MarshalWrite(asked, req, jsontext.AllowDuplicateNames(true)) // decoding it has refused them
	caller := *l
	caller.secret = store.Derive([]byte(l.bearer), route, secret)
	caller.digest = chain.Hash(store.Derive(caller.secret, "request", asked.Sum(nil)))
	return &caller, err
}

// aside returns the operations for a change that is not the request's own.
func (l *Local) aside() *Local {
	caller := *l
	caller.secret = nil
	return &caller
}

// update runs a request's change. If the request has been made before, f adds nothing, and finds
// the first time's records in tx.Repeat. A request that is cancelled before its commit writes nothing.
func (l *Local) update(ctx context.Context, f func(*store.Tx) error) error {
	once := l.once(f)
	return l.store.Update(func(tx *store.Tx) error {
		if err := once(tx); err != nil {
			return err
		}
		return context.Cause(ctx)
	})
}

func (l *Local) once(f func(*store.Tx) error) func(*store.Tx) error {
	if l.secret == nil {
		return f
	}
	hash := chain.Sum(l.secret)
	return func(tx *store.Tx) error {
		if made := access.Made(tx, hash); made.End != 0 {
			first, err := read[*record.Request](tx, made.End)
			if err != nil {
				return err
			}
			if first.Digest != l.digest {
				return errNotARepeat
			}
			return tx.Again(made, f)
		}
		first := tx.Tip().Records
		if err := f(tx); err != nil || tx.Tip().Records == first {
			return err
		}
		return tx.Add(&record.Request{Digest: l.digest, First: first, SHA256: hash})
	}
}

// newSecret returns 32 bytes for the caller alone, and the same ones if it repeats its request.
func (l *Local) newSecret(purpose ...any) []byte {
	if l.secret == nil || l.store.Seeded() {
		return l.store.Random(purpose...)
	}
	return store.Derive(l.secret, purpose...)
}

// lastMade returns the last record of a request's first time.
func lastMade(tx *store.Tx) (record.Body, error) { return tx.Body(tx.Repeat.End - 1) }

// madeBefore returns the records of one kind from a request's first time, and none outside a repeat.
func madeBefore[B record.Body](tx *store.Tx) (made []B, err error) {
	for seq := tx.Repeat.First; seq < tx.Repeat.End; seq++ {
		body, err := tx.Body(seq)
		if err != nil {
			return nil, err
		}
		if typed, ok := body.(B); ok {
			made = append(made, typed)
		}
	}
	return made, nil
}

var errNotARepeat = api.Errorf(api.Conflict, "the request's secret was used before, for another request").
	WithHint("Make a new secret for each request, and send the same one only with a repeat.")
