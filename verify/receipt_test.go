package verify_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/receipt"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/verify"
)

func (l *log) records(r receipt.Receipt) (kinds []string, seqs []int64) {
	for _, included := range r.Records {
		parsed, err := chain.Parse(included.Record)
		require.NoError(l.T, err)
		kinds, seqs = append(kinds, parsed.Kind), append(seqs, parsed.Seq)
	}
	return kinds, seqs
}

func without(r receipt.Receipt, i int) receipt.Receipt {
	r.Records = slices.Delete(slices.Clone(r.Records), i, i+1)
	return r
}

func TestReceiptAgreesWithTheStore(t *testing.T) {
	t.Parallel()
	extend := func(l *log, id directive.ID, by record.Extension) {
		l.ok(client.Extend.Do(l.T.Context(), l.ops, client.ExtendRequest{Target: target(id), Extension: by}))
	}
	for name, c := range map[string]struct {
		history    func(*log, directive.ID)
		status     client.Status
		provenance guard.Provenance
	}{
		"untouched": {func(*log, directive.ID) {}, client.Staged, guard.Unavailable},
		"open":      {func(l *log, id directive.ID) { l.claim(id, record.Free); l.beat(id, 3) }, client.Claimed, guard.OpaqueHandleOnly},
		"a long run": {func(l *log, id directive.ID) {
			l.claim(id, record.Free)
			l.beat(id, 44)
			l.ack(id, l.Worker)
		}, client.Acked, guard.VerifiedExact},
		"a lapse that nobody recorded": {func(l *log, id directive.ID) {
			l.claim(id, record.Free)
			l.beat(id, 3)
			l.pass(time.Hour)
		}, client.Staged, guard.Unavailable},
		"a clock that steps back": {func(l *log, id directive.ID) {
			l.claim(id, record.Free)
			l.beat(id, 2)
			l.pass(-70 * time.Second)
			l.beat(id, 1)
			l.ack(id, nil)
		}, client.Acked, guard.OpaqueHandleOnly},
		"past the ceiling, then extended": {func(l *log, id directive.ID) {
			l.claim(id, record.Free)
			l.beat(id, 44)
			l.pass(time.Hour)
			extend(l, id, record.Extension{CeilingMS: 600_000})
			l.claim(id, record.Free)
			l.beat(id, 2)
			extend(l, id, record.Extension{CeilingMS: 600_000})
			l.beat(id, 2)
			l.ack(id, nil)
		}, client.Acked, guard.OpaqueHandleOnly},
		"out of attempts": {func(l *log, id directive.ID) {
			for range 5 {
				l.claim(id, record.Free)
				l.beat(id, 2)
				l.nack(id)
			}
		}, client.Returned, guard.OpaqueHandleOnly},
		"expired, then extended": {func(l *log, id directive.ID) {
			l.pass(48 * time.Hour)
			extend(l, id, record.Extension{TTLMS: 60_000})
			l.claim(id, record.Free)
			l.ack(id, nil)
		}, client.Acked, guard.OpaqueHandleOnly},
		"acked by the operator": {func(l *log, id directive.ID) {
			l.claim(id, record.Free)
			l.ok(client.OperatorAck.Do(l.T.Context(), l.ops, client.OperatorAckRequest{Target: target(id)}))
		}, client.Acked, guard.Unavailable},
		"signer revoked while staged": {func(l *log, _ directive.ID) { l.revoke(l.Signer) }, client.Cancelled, guard.Unavailable},
		"signer revoked during a run": {func(l *log, id directive.ID) {
			l.claim(id, record.Free)
			l.revoke(l.Signer)
			l.nack(id)
		}, client.Cancelled, guard.OpaqueHandleOnly},
		"a pool hand and a gate": {func(l *log, id directive.ID) {
			l.add(&record.Config{Key: "lane.external", Value: "1"})
			l.claim(id, record.Confined)
			l.add(&record.Stop{Ref: l.Ref(id), Cause: record.GateRefused, Reason: "no", Account: &record.Account{}, Gate: &record.Verdict{Command: "false"}})
			l.claim(id, record.Confined)
			l.ack(id, l.Worker)
		}, client.Acked, guard.VerifiedExact},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLog(t, "agrees")
			id := l.stage("disk")
			c.history(l, id)
			issued := l.prove(id)
			finding, err := l.verify(issued)
			require.NoError(t, err)
			row := l.row(id)
			provenance := client.Provenance{Status: finding.Provenance.Status, FabricationGuard: finding.Provenance.FabricationGuard}
			assert.Equal(t, []any{c.status, c.provenance}, []any{finding.Status, finding.Provenance.Status})
			assert.Equal(t, []any{row.Status, row.WorkerProvenance, row.Attempts}, []any{finding.Status, provenance, finding.Attempts})
			kinds, _ := l.records(issued)
			assert.NotContains(t, strings.Join(kinds, " "), "heartbeat heartbeat")
		})
	}
}

func TestReceiptOfALaterStepOfAQueue(t *testing.T) {
	t.Parallel()
	l := newLog(t, "queue")
	queued := func(o *directive.Order, _ *fence.Proposal) { o.Terms.Queue = "nightly" }
	for _, id := range []directive.ID{l.stage("first", queued), l.stage("second", queued)} {
		l.claim(id, record.Confined)
		l.ack(id, nil)
		finding, err := l.verify(l.prove(id))
		require.NoError(t, err)
		assert.Equal(t, client.Acked, finding.Status)
	}
}

func TestReceiptNamesKeysThatWereRevokedSince(t *testing.T) {
	t.Parallel()
	l := newLog(t, "revoked")
	id := l.busy()
	l.revoke(l.Worker)
	finding, err := l.verify(l.prove(id))
	require.NoError(t, err)
	assert.Equal(t, guard.VerifiedExact, finding.Provenance.Status)
	assert.Equal(t, []string{sig.KeyID(sig.Public(l.Worker))}, finding.Revoked)
}

func TestReceiptHoldsNothingOfOthers(t *testing.T) {
	t.Parallel()
	l := newLog(t, "private")
	l.add(&record.Enroll{Key: sig.Public(newKey("other")), Name: "secret", Role: record.Signer, Tenants: []string{"secret"}})
	issued := l.prove(l.busy())
	kinds, _ := l.records(issued)
	assert.Equal(t, strings.Fields("genesis key.enroll key.enroll directive claim nack claim lapse rotate extend claim heartbeat ack"), kinds)
	assert.NotContains(t, string(l.encode(issued)), "secret")
	assert.NotContains(t, string(l.encode(issued)), l.Directive("secret").Order.ID.String())
}

func TestReceiptFailsOnAnyChange(t *testing.T) {
	t.Parallel()
	l := newLog(t, "changed")
	issued := l.prove(l.busy())
	refused := func(r receipt.Receipt, what ...any) {
		t.Helper()
		_, err := l.verify(r)
		require.True(t, fault.Is(err, fault.BadReceipt), "%v: %v", what, err)
	}
	for i, included := range issued.Records {
		refused(without(issued, i), "without", i)
		replaced := func(with ...receipt.Included) receipt.Receipt {
			r := issued
			r.Records = slices.Replace(slices.Clone(r.Records), i, i+1, with...)
			return r
		}
		refused(replaced(included, included), "twice", i)
		refused(replaced(receipt.Included{Record: bytes.Replace(included.Record, []byte(`"at":1`), []byte(`"at":2`), 1), Proof: included.Proof}), "edited", i)
		refused(replaced(receipt.Included{Record: included.Record, Proof: included.Proof[1:]}), "short proof", i)
		for j := range included.Proof {
			included.Proof[j][0] ^= 1
			refused(issued, "proof", i, j)
			included.Proof[j][0] ^= 1
		}
	}
	for name, edit := range map[string]func(*receipt.Receipt){
		"no records":   func(r *receipt.Receipt) { r.Records = nil },
		"no signature": func(r *receipt.Receipt) { r.Signature = nil },
		"another ID":   func(r *receipt.Receipt) { r.ID[0]++ },
		"schema":       func(r *receipt.Receipt) { r.Schema = "irin.receipt.v2" },
		"checkpoint":   func(r *receipt.Receipt) { l.pad(1); r.Checkpoint = string(l.checkpoint()) },
	} {
		r := issued
		edit(&r)
		refused(r, name)
	}
	l.ok(l.verify(issued))
}

func TestLogKeyHolderCannotThinAReceipt(t *testing.T) {
	t.Parallel()
	l := newLog(t, "thinned")
	issued := l.prove(l.busy())
	require.Equal(t, issued.Signature, l.signChoice(issued, l.LogKey).Signature, "the test must sign as the product does")
	kinds, _ := l.records(issued)
	last := len(kinds) - 1
	for i, kind := range kinds[:last] {
		_, err := l.verify(l.signChoice(without(issued, i), l.LogKey))
		require.Error(t, err, "without its %s", kind)
	}
	// A whole failed run leaves a history that the other rules would allow.
	claim := slices.Index(kinds, "claim")
	_, err := l.verify(l.signChoice(without(without(issued, claim), claim), l.LogKey))
	require.ErrorContains(t, err, "the record follows seq")

	// The end is the limit that every finding states.
	finding, err := l.verify(l.signChoice(without(issued, last), l.LogKey))
	require.NoError(t, err)
	assert.Equal(t, client.Claimed, finding.Status)
	assert.Contains(t, strings.Join(finding.NotProven, "\n"), "nothing came later")
}

func TestReceiptVerifiesUnderEachLogKeyAndNoOther(t *testing.T) {
	t.Parallel()
	l := newLog(t, "keys")
	id := l.busy()
	l.rotate("third")
	issued := l.prove(id)
	for key, trusted := range map[*ed25519.PublicKey]bool{
		&l.first: true, new(sig.Public(newKey("second"))): true, new(sig.Public(newKey("third"))): true,
		new(sig.Public(l.Signer)): false, new(sig.Public(l.Worker)): false, new(sig.Public(newKey("stranger"))): false,
	} {
		_, err := verify.Receipt(l.encode(issued), *key)
		assert.Equal(t, trusted, err == nil, "%v", err)
	}
	_, err := l.verify(l.signChoice(issued, newKey("second")))
	require.ErrorContains(t, err, "not those that the log key chose")
}

func TestReceiptThatMerelyNamesTheKeyFails(t *testing.T) {
	t.Parallel()
	auditors := sig.Public(newKey("the real log"))
	l := newLog(t, "impostor")
	id, own := l.stage("disk"), l.LogKey
	l.ok(l.verify(l.forgeReceipt(l.lines(), id, own, 0, 2, 4)))

	l.Seal(&chain.Rotate{Key: auditors})
	_, err := verify.Receipt(l.encode(l.forgeReceipt(l.lines(), id, own, 0, 2, 4, 5)), auditors)
	require.ErrorContains(t, err, "its checkpoint is not signed by the log's key")

	// Nor can the impostor hand the log on from the key that it named.
	lines, b64 := l.lines(), base64.StdEncoding.EncodeToString
	onward := strings.NewReplacer(`"seq":5`, `"seq":6`, b64(auditors), b64(sig.Public(newKey("next")))).Replace(string(lines[5]))
	_, err = verify.Receipt(l.encode(l.forgeReceipt(append(lines, []byte(onward)), id, newKey("next"), 0, 2, 4, 5, 6)), auditors)
	require.ErrorContains(t, err, "the key before did not seal it")
}

func TestWorkerSignatureCountsOnlyForItsOwnRun(t *testing.T) {
	t.Parallel()
	l, elsewhere := newLog(t, "here"), newLog(t, "elsewhere")
	revoked, limited := newKey("revoked"), newKey("limited")
	l.add(&record.Enroll{Key: sig.Public(revoked), Name: "revoked", Role: record.Worker},
		&record.Enroll{Key: sig.Public(limited), Name: "limited", Role: record.Worker, Tenants: []string{"globex"}})
	l.revoke(revoked)
	id, other := l.stage("disk"), l.stage("other")
	l.claim(other, record.Free)
	l.claim(id, record.Free)
	earlier := l.delivery(id, l.Worker)
	l.nack(id)
	l.claim(id, record.Free)
	elsewhere.claim(elsewhere.stage("disk"), record.Free)
	good, edited, rebound := l.delivery(id, l.Worker), l.delivery(id, l.Worker), *earlier.Statement
	edited.Account.Report, rebound.Claim = "all is well", good.Statement.Claim

	for name, c := range map[string]struct {
		req  client.AckRequest
		want string
	}{
		"an earlier run":    {earlier, "made for another run"},
		"another directive": {l.delivery(other, l.Worker), "made for another run"},
		"another log":       {elsewhere.delivery(id, l.Worker), "made for another log"},
		"another account":   {edited, "did not sign this account"},
		"pointed at it":     {client.AckRequest{Account: good.Account, Statement: &rebound}, "did not sign this account"},
		"not enrolled":      {l.delivery(id, newKey("stranger")), "not enrolled as a worker"},
		"a signer's key":    {l.delivery(id, l.Signer), "not enrolled as a worker"},
		"the log key":       {l.delivery(id, l.LogKey), "not enrolled as a worker"},
		"revoked":           {l.delivery(id, revoked), "is revoked"},
		"another tenant's":  {l.delivery(id, limited), "not enrolled for the tenant"},
	} {
		c.req.Hold = good.Hold
		_, err := client.Ack.Do(t.Context(), l.ops, c.req)
		require.ErrorContains(t, err, c.want, name)
		assert.Equal(t, 6, fault.Classify(err).Code.Exit(), name)
		assert.Equal(t, client.Claimed, l.row(id).Status, name)
	}

	// The log key's holder can seal a replay, but no receipt of it verifies.
	l.Seal(&record.Ack{Ref: l.Ref(id), Account: earlier.Account, Statement: earlier.Statement})
	_, err := l.verify(l.forgeReceipt(l.lines(), id, l.LogKey, 0, 2, 3, 7, 10, 11, 12, 13))
	require.ErrorContains(t, err, "made for another run")
}

func FuzzReceipt(f *testing.F) {
	l := newLog(f, "fuzz")
	issued := l.prove(l.busy())
	want, err := l.verify(issued)
	require.NoError(f, err)
	data := l.encode(issued)
	f.Add(data)
	f.Add(l.encode(without(issued, 0)))
	f.Add([]byte(`{"schema":"irin.receipt.v1","records":[null,{}]}`))
	f.Add(bytes.Replace(data, []byte(`"seq":0`), []byte(`"seq":-1`), 1))
	for _, size := range []string{"4611686018427387905", "9223372036854775807"} {
		huge := issued
		lines := strings.Split(huge.Checkpoint, "\n")
		lines[1] = size
		huge.Checkpoint = strings.Join(lines, "\n")
		f.Add(l.encode(huge))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if finding, err := verify.Receipt(data, l.first); err == nil {
			require.Equal(t, want, finding, "the key vouched for nothing else")
		} else {
			require.True(t, fault.Is(err, fault.BadReceipt), err)
		}
	})
}
