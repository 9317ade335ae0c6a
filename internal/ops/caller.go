package ops

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/store"
)

// guarded is a store as one caller may use it. A token is checked under the same lock as the work
// that it asks for, so a revocation holds at once, even against a request that is waiting.
type guarded struct {
	*store.Store
	token    *access.Token // nil for the operator at the machine
	admitted *atomic.Bool
}

var errUnauthorized = api.Errorf(api.Unauthorized, "the token is missing, unknown or revoked")

func (g guarded) admit(f func(*store.Tx) error) func(*store.Tx) error {
	if g.token == nil {
		return f
	}
	return func(tx *store.Tx) error {
		if k, ok := access.Find(tx, g.token.SHA256); !ok || k.Revoked {
			return errUnauthorized
		}
		g.admitted.Store(true)
		return f(tx)
	}
}

func (g guarded) View(f func(*store.Tx) error) error   { return g.Store.View(g.admit(f)) }
func (g guarded) Update(f func(*store.Tx) error) error { return g.Store.Update(g.admit(f)) }

func (g guarded) Attest(f func(*store.Tx, ed25519.PrivateKey) error) error {
	return g.Store.Attest(func(tx *store.Tx, key ed25519.PrivateKey) error {
		return g.admit(func(tx *store.Tx) error { return f(tx, key) })(tx)
	})
}

// As returns the operations for one request by the holder of a token. It does not hold them to the
// token's role or tenant, which is the server's job.
func (l *Local) As(secret string) (*Local, api.Token, error) {
	hash := chain.Sum([]byte(secret))
	// A token's role and tenant never change, so only its first request looks them up.
	cached, _ := l.tokens.Load(hash)
	k, ok := cached.(*access.Token)
	if !ok {
		err := l.store.View(func(tx *store.Tx) error {
			found, ok := access.Find(tx, hash)
			if k = &found; !ok || found.Revoked {
				return errUnauthorized
			}
			return nil
		})
		if err != nil {
			return nil, api.Token{}, err
		}
		l.tokens.Store(hash, k)
	}
	caller := *l
	caller.bearer = secret
	caller.store = guarded{Store: l.store.Store, token: k, admitted: new(atomic.Bool)}
	return &caller, describeToken(*k), nil
}

// Admitted returns nil if the caller's token was live during its request. A request that ended
// before it came to the store is checked now, so that a revoked token learns nothing.
func (l *Local) Admitted() error {
	if l.store.token == nil || l.store.admitted.Load() {
		return nil
	}
	err := l.store.View(func(*store.Tx) error { return nil })
	if api.Is(err, api.Unauthorized) {
		l.tokens.Delete(l.store.token.SHA256)
	}
	return err
}

// Once returns the operations for a write that its client may repeat. The secret is bound to the
// route and to the token itself, not to its hash, which is public: so nobody else can work out the
// result, however poor the secret.
func (l *Local) Once(route, secret string, req any) (*Local, error) {
	asked := sha256.New()
	err := json.MarshalWrite(asked, req)
	caller := *l
	caller.secret = store.Derive([]byte(l.bearer), route, secret)
	caller.digest = chain.Hash(store.Derive(caller.secret, "request", asked.Sum(nil)))
	return &caller, err
}

// Keyed returns the operations for a token's holder who keeps no handles. Those of its claims are
// derived from the token, so any server of the log finds them again with handle, and for no other token.
func (l *Local) Keyed() (_ *Local, handle func(id directive.ID, attempt int64) string) {
	caller := *l
	caller.handles = store.Derive([]byte(l.bearer), "handles", l.store.LogID)
	return &caller, caller.handle
}

// aside returns the operations for a change that is not the request's own.
func (l *Local) aside() *Local {
	caller := *l
	caller.secret = nil
	return &caller
}

// update runs a request's change. If the request has been made before, f adds nothing, and finds
// the first time's records in tx.Repeat.
func (l *Local) update(_ context.Context, f func(*store.Tx) error) error {
	return l.store.Update(l.once(f))
}

func (l *Local) once(f func(*store.Tx) error) func(*store.Tx) error {
	if l.secret == nil {
		return f
	}
	hash := chain.Sum(l.secret)
	return func(tx *store.Tx) error {
		if made := access.Made(tx, hash); made.End != 0 {
			if first, err := read[*record.Request](tx, made.End); err != nil || first.Digest != l.digest {
				return cmp.Or[error](err, errNotARepeat)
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
