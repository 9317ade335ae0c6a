// Package service implements the operations that package client declares, on a local store. It turns a
// request into records and the store's state into an answer. Whether a record is allowed is for the
// rules to say.
//
// Start at [Local.Do], through which the command line, HTTP and MCP all come. It authorises a request,
// reserves its memory, and calls the handler that one of the other files has registered for it.
package service

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
)

// Local carries out operations on a store in this machine's file system. It is copied for each caller and request.
type Local struct {
	store callerStore

	// These are shared by all callers.
	tokens   *sync.Map // hash → token; whether it is revoked is judged under the lock
	signers  *keyring
	checked  *checkedSet
	uploads  *uploadCounter
	siftTurn chan struct{} // full while a query sifts

	bearer         string // the caller's token
	keyed          bool   // the caller keeps no handles
	minimal        bool   // the caller wants no whole rows from its writes
	idempotencyKey string
	inputs         Inputs // nil unless the request is an append whose items are streamed
	once           *once  // nil unless the request is a write that may be repeated
}

// New returns the operations on a store.
func New(s *store.Store) *Local {
	return &Local{
		store: callerStore{Store: s}, tokens: new(sync.Map), signers: new(keyring), checked: new(checkedSet),
		uploads: &uploadCounter{sent: map[uploader]quota{}}, siftTurn: make(chan struct{}, 1),
	}
}

// ownTenant returns the tenant to which the caller's token is limited, if any.
func (l *Local) ownTenant() string {
	if l.store.token == nil {
		return ""
	}
	return l.store.token.Tenant
}

// tenant returns the tenant that a request is about, if the store serves it.
func (l *Local) tenant(tx *store.Tx, scope client.Scope) (string, error) {
	tenant := cmp.Or(scope.Tenant, l.store.Tenant)
	if err := fault.CheckName("tenant", tenant); err != nil {
		return "", err
	}
	return tenant, settings.Admit(tx, tenant)
}

// As returns the operations for one request by the holder of a token.
func (l *Local) As(secret string) (*Local, client.Token, error) {
	hash := chain.Sum([]byte(secret))
	// A token's role and tenant never change, so only its first request looks them up.
	cached, _ := l.tokens.Load(hash)
	k, ok := cached.(*access.Token)
	if !ok {
		err := l.store.View(func(tx *store.Tx) error {
			found, ok := access.Find(tx, hash)
			if !ok || found.Revoked {
				return client.ErrUnauthorized
			}
			k = &found
			return nil
		})
		if err != nil {
			return nil, client.Token{}, err
		}
		l.tokens.Store(hash, k)
	}
	caller := *l
	caller.bearer = secret
	token := describeToken(*k)
	by := record.Author{Kind: record.ByToken, Token: token.ID}.Encode()
	caller.store = callerStore{Store: l.store.Store, token: k, by: by, admitted: new(atomic.Bool)}
	return &caller, token, nil
}

// Knows reports whether [Local.As] can tell whose a token is without the store.
func (l *Local) Knows(secret string) bool {
	_, ok := l.tokens.Load(chain.Sum([]byte(secret)))
	return ok
}

// Admitted returns nil if the caller's token was live during its request. A request that ended
// before it came to the store is checked now, so that a revoked token learns nothing.
func (l *Local) Admitted() error {
	if l.store.token == nil || l.store.admitted.Load() {
		return nil
	}
	err := l.store.View(func(*store.Tx) error { return nil })
	if fault.Is(err, fault.Unauthorized) {
		l.tokens.Delete(l.store.token.SHA256)
	}
	return err
}

// Revoked returns those of the callers whose tokens are no longer live.
func (l *Local) Revoked(callers []*Local) (revoked []*Local, err error) {
	err = l.store.View(func(tx *store.Tx) error {
		revoked = nil
		for _, caller := range callers {
			if k, ok := access.Find(tx, caller.store.token.SHA256); !ok || k.Revoked {
				l.tokens.Delete(caller.store.token.SHA256)
				revoked = append(revoked, caller)
			}
		}
		return nil
	})
	return revoked, err
}

// Keyed returns the operations for a token's holder who keeps no handles. Those of its claims are
// derived from the token, so any server of the log finds them again with handle, and for no other token.
func (l *Local) Keyed() (_ *Local, handle func(id directive.ID, attempt int64) string) {
	caller := *l
	caller.keyed = true
	return &caller, caller.handle
}
