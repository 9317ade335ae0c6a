// Package keys holds the rules for enrolling, rotating and revoking keys. Other rules call [Authorize]
// to ask whether a key may sign.
package keys

import (
	"bytes"
	"crypto/ed25519"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(nil, applyGenesis)
	kind.Define(nil, applyRotate)
	kind.Define[record.Assume](nil, nil)
	kind.Define(checkEnroll, applyEnroll)
	kind.Define(checkRevoke, applyRevoke)
}

// Every directive and claim looks up a key. A [Key] lists its tenants and records and so may be large;
// those lookups read only its summary and one row of covered.
const (
	known     table.Name = "kk" // key ID → Key
	summaries table.Name = "ks" // key ID → summary
	covered   table.Name = "kt" // key ID, tenant
	named     table.Name = "kn" // name, key ID, unless it is revoked
)

// Log is the role of a log key, which is never enrolled: the chain itself names it.
const Log record.KeyRole = "log"

// A Key is a public key that the chain has named. It has one role for ever.
type Key struct {
	Public  ed25519.PublicKey
	Name    string
	Role    record.KeyRole
	Tenants []string
	Revoked bool
	Records []int64 // the seq of each record about it
}

// Code implements [table.Value].
func (k *Key) Code(c *table.Codec) {
	if k.Public == nil {
		k.Public = make(ed25519.PublicKey, ed25519.PublicKeySize)
	}
	c.Fixed(k.Public)
	table.Texts(c, &k.Name, (*string)(&k.Role))
	table.List(c, &k.Tenants, func(tenant *string) { table.Texts(c, tenant) })
	c.Bools(&k.Revoked)
	table.List(c, &k.Records, func(seq *int64) { c.Ints(seq) })
}

// A summary is the part of a [Key] that has a fixed size.
type summary struct {
	public           [ed25519.PublicKeySize]byte
	role             record.KeyRole
	revoked, limited bool // limited: to the tenants that it covers
}

func (s *summary) Code(c *table.Codec) {
	c.Fixed(s.public[:])
	table.Texts(c, &s.role)
	c.Bools(&s.revoked, &s.limited)
}

func summaryOf(t table.Tables, id string) (s summary) {
	table.Load(t, summaries.Key().Text(id), &s)
	return s
}

// ID returns the key's ID.
func (k *Key) ID() string { return sig.KeyID(k.Public) }

// Find returns the key with an ID.
func Find(t table.Tables, id string) (k Key, ok bool) {
	ok = table.Load(t, known.Key().Text(id), &k)
	return k, ok
}

// All returns every key, in the order in which the chain named them.
func All(t table.Tables) []Key {
	all := table.All[Key](t, known.Key())
	slices.SortFunc(all, func(a, b Key) int { return int(a.Records[0] - b.Records[0]) })
	return all
}

// Named returns the keys of a name that are not revoked. Every log key has the name of its role.
func Named(t table.Tables, name string) (found []Key) {
	prefix := named.Key().Text(name)
	for key := range t.Scan(prefix, nil) {
		k, _ := Find(t, string(key[len(prefix):]))
		found = append(found, k)
	}
	return found
}

func save(t table.Tables, step record.Step, k Key) {
	id := k.ID()
	before, _ := Find(t, id)
	t.Delete(named.Key().Text(before.Name).Bytes([]byte(id)))
	table.Mark(t, named.Key().Text(k.Name).Bytes([]byte(id)), !k.Revoked)
	k.Records = append(k.Records, step.Seq)
	table.Save(t, known.Key().Text(id), &k)
	s := summary{role: k.Role, revoked: k.Revoked, limited: len(k.Tenants) > 0}
	copy(s.public[:], k.Public)
	table.Save(t, summaries.Key().Text(id), &s)
}

func cover(t table.Tables, id string, tenants []string, present bool) {
	for _, tenant := range tenants {
		table.Mark(t, covered.Key().Text(id).Text(tenant), present)
	}
}

func covers(t table.Tables, id, tenant string) bool {
	_, ok := t.Get(covered.Key().Text(id).Text(tenant))
	return ok
}

// Authorize refuses a key that is not now enrolled in the role for the tenant.
func Authorize(t table.Tables, public ed25519.PublicKey, role record.KeyRole, tenant string) error {
	id := sig.KeyID(public)
	switch s := summaryOf(t, id); {
	case s.role != role || !bytes.Equal(s.public[:], public):
		return fault.Errorf(fault.UnknownKey, "the key %s is not enrolled as a %s", id, role)
	case s.revoked:
		return fault.Errorf(fault.UnknownKey, "the %s key %s is revoked", role, id)
	case s.limited && !covers(t, id, tenant):
		return fault.Errorf(fault.UnknownKey, "the %s key %s is not enrolled for the tenant %q", role, id, tenant)
	}
	return nil
}

// Revoked reports whether the key with an ID is revoked.
func Revoked(t table.Tables, id string) bool { return summaryOf(t, id).revoked }

func checkEnroll(e *record.Enroll) error {
	if err := sig.CheckKey(e.Key); err != nil {
		return fault.Errorf(fault.BadKey, "%v", err)
	}
	if e.Role != record.Signer && e.Role != record.Worker {
		return fault.Errorf(fault.OutOfRange, "the role is %+.80q, but must be signer or worker", e.Role)
	}
	for _, name := range append([]string{e.Name}, e.Tenants...) {
		if err := fault.CheckName("name", name); err != nil {
			return err
		}
	}
	return nil
}

// applyEnroll enrols a key, or changes the name and tenants of one that is enrolled.
func applyEnroll(t table.Tables, step record.Step, e *record.Enroll) error {
	id := sig.KeyID(e.Key)
	k, ok := Find(t, id)
	switch {
	case ok && (k.Role != e.Role || !k.Public.Equal(e.Key)):
		return taken(k)
	case k.Revoked:
		return fault.Errorf(fault.Conflict, "the key %s was revoked, and that is for good", k.ID())
	}
	cover(t, id, k.Tenants, false)
	cover(t, id, e.Tenants, true)
	k.Public, k.Name, k.Role, k.Tenants = e.Key, e.Name, e.Role, e.Tenants
	save(t, step, k)
	return nil
}

func taken(k Key) error {
	return fault.Errorf(fault.Conflict, "the key %s has been a %s key here", k.ID(), k.Role)
}

func checkRevoke(r *record.Revoke) error {
	return fault.CheckText("the reason", r.Reason, record.MaxReason)
}

// applyRevoke ends an enrolment.
func applyRevoke(t table.Tables, step record.Step, r *record.Revoke) error {
	k, ok := Find(t, r.KeyID)
	switch {
	case !ok:
		return fault.Errorf(fault.NotFound, "there is no key %+.80q", r.KeyID)
	case k.Role == Log:
		return fault.Errorf(fault.NotActionable, "a log key cannot be revoked")
	case k.Revoked:
		return fault.Errorf(fault.NotActionable, "the key %s is revoked already", r.KeyID)
	}
	k.Revoked = true
	save(t, step, k)
	return nil
}

// applyGenesis notes the first log key.
func applyGenesis(t table.Tables, step record.Step, g *chain.Genesis) error {
	return applyRotate(t, step, &chain.Rotate{Key: g.Key})
}

// applyRotate notes a log key, which must never have had a role.
func applyRotate(t table.Tables, step record.Step, r *chain.Rotate) error {
	if k, ok := Find(t, sig.KeyID(r.Key)); ok {
		return taken(k)
	}
	save(t, step, Key{Public: r.Key, Name: string(Log), Role: Log})
	return nil
}
