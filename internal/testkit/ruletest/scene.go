package ruletest

import (
	"crypto/ed25519"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/meter"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
	"github.com/irin/irin/internal/testkit"
)

// Times, in the milliseconds that records use.
const (
	Second = int64(1000)
	Minute = 60 * Second
	Day    = 24 * 60 * Minute
	Start  = int64(1798880400000) // when each scene begins: 2027-01-02T09:00:00Z
)

// A Scene is the state after some records. It begins with a log, and a signer and a worker key.
// Its methods that add records fail the test if a rule refuses one.
type Scene struct {
	table.Tables
	*assert.Assertions
	T                      *testing.T
	Now                    int64 // the time of the next record
	Seq                    int64 // of the last record
	LogID                  chain.Hash
	LogKey, Signer, Worker ed25519.PrivateKey
	ID                     directive.ID // of the directive that the scene is about: the last one staged
}

var logKey, signer, worker = Key("log"), Key("signer"), Key("worker")

// New returns a scene as a writer has it, with views.
func New(t *testing.T) *Scene { return newScene(t, true) }

// Empty returns a writer's scene that has no record yet.
func Empty(t *testing.T, now int64) *Scene { return emptyScene(t, true).Wait(now - Start) }

func emptyScene(t *testing.T, writer bool) *Scene {
	return &Scene{
		Tables: tables{entries: map[string][]byte{}, views: writer}, Assertions: assert.New(t), T: t,
		Now: Start, Seq: -1, LogID: LineHash(0), LogKey: logKey, Signer: signer, Worker: worker,
	}
}

func newScene(t *testing.T, writer bool) *Scene {
	return emptyScene(t, writer).Then(chain.Genesis{Key: sig.Public(logKey)}, record.Init{Tenant: "acme"},
		record.Enroll{Key: sig.Public(signer), Name: "signer", Role: record.Signer},
		record.Enroll{Key: sig.Public(worker), Name: "worker", Role: record.Worker})
}

// Key returns the same key for the same name.
func Key(name string) ed25519.PrivateKey {
	seed := chain.Sum([]byte(name))
	return sig.NewKey(seed[:])
}

// KeyID returns the ID of a key.
func KeyID(key ed25519.PrivateKey) string { return sig.KeyID(sig.Public(key)) }

// LineHash stands in for the hash of a record's line, since a scene has no lines.
func LineHash(seq int64) chain.Hash { return chain.Sum([]byte(strconv.FormatInt(seq, 10))) }

// Text returns a text of n bytes.
func Text(n int) string { return strings.Repeat("x", n) }

// Edited returns a copy of a body, changed.
func Edited[B record.Body](body B, change func(*B)) B {
	change(&body)
	return body
}

// Try checks and applies a body or a pointer to one. After an error the scene is of no further use.
func (s *Scene) Try(body record.Body) error {
	if value := reflect.ValueOf(body); value.Kind() != reflect.Pointer {
		pointer := reflect.New(value.Type())
		pointer.Elem().Set(value)
		body, _ = reflect.TypeAssert[record.Body](pointer)
	}
	if _, err := rules.Prepare(body); err != nil {
		return err
	}
	s.Seq++
	if err := rules.Apply(s, record.Step{Seq: s.Seq, At: s.Now, Prev: LineHash(s.Seq - 1), New: s.HasViews()}, body); err != nil {
		return err
	}
	lineindex.Note(s, &chain.Entry{Record: chain.Record{Seq: s.Seq, Kind: body.Kind()}, Hash: LineHash(s.Seq)})
	return nil
}

// Then adds records.
func (s *Scene) Then(bodies ...record.Body) *Scene {
	s.T.Helper()
	for _, body := range bodies {
		require.NoError(s.T, s.Try(body), "the %s record that sets the scene", body.Kind())
	}
	return s
}

// Repeat adds n records.
func (s *Scene) Repeat(n int, next Setup) *Scene {
	for range n {
		s.Then(next(s))
	}
	return s
}

// Wait moves the clock, which may go back.
func (s *Scene) Wait(ms int64) *Scene {
	s.Now += ms
	return s
}

// StepBackFrom adds a record while the clock is ahead by ms, and then puts the clock right.
func (s *Scene) StepBackFrom(ms int64) *Scene { return s.Wait(ms).Set("lane.internal", "2").Wait(-ms) }

// Set changes a setting.
func (s *Scene) Set(key, value string) *Scene { return s.Then(record.Config{Key: key, Value: value}) }

// RevokeSigner revokes the signer's key.
func (s *Scene) RevokeSigner() *Scene { return s.Then(record.Revoke{KeyID: KeyID(s.Signer)}) }

// An Edit changes a directive before it is signed.
type Edit = func(*directive.Order, *fence.Proposal)

// Terms returns an edit of a directive's terms.
func Terms(change func(*directive.Terms)) Edit {
	return func(o *directive.Order, _ *fence.Proposal) { change(&o.Terms) }
}

// Budgeted gives a directive a budget of 10.
func Budgeted(o *directive.Order, _ *fence.Proposal) { o.Terms.Budget = 10 }

// Granting gives a directive these verbs, in place of read and report.
func Granting(verbs ...fence.Action) Edit {
	return func(_ *directive.Order, p *fence.Proposal) { p.Scope.AllowedActions = verbs }
}

// Directive returns an Act for the tenant acme, with the default terms.
func (s *Scene) Directive(inResponseTo string, edits ...Edit) *record.Directive {
	return (&testkit.Forge{T: s.T, Now: s.Now, LogID: s.LogID, Signer: s.Signer}).Directive(inResponseTo, edits...)
}

// Stage adds a directive, which becomes the one that the scene is about.
func (s *Scene) Stage(edits ...Edit) *Scene {
	d := s.Directive("after "+strconv.FormatInt(s.Seq, 10), edits...)
	s.ID = d.Order.ID
	return s.Then(d)
}

// Item returns the scene's directive as it stands now.
func (s *Scene) Item() *outbox.Item { return new(outbox.Load(s, outbox.Find(s, s.ID), s.Now)) }

// Ref returns the reference that the next record about the scene's directive must carry.
func (s *Scene) Ref() record.Ref { return record.Ref{After: s.Item().Last, ID: s.ID} }

// Claim returns a free hand's claim with a lease of ten seconds, after the edits.
func (s *Scene) Claim(edits ...func(*record.Claim)) *record.Claim {
	c := &record.Claim{Ref: s.Ref(), Attempt: s.Item().Run.Attempt + 1, Hand: record.Free, Worker: "w", LeaseUntilMS: s.Now + 10*Second}
	for _, edit := range edits {
		edit(c)
	}
	return c
}

// Pooled makes a claim a pool hand's.
func Pooled(c *record.Claim) { c.Hand = record.Confined }

// Accepting makes a claim accept part of the budget.
func Accepting(amount int64) func(*record.Claim) {
	return func(c *record.Claim) { c.Accepted = amount }
}

// Hold adds a [Scene.Claim].
func (s *Scene) Hold(edits ...func(*record.Claim)) *Scene { return s.Then(s.Claim(edits...)) }

// Grant returns a confined hand's grant, after the edits.
func (s *Scene) Grant(edits ...func(*record.Grant)) *record.Granted {
	g := &record.Granted{Ref: s.Ref(), Grant: record.Grant{Program: "/bin/sh", Level: record.Namespaces}}
	for _, edit := range edits {
		edit(&g.Grant)
	}
	return g
}

// Calling lets a grant's hand call models.
func Calling(g *record.Grant) { g.API = []string{"openai"} }

// Reserve returns the reserve of a model call, with the totals that follow from it.
func (s *Scene) Reserve(model string, input, output int64) *record.CallReserve {
	return meter.Reserve(s, s.Item(), s.Now, model, input, output)
}

// Ack returns a delivery.
func (s *Scene) Ack(artifacts ...record.Artifact) *record.Ack {
	return &record.Ack{Ref: s.Ref(), Account: record.Account{Report: "61%", Artifacts: artifacts}}
}

// Nack returns a nack.
func (s *Scene) Nack(delay int64) *record.Nack {
	return &record.Nack{Ref: s.Ref(), Reason: "busy", DelayMS: delay}
}
