package verify_test

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/receipt"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

// A log is a test store that is worked through the operations. Its forge holds its clock and keys.
type log struct {
	*testkit.Forge
	store *store.Store
	ops   *service.Local
	first ed25519.PublicKey // the first log key
	holds map[directive.ID]client.Hold
}

func newLog(t testing.TB, seed string) *log {
	t.Helper()
	dir := t.TempDir()
	_, err := store.Create(dir, store.Plan{Tenant: "acme", Origin: "example.org/log", Test: true}, store.Options{Now: "2027-01-02T09:00:00Z", Seed: seed})
	require.NoError(t, err)
	l := &log{Forge: testkit.NewForge(t, dir), holds: map[directive.ID]client.Hold{}}
	l.first = sig.Public(l.LogKey)
	l.pass(0)
	return l
}

// pass moves the clock, and opens the store anew as another process would.
func (l *log) pass(d time.Duration) {
	l.Now += d.Milliseconds()
	var err error
	l.store, err = store.Open(l.Dir, store.Options{Now: time.UnixMilli(l.Now).Format(time.RFC3339), Seed: "handles"})
	require.NoError(l.T, err)
	l.ops = service.New(l.store)
}

func (l *log) ok(_ any, err error) {
	l.T.Helper()
	require.NoError(l.T, err)
}

func (l *log) add(bodies ...record.Body) {
	l.T.Helper()
	require.NoError(l.T, l.store.Update(func(tx *store.Tx) error {
		for _, body := range bodies {
			if err := tx.Add(body); err != nil {
				return err
			}
		}
		return nil
	}))
}

// pad adds records that are about no directive.
func (l *log) pad(n int) {
	l.add(slices.Repeat([]record.Body{&record.Config{Key: "lane.internal", Value: "2"}}, n)...)
}

func (l *log) stage(name string, edits ...func(*directive.Order, *fence.Proposal)) directive.ID {
	d := l.Directive(name, edits...)
	l.add(d)
	return d.Order.ID
}

func (l *log) claim(id directive.ID, hand record.Hand) {
	l.T.Helper()
	claimed, err := client.Claim.Do(l.T.Context(), l.ops, client.ClaimRequest{ID: id.String(), Limit: 1, LeaseMS: 60_000, Worker: "w", Hand: hand})
	require.NoError(l.T, err)
	l.holds[id] = client.Hold{Target: target(id), Handle: claimed.Entries[0].Row.WorkerProvenance.OpaqueHandle}
}

// beat renews a lease n times, each time late enough that the one before was needed.
func (l *log) beat(id directive.ID, n int) {
	for range n {
		l.pass(40 * time.Second)
		l.ok(client.Heartbeat.Do(l.T.Context(), l.ops, client.HeartbeatRequest{Hold: l.holds[id], LeaseMS: 60_000}))
	}
}

func (l *log) nack(id directive.ID) {
	l.ok(client.Nack.Do(l.T.Context(), l.ops, client.NackRequest{Hold: l.holds[id], Reason: "not now"}))
}

// delivery returns an ack of the directive's open run, signed unless key is nil.
func (l *log) delivery(id directive.ID, key ed25519.PrivateKey) client.AckRequest {
	req := client.AckRequest{Hold: l.holds[id], Account: record.Account{Report: "61% <full> & \u2028 caf\u00e9 \x7f"}}
	if key != nil {
		require.NoError(l.T, req.Sign(new(l.row(id)), key))
	}
	return req
}

func (l *log) ack(id directive.ID, key ed25519.PrivateKey) {
	l.ok(client.Ack.Do(l.T.Context(), l.ops, l.delivery(id, key)))
}

func (l *log) revoke(key ed25519.PrivateKey) {
	l.ok(client.RevokeKey.Do(l.T.Context(), l.ops, record.Revoke{KeyID: sig.KeyID(sig.Public(key))}))
}

func (l *log) rotate(name string) {
	l.LogKey = newKey(name)
	require.NoError(l.T, l.store.Rotate(l.LogKey))
}

func (l *log) row(id directive.ID) client.Row {
	entry, err := client.Show.Do(l.T.Context(), l.ops, client.ShowRequest{Target: target(id)})
	require.NoError(l.T, err)
	return entry.Row
}

func (l *log) checkpoint() []byte {
	c, err := client.SignCheckpoint.Do(l.T.Context(), l.ops, client.Empty{})
	require.NoError(l.T, err)
	return []byte(c.Note)
}

func (l *log) prove(id directive.ID) (r receipt.Receipt) {
	out, err := client.Prove.Do(l.T.Context(), l.ops, target(id))
	require.NoError(l.T, err)
	require.NoError(l.T, json.Unmarshal(out.Receipt, &r))
	return r
}

func (l *log) encode(r receipt.Receipt) []byte {
	data, err := json.Marshal(r)
	require.NoError(l.T, err)
	return data
}

func (l *log) verify(r receipt.Receipt) (*verify.Finding, error) {
	return verify.Receipt(l.encode(r), l.first)
}

func (l *log) audit(options verify.Options) (*verify.Report, error) {
	return verify.Chain(bytes.NewReader(append(bytes.Join(l.lines(), []byte("\n")), '\n')), l.first, options)
}

func (l *log) lines() [][]byte {
	data, err := os.ReadFile(filepath.Join(l.Dir, chain.ChainFile))
	require.NoError(l.T, err)
	return bytes.Split(bytes.TrimSuffix(data, []byte("\n")), []byte("\n"))
}

// busy gives a directive every usual kind of record, among those of another and a change of log key.
func (l *log) busy() directive.ID {
	other := l.stage("secret", func(_ *directive.Order, p *fence.Proposal) { p.Job = "A secret job." })
	id := l.stage("disk")
	l.claim(id, record.Free)
	l.claim(other, record.Free)
	l.nack(id)
	l.ack(other, nil)
	l.claim(id, record.Free)
	l.pass(time.Hour)
	l.rotate("second")
	l.ok(client.Extend.Do(l.T.Context(), l.ops, client.ExtendRequest{Target: target(id), Extension: record.Extension{Attempts: 1}}))
	l.claim(id, record.Free)
	l.beat(id, 3)
	l.ack(id, l.Worker)
	l.pad(20)
	return id
}

func target(id directive.ID) client.Target { return client.Target{ID: id.String()} }

func newKey(name string) ed25519.PrivateKey {
	seed := chain.Sum([]byte(name))
	return sig.NewKey(seed[:])
}
