// Package access holds the rules for the server's bearer tokens, for the authors of records, and for the request
// records that map an idempotency key to the records that its first use made.
package access

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	_ "github.com/irin/irin/internal/rules/settings" // defines the loss record
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(checkToken, applyToken)
	kind.Define(nil, applyRevoke)
	kind.Define(nil, applyRequest)
	kind.After("access", afterLoss)
}

const (
	tokens   table.Name = "at" // hash → Token
	named    table.Name = "an" // name, revoked, ↓seq → hash; a view
	pushing  table.Name = "ap" // seq → hash, of each live token that has the role sentinel
	requests table.Name = "ar" // hash → Span; a view
)

// A Token is one that the chain has named.
type Token struct {
	record.Token
	Seq, At int64
	Revoked bool
}

// Code implements [table.Value].
func (k *Token) Code(c *table.Codec) {
	table.Texts(c, &k.Name, (*string)(&k.Role), &k.Tenant)
	c.Fixed(k.SHA256[:])
	c.Ints(&k.Seq, &k.At)
	c.Bools(&k.Revoked)
}

func (k *Token) save(t table.Tables) {
	table.Save(t, tokens.Key().Bytes(k.SHA256[:]), k)
	if key := pushing.Key().Int(k.Seq); k.Role == record.AsSentinel && k.Revoked {
		t.Delete(key)
	} else if k.Role == record.AsSentinel {
		t.Put(key, slices.Clone(k.SHA256[:]))
	}
	if !t.HasViews() || k.Name == "" {
		return
	}
	const live, revoked = 0, 1
	key := named.Key().Text(k.Name).Int(live).Desc(k.Seq)
	if k.Revoked {
		t.Delete(key)
		key = named.Key().Text(k.Name).Int(revoked).Desc(k.Seq)
	}
	t.Put(key, slices.Clone(k.SHA256[:]))
}

// Named returns up to limit of the tokens with a name: the live before the revoked, and newest first.
func Named(t table.Tables, name string, limit int) (found []Token) {
	if fault.CheckName("name", name) != nil {
		return nil
	}
	for _, hash := range t.Scan(named.Key().Text(name), nil) {
		k, _ := Find(t, chain.Hash(hash))
		if found = append(found, k); len(found) == limit {
			break
		}
	}
	return found
}

// WithPrefix returns the tokens whose hash begins with the hex digits, in the order of [Named].
func WithPrefix(t table.Tables, digits string) []Token {
	start, err := hex.DecodeString(digits[:len(digits)/2*2])
	if err != nil || digits == "" {
		return nil
	}
	var live, revoked []Token
	for _, k := range slices.Backward(oldestFirst(table.All[Token](t, tokens.Key().Bytes(start)))) {
		switch {
		case !strings.HasPrefix(k.SHA256.String(), digits):
		case k.Revoked:
			revoked = append(revoked, k)
		default:
			live = append(live, k)
		}
	}
	return append(live, revoked...)
}

// Find returns the token with a hash.
func Find(t table.Tables, hash chain.Hash) (k Token, ok bool) {
	ok = table.Load(t, tokens.Key().Bytes(hash[:]), &k)
	return k, ok
}

// All returns every token, oldest first.
func All(t table.Tables) []Token { return oldestFirst(table.All[Token](t, tokens.Key())) }

// Sentinels returns the live tokens that have that role, oldest first. Each counts as a loaded sentinel.
func Sentinels(t table.Tables) (live []Token) {
	for _, hash := range t.Scan(pushing.Key(), nil) {
		k, _ := Find(t, chain.Hash(hash))
		live = append(live, k)
	}
	return live
}

func oldestFirst(all []Token) []Token {
	slices.SortFunc(all, func(a, b Token) int { return int(a.Seq - b.Seq) })
	return all
}

func checkToken(k *record.Token) error {
	if k.Name != "" {
		if err := fault.CheckName("name", k.Name); err != nil {
			return err
		}
	}
	switch {
	case k.Role.HasTenant():
		return fault.CheckName("tenant", k.Tenant)
	case k.Role == record.AsAuditor, k.Role == record.AsOperator:
		if k.Tenant != "" {
			return fault.Errorf(fault.Usage, "an %s's token reaches every tenant, and cannot be limited to one", k.Role)
		}
		return nil
	}
	return fault.Errorf(fault.OutOfRange, "the role is %+.40q, but must be producer, worker, sentinel, auditor or operator", k.Role)
}

// applyToken adds a token that is new.
func applyToken(t table.Tables, step record.Step, k *record.Token) error {
	if _, ok := Find(t, k.SHA256); ok {
		return fault.Errorf(fault.Conflict, "that token is on the chain already")
	}
	if _, taken := lifeOf(t, record.TokenID(k.SHA256)); taken && step.New {
		return fault.Errorf(fault.Conflict, "another token has that ID")
	}
	(&life{hash: k.SHA256}).save(t)
	(&Token{Token: *k, Seq: step.Seq, At: step.At}).save(t)
	return nil
}

// applyRevoke ends a token that is live.
func applyRevoke(t table.Tables, step record.Step, r *record.TokenRevoke) error {
	k, ok := Find(t, r.SHA256)
	if !ok || k.Revoked {
		return fault.Errorf(fault.NotFound, "there is no such live token")
	}
	k.revoke(t, step)
	return nil
}

func (k *Token) revoke(t table.Tables, step record.Step) {
	k.Revoked = true
	k.save(t)
	(&life{hash: k.SHA256, ended: step.Seq}).save(t)
}

// afterLoss voids every token, since a revocation may be among the records that were lost.
func afterLoss(t table.Tables, step record.Step, _ *record.Loss) error {
	for _, k := range All(t) {
		if !k.Revoked {
			k.revoke(t, step)
		}
	}
	return nil
}

// A Span is the records that one request made: from First, and before End.
type Span struct{ First, End int64 }

// Code implements [table.Value].
func (s *Span) Code(c *table.Codec) { c.Ints(&s.First, &s.End) }

// applyRequest remembers a request.
func applyRequest(t table.Tables, step record.Step, r *record.Request) error {
	if r.First < 2 || r.First >= step.Seq {
		return fault.Errorf(fault.OutOfRange, "a request's records come before it")
	}
	if t.HasViews() {
		table.Save(t, requests.Key().Bytes(r.SHA256[:16]), &Span{First: r.First, End: step.Seq})
	}
	return nil
}

// RecordsOf returns the records that a request made, if it has made any.
func RecordsOf(t table.Tables, hash chain.Hash) (s Span) {
	table.Load(t, requests.Key().Bytes(hash[:16]), &s)
	return s
}
