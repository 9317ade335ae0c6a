package testkit

import (
	"crypto/ed25519"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/rules/record"
)

// A Forge seals hand-made records onto a store with the store's own keys, and asks no rule.
// So it writes what a faulty or dishonest key holder could. Its exported fields may be changed.
type Forge struct {
	T                      testing.TB
	Dir                    string
	Now                    int64  // the time of the next record; at first, that of the chain's last
	By                     string // the author that the next records name, if any
	LogID                  chain.Hash
	LogKey, Signer, Worker ed25519.PrivateKey

	tip  chain.Tip
	last map[directive.ID]int64
}

// NewForge returns a forge for the store in dir, which others may go on writing to.
func NewForge(t testing.TB, dir string) *Forge {
	t.Helper()
	read := func(name string) ed25519.PrivateKey {
		key, err := keyfile.ReadPrivate(filepath.Join(dir, "keys", name+".pem"))
		require.NoError(t, err)
		return key
	}
	f := &Forge{T: t, Dir: dir, LogKey: read("log"), Signer: read("signer"), Worker: read("worker"), last: map[directive.ID]int64{}}
	require.NoError(t, f.open(func(e *chain.Entry) { f.Now = e.At }).Close())
	return f
}

// Raw is a record of any kind, with any JSON object as its body.
type Raw struct{ Name, JSON string }

// Kind returns r.Name.
func (r Raw) Kind() string { return r.Name }

// Seal appends the bodies as one commit, moves the head, and returns the last record.
func (f *Forge) Seal(bodies ...record.Body) chain.Entry {
	f.T.Helper()
	log := f.open(func(*chain.Entry) {})
	defer func() { require.NoError(f.T, log.Close()) }()
	commit, err := log.Begin(f.Now)
	require.NoError(f.T, err)
	for _, body := range bodies {
		encoded, err := chain.NewBody(body.Kind(), body)
		if raw, ok := body.(Raw); ok {
			encoded, err = chain.RawBody(raw.Name, []byte(raw.JSON))
		}
		require.NoError(f.T, err)
		require.NoError(f.T, commit.Add(f.Now, encoded.By(f.By)))
	}
	require.NoError(f.T, log.Append(commit, f.LogKey))
	return commit.Entries()[len(commit.Entries())-1]
}

// Ref returns the reference that the next record about a directive must carry.
func (f *Forge) Ref(id directive.ID) record.Ref {
	f.T.Helper()
	require.NoError(f.T, f.open(func(*chain.Entry) {}).Close())
	return record.Ref{After: f.last[id], ID: id}
}

// Directive returns a record, not yet sealed, of an Act for the tenant acme that f.Signer signed.
// The edits may change the order and the proposal first.
func (f *Forge) Directive(inResponseTo string, edits ...func(*directive.Order, *fence.Proposal)) *record.Directive {
	f.T.Helper()
	order := directive.Order{
		Tenant: "acme", Audience: f.LogID, Created: time.UnixMilli(f.Now), TTL: directive.DefaultTTL, Terms: directive.DefaultTerms(),
	}
	proposal := fence.Proposal{
		Schema: fence.Schema, Authority: fence.Authority, Verdict: fence.Act, InResponseTo: inResponseTo,
		Rationale: "An alarm fired.", Job: "Look at the disk.", StopCondition: "Its use is known.", ReturnExpectation: "A figure.",
		Scope: &fence.Scope{Tenant: "acme", Subject: "host-3", AllowedActions: []fence.Action{fence.Read, fence.Report}},
	}
	for _, edit := range edits {
		edit(&order, &proposal)
	}
	signed, err := order.Sign(proposal, f.Signer)
	require.NoError(f.T, err)
	d := &record.Directive{Envelope: signed.Envelope, Key: sig.Public(f.Signer), Signature: signed.Signature}
	require.NoError(f.T, json.Unmarshal(d.Envelope, &d.Order))
	return d
}

// open locks the log, and shows each record that the forge has not yet read to seen.
func (f *Forge) open(seen func(*chain.Entry)) *chain.Log {
	f.T.Helper()
	log, err := chain.Open(f.Dir)
	require.NoError(f.T, err)
	f.tip, err = chain.Fold[struct{}]{From: f.tip, Apply: func(e *chain.Entry, _ struct{}) error {
		seen(e)
		f.note(e)
		return nil
	}}.CatchUp(log)
	require.NoError(f.T, err)
	return log
}

func (f *Forge) note(e *chain.Entry) {
	var body struct {
		record.Ref
		Envelope record.Ref `json:"envelope"`
	}
	_ = json.Unmarshal(e.Body, &body) // a body may be malformed on purpose
	switch e.Kind {
	case chain.Genesis{}.Kind():
		f.LogID = e.Hash
	case record.Directive{}.Kind():
		f.last[body.Envelope.ID] = e.Seq
	case record.Heartbeat{}.Kind(), record.CallReserve{}.Kind(), record.CallSettle{}.Kind():
	default:
		f.last[body.ID] = e.Seq
	}
}
