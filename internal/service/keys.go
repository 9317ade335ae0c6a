package service

import (
	"context"
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handle(client.ListKeys, megabytes, (*Local).listKeys)
	handleWrite(client.EnrollKey, oneRow, (*Local).enrollKey, replayEnroll)
	handleWrite(client.RevokeKey, oneRow, (*Local).revokeKey, replayRevoke)
}

// listKeys returns every key that the chain has named.
func (l *Local) listKeys(context.Context, client.Empty) (out client.List[client.Key], err error) {
	err = l.store.View(func(tx *store.Tx) error {
		out.Items = nil
		for _, k := range keys.All(tx) {
			// One tenant's token learns of no other tenant.
			switch key, tenant := describeKey(tx, k), l.ownTenant(); {
			case tenant == "":
				last := len(k.Records) - 1
				if k.Revoked {
					key.RevokedBy, last = authorAt(tx, k.Records[last]), max(last-1, 0)
				}
				key.EnrolledBy = authorAt(tx, k.Records[last])
				out.Items = append(out.Items, key)
			case len(key.Tenants) == 0:
				out.Items = append(out.Items, key)
			case key.Covers(tenant):
				key.Tenants = []string{tenant}
				out.Items = append(out.Items, key)
			}
		}
		return nil
	})
	return out, err
}

// OwnSigner returns the key that the store's own commands sign with, if it is enrolled.
func (l *Local) OwnSigner(context.Context) (out client.Key, err error) {
	public, fileErr := keyfile.ReadPublic(l.store.KeyPath("signer.pub"))
	err = l.store.View(func(tx *store.Tx) error {
		k, ok := keys.Find(tx, sig.KeyID(public))
		out = describeKey(tx, k)
		if fileErr != nil || !ok || k.Revoked || k.Role != record.Signer {
			return fault.Errorf(fault.NotFound, "this store has no signer of its own")
		}
		return nil
	})
	return out, err
}

func describeKey(tx *store.Tx, k keys.Key) client.Key {
	out := client.Key{KeyID: k.ID(), Name: k.Name, Role: k.Role, Status: client.KeyActive, Tenants: k.Tenants, Public: k.Public}
	switch {
	case k.Revoked:
		out.Status = client.KeyRevoked
	case k.Role == keys.Log && !k.Public.Equal(tx.Tip().Key):
		out.Status = client.KeyRetired
	}
	return out
}

// enrollKey lets a key sign, or changes the name and tenants of one that may.
func (l *Local) enrollKey(ctx context.Context, req record.Enroll) (out client.Key, err error) {
	err = l.update(ctx, func(tx *store.Tx) error {
		id := sig.KeyID(req.Key)
		for _, other := range keys.Named(tx, req.Name) {
			if other.ID() != id {
				return fault.Errorf(fault.Conflict, "the key %s is named %q already", other.ID(), req.Name).
					WithHint("Give another --name.")
			}
		}
		k, ok := keys.Find(tx, id)
		if !ok || k.Revoked || k.Name != req.Name || k.Role != req.Role || !slices.Equal(k.Tenants, req.Tenants) {
			if err := tx.Add(&req); err != nil {
				return err
			}
			k, _ = keys.Find(tx, id)
		}
		out = describeKey(tx, k)
		return nil
	})
	return out, err
}

// revokeKey ends a key's enrolment, and cancels what it signed that could still be claimed: in the same
// commit, or if they are very many, before any other write. A run that is open goes on, but is its
// directive's last.
func (l *Local) revokeKey(ctx context.Context, req record.Revoke) (out client.Revoked, err error) {
	var all bool
	err = l.update(ctx, func(tx *store.Tx) (err error) {
		out = client.Revoked{}
		if !keys.Revoked(tx, req.KeyID) {
			if err := tx.Add(&req); err != nil {
				return err
			}
			out.Cancelled = outbox.WaitingAtRevocation(tx, req.KeyID)
		}
		k, _ := keys.Find(tx, req.KeyID)
		out.Key = describeKey(tx, k)
		all, err = tx.AddDue()
		return err
	})
	if err == nil && !all {
		err = l.store.Update(func(*store.Tx) error { return nil })
	}
	return out, err
}

func replayEnroll(_ *Local, tx *store.Tx, req record.Enroll, _ access.Span) (client.Key, error) {
	k, _ := keys.Find(tx, sig.KeyID(req.Key))
	return describeKey(tx, k), nil
}

func replayRevoke(_ *Local, tx *store.Tx, req record.Revoke, _ access.Span) (client.Revoked, error) {
	k, _ := keys.Find(tx, req.KeyID)
	return client.Revoked{Key: describeKey(tx, k), Cancelled: outbox.WaitingAtRevocation(tx, req.KeyID)}, nil
}
