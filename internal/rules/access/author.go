package access

import (
	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

const ids table.Name = "ai" // ID → life

// A life is what the check of a record's author needs to know of a token.
type life struct {
	hash  chain.Hash
	ended int64 // the seq of the record that revoked it, or 0
}

func (l *life) Code(c *table.Codec) {
	c.Fixed(l.hash[:])
	c.Ints(&l.ended)
}

func (l *life) save(t table.Tables) { table.Save(t, ids.Key().Text(record.TokenID(l.hash)), l) }

func lifeOf(t table.Tables, id string) (l life, ok bool) {
	ok = table.Load(t, ids.Key().Text(id), &l)
	return l, ok
}

// Ended returns the seq of the record that revoked the token, or 0.
func (k *Token) Ended(t table.Tables) int64 {
	l, _ := lifeOf(t, record.TokenID(k.SHA256))
	return l.ended
}

// CheckAuthor refuses a record that names a token which was not live. A receipt holds no tokens, and so cannot tell.
func CheckAuthor(t table.Tables, step record.Step, body record.Body) error {
	id, ok := record.TokenIn(step.By)
	if !ok || step.Excerpt {
		return nil
	}
	asked := step.Seq
	if r, ok := body.(*record.Request); ok {
		asked = r.First // the request may have revoked its own token
	}
	if l, ok := lifeOf(t, id); !ok || l.ended != 0 && l.ended < asked {
		return fault.Errorf(fault.Unauthorized, "it is by the token %s, which is not live", id)
	}
	return nil
}

// Resolve returns the author that a record's "by" names, with what the chain says of a token.
func Resolve(t table.Tables, by string) record.Author {
	a, _ := record.ParseAuthor(by) // what is malformed names nobody
	if a.Kind != record.ByToken {
		return a
	}
	if l, ok := lifeOf(t, a.Token); ok {
		k, _ := Find(t, l.hash)
		a.Name, a.Role, a.Tenant = k.Name, k.Role, k.Tenant
	}
	return a
}
