// Package tamper_test shows that no edit of a chain, and no sealed breach of a rule, passes an audit.
package tamper_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

const (
	second = int64(1000)
	minute = 60 * second
	day    = 24 * 60 * minute
)

type (
	order = directive.Order
	edit  = func(*order, *fence.Proposal)
)

// A scene is a new store that is written by hand, and the directive that was staged last.
type scene struct {
	*testkit.Forge
	first   ed25519.PublicKey // the first log key
	id      directive.ID
	attempt int64
	claimed chain.Hash // the line of its last claim
}

func newScene(t testing.TB) *scene {
	t.Helper()
	dir := t.TempDir()
	_, err := store.Create(dir, store.Plan{Tenant: "acme", Test: true}, store.Options{Now: "2027-01-02T09:00:00Z", Seed: "tamper"})
	require.NoError(t, err)
	f := testkit.NewForge(t, dir)
	return &scene{Forge: f, first: sig.Public(f.LogKey)}
}

func newKey(name string) ed25519.PrivateKey {
	seed := chain.Sum([]byte(name))
	return sig.NewKey(seed[:])
}

func kid(key ed25519.PrivateKey) string { return sig.KeyID(sig.Public(key)) }

func terms(change func(*directive.Terms)) edit {
	return func(o *order, _ *fence.Proposal) { change(&o.Terms) }
}

func (s *scene) ref() record.Ref { return s.Ref(s.id) }

func (s *scene) then(body record.Body) *scene {
	s.Seal(body)
	return s
}

func (s *scene) wait(ms int64) *scene {
	s.Now += ms
	return s
}

// stage seals a directive, which becomes the one that the scene is about.
func (s *scene) stage(edits ...edit) *scene {
	d := s.Directive("after "+s.id.String(), edits...)
	s.id, s.attempt = d.Order.ID, 0
	return s.then(d)
}

// claim returns a claim that is sound, until it is edited, for a lease of ten seconds.
func (s *scene) claim(edits ...func(*record.Claim)) *record.Claim {
	c := &record.Claim{Ref: s.ref(), Attempt: s.attempt + 1, Hand: record.Free, Worker: "w", LeaseUntilMS: s.Now + 10*second}
	for _, edit := range edits {
		edit(c)
	}
	return c
}

func (s *scene) hold(edits ...func(*record.Claim)) *scene {
	s.claimed = s.Seal(s.claim(edits...)).Hash
	s.attempt++
	return s
}

func (s *scene) rotate(next ed25519.PrivateKey) *scene {
	s.Seal(chain.Rotate{Key: sig.Public(next)})
	s.LogKey = next
	return s.then(record.Assume{})
}

func (s *scene) ack(artifacts ...record.Artifact) *record.Ack {
	return &record.Ack{Ref: s.ref(), Account: record.Account{Report: "61%", Artifacts: artifacts}}
}

// signedAck returns an ack whose statement the key signed, after the edit.
func (s *scene) signedAck(key ed25519.PrivateKey, edit func(*record.Statement)) *record.Ack {
	ack := s.ack()
	ack.Statement = &record.Statement{Claim: s.claimed, Key: sig.Public(key), Log: s.LogID}
	edit(ack.Statement)
	message, err := ack.Statement.Message(ack.Account)
	require.NoError(s.T, err)
	ack.Statement.Signature = sig.Sign(key, message)
	return ack
}

func (s *scene) nack(delay int64) *record.Nack {
	return &record.Nack{Ref: s.ref(), Reason: "busy", DelayMS: delay}
}

func (s *scene) extend(e record.Extension) *record.Extend {
	return &record.Extend{Ref: s.ref(), Extension: e}
}

// resigned returns a directive whose envelope was edited, and then signed by the enrolled key.
func (s *scene) resigned(from, to string) *record.Directive {
	d := s.Directive("edited")
	require.Contains(s.T, string(d.Envelope), from)
	d.Envelope = []byte(strings.Replace(string(d.Envelope), from, to, 1))
	require.NoError(s.T, d.Envelope.Canonicalize())
	d.Signature.Value = base64.StdEncoding.EncodeToString(sig.Sign(s.Signer, d.Envelope))
	return d
}

func (s *scene) bytes() []byte {
	data, err := os.ReadFile(filepath.Join(s.Dir, chain.ChainFile))
	require.NoError(s.T, err)
	return data
}

func (s *scene) lines() [][]byte { return slices.Collect(bytes.Lines(s.bytes())) }

// audit judges data as a bare chain, trusting the scene's first log key.
func (s *scene) audit(data []byte) *verify.Report {
	report, err := verify.Chain(bytes.NewReader(data), s.first, verify.Options{})
	require.NotNil(s.T, report, "%v", err)
	require.Equal(s.T, err == nil, report.OK)
	return report
}

// smallChain has a commit of several records, a run, and a new log key.
func smallChain(t *testing.T) *scene {
	t.Helper()
	s := newScene(t).stage().hold().rotate(newKey("next"))
	s.Seal(s.ack())
	require.True(t, s.audit(s.bytes()).OK)
	return s
}
