package keys_test

import (
	"testing"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

type (
	scene = ruletest.Scene
	body  = record.Body
)

var (
	refused  = ruletest.Refused
	accepted = ruletest.Accepted
	only     = ruletest.Only
	text     = ruletest.Text
)

var (
	stranger = ruletest.Key("stranger")
	long     = text(record.MaxReason + 1)
)

func enroll(key []byte, role record.KeyRole, tenants ...string) body {
	return record.Enroll{Key: key, Name: "k", Role: role, Tenants: tenants}
}

func authorized(role record.KeyRole, tenant string, want bool) func(*scene) {
	return func(s *scene) {
		err := keys.Authorize(s, sig.Public(s.Signer), role, tenant)
		s.Equal(want, err == nil, err)
		s.Equal(!want, fault.Is(err, fault.UnknownKey))
	}
}

func TestKeys(t *testing.T) {
	ruletest.Run(t,
		accepted("enrolled", only(enroll(sig.Public(stranger), record.Worker)), func(s *scene) {
			want := keys.Key{Public: sig.Public(stranger), Name: "k", Role: record.Worker, Records: []int64{s.Seq}}
			s.Equal([]keys.Key{want}, keys.Named(s, "k"))
			s.Equal(want, keys.All(s)[3])
		}, authorized(record.Signer, "any", true), authorized(record.Worker, "any", false)),
		accepted("enrolled again for other tenants", func(s *scene) body {
			return enroll(sig.Public(s.Then(enroll(sig.Public(s.Signer), record.Signer, "a")).Signer), record.Signer, "b")
		}, authorized(record.Signer, "a", false), authorized(record.Signer, "b", true), func(s *scene) { s.Empty(keys.Named(s, "signer")) }),
		accepted("revoked", func(s *scene) body {
			return record.Revoke{KeyID: ruletest.KeyID(s.Signer), Reason: text(record.MaxReason)}
		}, func(s *scene) {
			s.True(keys.Revoked(s, ruletest.KeyID(s.Signer)))
			s.Empty(keys.Named(s, "signer"))
		}, authorized(record.Signer, "acme", false)),
		accepted("rotated", func(s *scene) body { s.Then(chain.Rotate{Key: sig.Public(stranger)}); return record.Assume{} }, func(s *scene) { s.Len(keys.Named(s, "log"), 2) }),
		refused("rotation back", fault.Conflict, "has been a log key", func(s *scene) body {
			return chain.Rotate{Key: sig.Public(s.Then(chain.Rotate{Key: sig.Public(stranger)}, record.Assume{}).LogKey)}
		}),
		refused("small order", fault.BadKey, "small order", only(enroll(make([]byte, 32), record.Signer))),
		refused("unknown role", fault.OutOfRange, "signer or worker", only(enroll(sig.Public(stranger), "log"))),
		refused("bad tenant", fault.OutOfRange, "the name", only(enroll(sig.Public(stranger), record.Signer, "*"))),
		refused("second role", fault.Conflict, "has been a worker key", func(s *scene) body { return enroll(sig.Public(s.Worker), record.Signer) }),
		refused("enrolled after revocation", fault.Conflict, "for good", func(s *scene) body { return enroll(sig.Public(s.RevokeSigner().Signer), record.Signer) }),
		refused("rotation to a signer", fault.Conflict, "has been a signer key", func(s *scene) body { return chain.Rotate{Key: sig.Public(s.Signer)} }),
		refused("unknown key revoked", fault.NotFound, "there is no key", only(record.Revoke{KeyID: ruletest.KeyID(stranger)})),
		refused("log key revoked", fault.NotActionable, "cannot be revoked", func(s *scene) body { return record.Revoke{KeyID: ruletest.KeyID(s.LogKey)} }),
		refused("revoked twice", fault.NotActionable, "revoked already", func(s *scene) body { return record.Revoke{KeyID: ruletest.KeyID(s.RevokeSigner().Signer)} }),
		refused("long reason", fault.TooLarge, "the reason", func(s *scene) body { return record.Revoke{KeyID: ruletest.KeyID(s.Signer), Reason: long} }),
	)
}
