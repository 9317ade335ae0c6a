package keys

import (
	"crypto/ed25519"

	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() { kind.Define(checkCarried, applyCarried) }

// Carry returns the records that give the next log every key but the log key in force, which begins it.
func Carry(t table.Tables) (carried []record.Body) {
	inForce := InForce(t)
	for _, k := range All(t) {
		switch {
		case k.Role != Log:
			carried = append(carried, &record.Enroll{Key: k.Public, Name: k.Name, Role: k.Role, Tenants: k.Tenants})
			if k.Revoked {
				carried = append(carried, &record.Revoke{KeyID: k.ID()})
			}
		case !k.Public.Equal(inForce):
			carried = append(carried, &record.CarriedKey{Key: k.Public})
		}
	}
	return carried
}

// InForce returns the log key that the chain has named last.
func InForce(t table.Tables) (key ed25519.PublicKey) {
	last := int64(-1)
	for _, k := range Named(t, string(Log)) {
		if k.Role == Log && k.Records[0] > last {
			key, last = k.Public, k.Records[0]
		}
	}
	return key
}

func checkCarried(c *record.CarriedKey) error {
	if err := sig.CheckKey(c.Key); err != nil {
		return fault.Errorf(fault.BadKey, "%v", err)
	}
	return nil
}

// applyCarried notes an earlier log's key. It counts as revoked, since it has sealed nothing here.
func applyCarried(t table.Tables, step record.Step, c *record.CarriedKey) error {
	if k, ok := Find(t, sig.KeyID(c.Key)); ok {
		return taken(k)
	}
	return lineage.AtStart(save)(t, step, Key{Public: c.Key, Name: string(Log), Role: Log, Revoked: true})
}
