package ops

import (
	"context"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/store"
)

// Keys returns every key that the chain has named.
func (l *Local) Keys(context.Context, api.Empty) (out api.List[api.Key], err error) {
	err = l.store.View(func(tx *store.Tx) error {
		out.Items = nil
		for _, k := range keys.All(tx) {
			out.Items = append(out.Items, describeKey(tx, k))
		}
		return nil
	})
	return out, err
}

func describeKey(tx *store.Tx, k keys.Key) api.Key {
	out := api.Key{KeyID: k.ID(), Name: k.Name, Role: k.Role, Status: api.KeyActive, Tenants: k.Tenants, Public: k.Public}
	switch {
	case k.Revoked:
		out.Status = api.KeyRevoked
	case k.Role == keys.Log && !k.Public.Equal(tx.Tip().Key):
		out.Status = api.KeyRetired
	}
	return out
}
