package service

import (
	"crypto"
	"errors"
	"sync/atomic"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/access"
)

// callerStore is a store as one caller may use it. A token is checked under the same lock as the work
// that it asks for, so a revocation holds at once, even against a request that is waiting.
type callerStore struct {
	*store.Store
	token    *access.Token // nil for the operator at the machine
	by       string        // the token, as its records name it
	admitted *atomic.Bool
	hold     *shownHold // nil if the request shows no handle
	memory   Memory     // nil if it is not counted
	batched  *batchCall // nil unless the request is a call in a batch
	mayAdd   bool       // the operation is declared as a write, and so has a way to answer its repeats
}

// A shownHold is checked in the request's first transaction, whether or not its handler looks at it.
type shownHold struct {
	client.Hold
	checked atomic.Bool
}

func (h *shownHold) unchecked() bool { return h != nil && !h.checked.Load() }

func (g callerStore) admit(f func(*store.Tx) error) func(*store.Tx) error {
	if g.token == nil {
		return f
	}
	return func(tx *store.Tx) error {
		if k, ok := access.Find(tx, g.token.SHA256); !ok || k.Revoked {
			return client.ErrUnauthorized
		}
		g.admitted.Store(true)
		if g.hold.unchecked() {
			if _, _, err := findOwn(tx, g.hold.Hold); err != nil {
				return err
			}
			g.hold.checked.Store(true)
		}
		return tx.As(g.by, g.token.Tenant, f)
	}
}

func (g callerStore) View(f func(*store.Tx) error) error {
	if c := g.batched; c != nil && !g.mayAdd && c.step == nil {
		return c.join(g.admit(f))
	}
	return g.Store.View(g.admit(f))
}

// Update lets the store record what has come due, such as a lapse, and lets f add nothing. A handler
// adds its records through [Local.update], which knows a repeat.
func (g callerStore) Update(f func(*store.Tx) error) error {
	g.mayAdd = false
	return g.updateWithoutKey(f)
}

// updateWithoutKey consults no idempotency key. It is for a change that sees by itself whether it has been made.
func (g callerStore) updateWithoutKey(f func(*store.Tx) error) error {
	return g.Store.Update(g.admit(func(tx *store.Tx) error {
		first := tx.Next()
		err := f(tx)
		if err == nil && !g.mayAdd && tx.Next() != first {
			return errors.New("a handler tried to add a record that is not declared as a write, or not through Local.update")
		}
		return err
	}))
}

func (g callerStore) Attest(f func(*store.Tx, crypto.Signer) error) error {
	return g.Store.Attest(func(tx *store.Tx, key crypto.Signer) error {
		return g.admit(func(tx *store.Tx) error { return f(tx, key) })(tx)
	})
}
