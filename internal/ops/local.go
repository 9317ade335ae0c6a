// Package ops carries out irin's operations on a store. It turns a request into records, and the
// state into an answer; what is allowed is for the rules to say.
package ops

import (
	"cmp"
	"context"
	"crypto/subtle"
	"strings"
	"sync"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/store"
)

// Local is the operations on a store in this machine's file system.
type Local struct {
	store   guarded
	bearer  string     // the caller's token
	secret  []byte     // of a request that may be repeated
	digest  chain.Hash // of what that request asks
	handles []byte     // the key of a caller who keeps no handles
	tokens  *sync.Map  // hash → token; whether it is revoked is judged under the lock
	signers *sync.Map  // key ID → public key; whether it may sign is judged under the lock
}

// New returns the operations on a store.
func New(s *store.Store) *Local {
	return &Local{store: guarded{Store: s}, tokens: new(sync.Map), signers: new(sync.Map)}
}

// Identity says which log this is.
func (l *Local) Identity(context.Context, api.Empty) (api.Identity, error) {
	s := l.store
	return api.Identity{LogID: s.LogID, Origin: s.Origin, Tenant: cmp.Or(l.ownTenant(), s.Tenant), Test: s.Test}, nil
}

// ownTenant returns the tenant to which the caller's token is limited, if any.
func (l *Local) ownTenant() string {
	if l.store.token == nil {
		return ""
	}
	return l.store.token.Tenant
}

// tenant returns the tenant that a request is about, if the store serves it.
func (l *Local) tenant(tx *store.Tx, scope api.Scope) (string, error) {
	tenant := cmp.Or(scope.Tenant, l.store.Tenant)
	if err := api.CheckName("tenant", tenant); err != nil {
		return "", err
	}
	return tenant, settings.Admit(tx, tenant)
}

// find returns the directive that a target names. Another tenant's is as good as absent.
func find(tx *store.Tx, target api.Target) (outbox.Item, error) {
	if target.ID == "" {
		return outbox.Item{}, api.Errorf(api.Usage, "the directive's ID is empty")
	}
	if target.Tenant != "" {
		if err := settings.Admit(tx, target.Tenant); err != nil {
			return outbox.Item{}, err
		}
	}
	var found outbox.Item
	for seq := range outbox.WithPrefix(tx, strings.ToLower(target.ID)) {
		switch it := outbox.Load(tx, seq, tx.Now); {
		case target.Tenant != "" && it.Tenant != target.Tenant:
		case found.Seq != 0:
			return found, api.Errorf(api.AmbiguousID, "%q begins both %s and %s", target.ID, found.ID, it.ID)
		default:
			found = it
		}
	}
	if found.Seq == 0 {
		return found, api.Errorf(api.NotFound, "there is no directive %+.80q", target.ID)
	}
	return found, settings.Admit(tx, found.Tenant)
}

// findRun returns a directive, and the run that a handle was given for: the zero Run if none was.
func findRun(tx *store.Tx, hold api.Hold) (outbox.Item, outbox.Run, error) {
	if hold.Handle == "" {
		return outbox.Item{}, outbox.Run{}, api.Errorf(api.Usage, "the handle is empty")
	}
	it, err := find(tx, hold.Target)
	if err != nil {
		return it, outbox.Run{}, err
	}
	hash := chain.Sum([]byte(hold.Handle))
	for n := it.Run.Attempt; n > 0; n-- {
		if run, _ := it.Attempt(tx, n); subtle.ConstantTimeCompare(run.Handle[:], hash[:]) == 1 {
			return it, run, nil
		}
	}
	return it, outbox.Run{}, nil
}

// findOwn is find for a caller who may show a handle, which must then be of one of the directive's runs.
func findOwn(tx *store.Tx, hold api.Hold) (outbox.Item, error) {
	if hold.Handle == "" {
		return find(tx, hold.Target)
	}
	it, run, err := findRun(tx, hold)
	if err == nil && run.Attempt == 0 {
		err = checkLive(&it, &run)
	}
	return it, err
}

// checkLive refuses unless run is the item's open one.
func checkLive(it *outbox.Item, run *outbox.Run) error {
	ended := ""
	if run.Cause != "" {
		ended = ": its run ended (" + string(run.Cause) + ")"
	}
	switch {
	case !it.Status.Active():
		return api.Errorf(api.NotActionable, "directive %s is %s", it.ID, it.Status)
	case run.Attempt == 0 || run.Cause != "":
		return api.Errorf(api.InvalidHandle, "the handle is not the live one of directive %s%s", it.ID, ended)
	}
	return nil
}

// findLive returns the directive whose open run a hold names.
func findLive(tx *store.Tx, hold api.Hold) (outbox.Item, error) {
	it, run, err := findRun(tx, hold)
	if err != nil {
		return it, err
	}
	return it, checkLive(&it, &run)
}

func checkLease(ms int64) error {
	if ms < guard.MinLease.Milliseconds() || ms > guard.MaxLease.Milliseconds() {
		return api.Errorf(api.OutOfRange, "the lease is %v, but must be 1s to 300s", millis(ms))
	}
	return nil
}

func checkLimit(limit int) error {
	if limit < 1 || limit > api.MaxPage {
		return api.Errorf(api.OutOfRange, "the limit is %d, but must be 1 to %d", limit, api.MaxPage)
	}
	return nil
}

func millis(ms int64) time.Duration {
	const century = 100 * 365 * 24 * 3600 * 1000
	return time.Duration(max(-century, min(ms, century))) * time.Millisecond
}
