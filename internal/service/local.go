// Package service carries out irin's operations on a store. It turns a request into records, and the
// state into an answer; what is allowed is for the rules to say.
package service

import (
	"cmp"
	"context"
	"sync"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/settings"
)

// Local carries out operations on a store in this machine's file system. It is copied for each caller and request.
type Local struct {
	store guarded

	// These are shared by all callers.
	tokens  *sync.Map // hash → token; whether it is revoked is judged under the lock
	signers *keyring
	uploads *ledger

	bearer         string // the caller's token
	handles        []byte // the key of a caller who keeps no handles
	idempotencyKey string
	once           *once  // nil unless the request is a write that may be repeated
	shown          string // the handle that the request shows
}

// New returns the operations on a store.
func New(s *store.Store) *Local {
	return &Local{store: guarded{Store: s}, tokens: new(sync.Map), signers: new(keyring), uploads: &ledger{sent: map[uploader]quota{}}}
}

// identify says which log this is.
func (l *Local) identify(context.Context, client.Empty) (client.Identity, error) {
	s := l.store
	return client.Identity{LogID: s.LogID, Origin: s.Origin, Tenant: cmp.Or(l.ownTenant(), s.Tenant), Test: s.Test}, nil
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
