package producer_test

import (
	"crypto/ed25519"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/audit"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
	"github.com/irin/irin/internal/testkit"
)

// A rig is a real store in this process, with a sentinel and an arming key, on which a test takes a
// producer's steps one at a time. Its chain must pass an audit when the test ends.
type rig struct {
	*service.Local
	t      *testing.T
	store  *store.Store
	signer ed25519.PrivateKey
	token  *testkit.SecurityKey
}

func newRig(t *testing.T, options store.Options) *rig {
	t.Helper()
	s, err := store.Create(t.TempDir(), store.Plan{Tenant: "acme", Test: true}, options)
	require.NoError(t, err)
	r := &rig{Local: service.New(s), t: t, store: s, token: testkit.NewSecurityKey(t, ssh.KeyAlgoSKED25519)}
	r.signer, err = keyfile.ReadPrivate(s.KeyPath("signer.pem"))
	require.NoError(t, err)
	r.must(client.AddSentinel.Do(t.Context(), r, record.Sentinel{Name: "probe", Command: []string{"true"}, EveryMS: 1000, TimeoutMS: 1000}))
	r.must(client.SetArmKey.Do(t.Context(), r, record.ArmKey{Key: r.token.Text(), Name: "token"}))
	t.Cleanup(func() { r.must(new(audit.Audit).Store(s.Dir)) })
	return r
}

func atMorning() store.Options { return store.Options{Now: morning.Format(time.RFC3339)} }

func (r *rig) must(_ any, err error) {
	r.t.Helper()
	require.NoError(r.t, err)
}

// pass moves the store's clock, either way.
func (r *rig) pass(d time.Duration) {
	var err error
	r.store.Source, err = store.Options{Now: r.store.Now().Add(d).Format(time.RFC3339Nano)}.Source(true)
	require.NoError(r.t, err)
}

func (r *rig) arm(window time.Duration) {
	r.t.Helper()
	challenge, err := client.StageArm.Do(r.t.Context(), r, client.StageArmRequest{WindowMS: window.Milliseconds()})
	require.NoError(r.t, err)
	r.must(client.ConfirmArm.Do(r.t.Context(), r, client.ConfirmArmRequest{Signature: r.token.Answer(challenge.Text)}))
}

func (r *rig) state() client.Producer {
	r.t.Helper()
	state, err := client.ShowProducer.Do(r.t.Context(), r, client.Empty{})
	require.NoError(r.t, err)
	return state
}

func (r *rig) escalate(id string) {
	r.t.Helper()
	r.must(client.AddEscalation.Do(r.t.Context(), r, client.EscalateRequest{Alarm: record.Alarm{ID: id, Reason: "it fired", Urgency: "low"}}))
}

func (r *rig) reserve(holder string, boot bool) (client.Reserved, error) {
	return client.Reserve.Do(r.t.Context(), r, client.ReserveRequest{Holder: holder, Boot: boot, Signer: sig.Public(r.signer)})
}

// answer returns a signed directive for an escalation.
func (r *rig) answer(id string) []byte {
	r.t.Helper()
	checked, err := fence.Check([]byte(proposal(id)), "acme")
	require.NoError(r.t, err)
	order := directive.Order{Tenant: "acme", Audience: r.store.Identity().LogID, Created: r.store.Now(), TTL: time.Hour, Terms: directive.DefaultTerms()}
	signed, err := order.Sign(checked, r.signer)
	require.NoError(r.t, err)
	data, err := json.Marshal(signed)
	require.NoError(r.t, err)
	return data
}
