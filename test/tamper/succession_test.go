package tamper_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
	"github.com/irin/irin/verify"
)

const notCarried = "only in the records that log.follow counts"

var successionBreaches = []breach{
	{"closed with work", "1 staged directive", func(s *scene) body { s.stage(); return record.Close{} }},
	{"record after the last", "the log is closed", func(s *scene) body {
		s.then(record.Close{})
		return record.Config{Key: "lane.external", Value: "1"}
	}},
	{"closed twice", "the log is closed", func(s *scene) body { s.then(record.Close{}); return record.Close{Next: chain.Hash{1}} }},
	{"late predecessor", "only record 2", only(record.Follow{Checkpoint: "old\n9\n", Number: 2})},
	{"late key", notCarried, only(record.CarriedKey{Key: sig.Public(stranger)})},
	{"late document", notCarried, only(record.CarriedDoc{Doc: record.Doc{Name: "plan", Tenant: "acme"}})},
	{"memory without a ruling", notCarried, only(record.CarriedMemory{Shelf: "recall", Tenant: "acme"})},
	{"hands' day reset", notCarried, only(record.CarriedCalls{})},
	{"producer's day reset", notCarried, only(record.CarriedSpend{})},
	{"late hour", notCarried, only(record.CarriedHour{Spending: record.Spending{Tenant: "acme", Source: record.ByHands}})},
	{"late overshoot", notCarried, only(record.CarriedOvershoot{Tenant: "acme"})},
	{"late requests", notCarried, only(record.CarriedRequests{IDs: []directive.ID{{1}}})},
	{"late directives", notCarried, only(record.CarriedDirectives{IDs: []directive.ID{{1}}})},
	{"late escalations", notCarried, only(record.CarriedEscalations{IDs: []directive.ID{{1}}})},
}

// A pair is a closed log and the records of its successor, which its owner can seal anew.
type pair struct {
	t      *testing.T
	closed []byte
	next   []body
	key    ed25519.PrivateKey
}

// newPair succeeds a log that has a revoked key and token, a cap, and spending under it.
func newPair(t *testing.T) pair {
	s := newScene(t)
	s.then(enroll(sig.Public(stranger), record.Signer)).then(record.Revoke{KeyID: kid(stranger)})
	s.then(record.Token{Role: record.AsOperator}).then(record.TokenRevoke{})
	s.then(record.Config{Key: "hands.daily_tokens", Value: "100"})
	s.stage().hold(pooled).then(record.Granted{Ref: s.ref(), Grant: record.Grant{Program: "/bin/agent", Level: "namespaces", API: []string{"openai"}}})
	s.then(record.CallReserve{Ref: s.ref(), Model: "m", Input: 90, Total: record.Usage{Calls: 1, InputTokens: 90, Unpriced: 1, AtReserve: 1}})
	s.then(record.Output{Ref: s.ref(), Attempt: 1}).then(s.ack())

	opened, err := store.Open(s.Dir, store.Options{Now: "2027-01-02T10:00:00Z"})
	require.NoError(t, err)
	result, err := service.New(opened).Succeed(context.Background())
	require.NoError(t, err)
	p := pair{t: t, key: s.LogKey}
	p.closed, err = os.ReadFile(filepath.Join(result.Archive, chain.ChainFile))
	require.NoError(t, err)
	p.next = bodiesOf(t, s.bytes())
	return p
}

func bodiesOf(t *testing.T, lines []byte) (bodies []body) {
	_, err := chain.Fold[body]{Decode: rules.Check, Apply: func(_ *chain.Entry, b body) error {
		bodies = append(bodies, b)
		return nil
	}}.Read(bytes.NewReader(lines))
	require.NoError(t, err)
	return bodies
}

// seal adds a commit for each body to a chain.
func (p *pair) seal(lines []byte, bodies ...body) []byte {
	var tip chain.Tip
	if len(lines) > 0 {
		tip, _ = chain.Fold[struct{}]{}.Read(bytes.NewReader(lines))
	}
	for _, b := range bodies {
		encoded, err := chain.NewBody(b.Kind(), b)
		require.NoError(p.t, err)
		commit := chain.NewCommit(tip)
		require.NoError(p.t, commit.Add(1798884000000, encoded)) // the time of the succession
		sealed, err := commit.Seal(p.key)
		require.NoError(p.t, err)
		lines, tip = append(slices.Clip(lines), sealed...), commit.Tip()
	}
	return lines
}

func find[B body](p *pair) B {
	found, _ := p.next[slices.IndexFunc(p.next, is[B])].(B)
	return found
}

func is[B body](b body) bool {
	_, ok := b.(B)
	return ok
}

// leaveOut drops a record, and mends the count so that the next log is valid by itself.
func leaveOut[B body](p *pair) {
	p.next = slices.DeleteFunc(p.next, is[B])
	find[*record.Follow](p).Carried--
}

func (p *pair) withoutLastLine() []byte {
	return p.closed[:bytes.LastIndexByte(p.closed[:len(p.closed)-1], '\n')+1]
}

// reclose has the closed log name the next as that now begins.
func (p *pair) reclose() {
	genesis := p.seal(nil, p.next[0])
	p.closed = p.seal(p.withoutLastLine(), record.Close{Next: chain.Sum(genesis[:len(genesis)-1])})
}

func TestAFalseLinkIsRefusedThoughEachLogIsValid(t *testing.T) {
	t.Parallel()
	sound := newPair(t)
	const changed = "the state was changed on the way"
	for name, c := range map[string]struct {
		cause string
		forge func(*pair)
	}{
		"nothing":                {"", func(*pair) {}},
		"a key un-revoked":       {changed, leaveOut[*record.Revoke]},
		"a token un-revoked":     {changed, leaveOut[*record.TokenRevoke]},
		"a cap left out":         {changed, leaveOut[*record.Config]},
		"spending left out":      {changed, leaveOut[*record.CarriedCalls]},
		"spending reset":         {"is not the carry.calls record", func(p *pair) { find[*record.CarriedCalls](p).Tokens = 0 }},
		"a signer widened":       {"is not the key.enroll record", func(p *pair) { find[*record.Enroll](p).Tenants = []string{"other"} }},
		"another default tenant": {"another default tenant", func(p *pair) { find[*record.Init](p).Tenant = "other" }},
		"memory slipped in": {changed, func(p *pair) {
			p.next = append(p.next, record.CarriedMemory{Shelf: "identity", Tenant: "acme"})
			find[*record.Follow](p).Carried++
		}},
		"a second successor":    {"the one that may follow is", func(p *pair) { find[*chain.Genesis](p).Origin += "b" }},
		"no word of the old":    {"does not name it", func(p *pair) { p.next = append(p.next[:2], record.Assume{}) }},
		"another number":        {"does not name it", func(p *pair) { find[*record.Follow](p).Number++ }},
		"the next log cut off":  {"is missing", func(p *pair) { p.next = p.next[:len(p.next)-1] }},
		"the old log cut off":   {"is not closed", func(p *pair) { p.closed = p.withoutLastLine() }},
		"the same origin again": {"another origin", func(p *pair) { find[*chain.Genesis](p).Origin = "irin/again"; p.reclose() }},
		"no longer a test":      {"only one of the two is a test", func(p *pair) { find[*chain.Genesis](p).Test = false; p.reclose() }},
		"the old log rewritten": {"checkpoint of other records", (*pair).reclose}, // it lacks only its author
		"the old log cut off and closed again": {"checkpoint of other records", func(p *pair) {
			p.closed = bytes.Join(bytes.SplitAfter(p.closed, []byte("\n"))[:5], nil)
			p.reclose()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			p := pair{t: t, closed: sound.closed, next: bodiesOf(t, sound.seal(nil, sound.next...)), key: sound.key}
			c.forge(&p)
			next, key := p.seal(nil, p.next...), sig.Public(p.key)
			for _, alone := range [][]byte{p.closed, next} {
				_, err := verify.Chain(bytes.NewReader(alone), key, verify.Options{})
				require.NoError(t, err)
			}
			report, err := verify.Chain(bytes.NewReader(next), key, verify.Options{Predecessors: []io.Reader{bytes.NewReader(p.closed)}})
			if c.cause == "" {
				require.NoError(t, err)
				assert.Equal(t, report.LogID, report.Predecessor.Report.Closed.Next)
				return
			}
			require.ErrorContains(t, err, c.cause)
			assert.Equal(t, verify.BadLink, report.Error)
		})
	}
}

func TestALinkNeedsTheSameKeyAndATrustedOne(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	audit := func(next []byte, key ed25519.PrivateKey) error {
		_, err := verify.Chain(bytes.NewReader(next), sig.Public(key), verify.Options{Predecessors: []io.Reader{bytes.NewReader(p.closed)}})
		return err
	}
	require.ErrorContains(t, audit(p.seal(nil, p.next...), newKey("other")), "never sealed this chain")

	owner, thief := p.key, pair{t: t, key: newKey("thief")}
	find[*chain.Genesis](&p).Key = sig.Public(thief.key)
	stolen := thief.seal(nil, p.next...)
	_, err := verify.Chain(bytes.NewReader(stolen), sig.Public(thief.key), verify.Options{})
	require.ErrorContains(t, err, "checkpoint is not signed by this log's first key")
	genesis, _, _ := bytes.Cut(stolen, []byte("\n"))
	p.closed = p.seal(p.withoutLastLine(), record.Close{Next: chain.Sum(genesis)})
	require.ErrorContains(t, audit(stolen, owner), "has another log key")
}

// A store trusts a chain that its own key has sealed, and not one that only names that key.
func TestAStoreRefusesAChainThatOnlyCarriesItsKey(t *testing.T) {
	t.Parallel()
	s, thief := newScene(t), pair{t: t, key: newKey("thief")}
	c := verify.Checkpoint{Origin: "old", Size: 9}
	require.NoError(t, c.Sign(thief.key))
	forged := thief.seal(nil, chain.Genesis{Format: chain.Format, Key: sig.Public(thief.key), Origin: "old/2"}, record.Init{Tenant: "acme"},
		record.Follow{Carried: 1, Checkpoint: string(c.Note), Number: 2}, record.CarriedKey{Key: s.first}, record.Assume{})
	tip, err := chain.Verify(bytes.NewReader(forged), sig.Public(thief.key))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, chain.ChainFile), forged, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, chain.HeadFile), tip.Head().Bytes(), 0o600))
	opened, err := store.Open(s.Dir, store.Options{})
	require.NoError(t, err)
	require.ErrorContains(t, opened.View(func(*store.Tx) error { return nil }), "never sealed this chain")
	_, err = verify.Chain(bytes.NewReader(forged), s.first, verify.Options{})
	require.ErrorContains(t, err, "never sealed this chain")
}
