package metered

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/internal/testkit/provider"
)

const dismissal = `{"schema":"irin.directive.proposal.v1","authority":"recommend","verdict":"Dismiss","in_response_to":"disk","rationale":"It is fine."}`

// producer gives the site a sentinel, which fails if it has the model's key, and a reserve of ten cents.
func (s *site) producer() {
	s.t.Helper()
	s.OK("sentinel", "add", "disk", "--", "sh", "-c", `[ -z "$ANTHROPIC_API_KEY" ] || exit 2; echo '{"id":"disk","reason":"it is full"}'`)
	s.OK("config", "set", "charge_unit", "0.10")
	s.worker = s.worker.With("WATCH_DISPATCHER_ENABLED=1")
}

func (s *site) arm() {
	s.t.Helper()
	token := testkit.NewSecurityKey(s.t, ssh.KeyAlgoSKED25519)
	s.Start(s.Program("sh", "-c", `echo "$0" >token.pub; irin arm enroll token.pub`, token.Text()+" operator@desk")).Exits(0)
	confirmed := s.Pipe(token.Answer(s.OK("arm", "stage")), "arm", "confirm")
	require.Zero(s.t, confirmed.Status, confirmed.Stderr)
}

func (s *site) dispatch(script string) *testkit.Process {
	s.t.Helper()
	return s.Start(s.worker.Command("dispatch", "--once", "--api", "anthropic", "--", "sh", "-c", functions+script))
}

func (s *site) escalation() client.Escalation {
	s.t.Helper()
	return testkit.One[client.Escalation](s.t, s.OK("escalation", "list", "--json"))
}

func armedSite(t *testing.T, script func(provider.Request) provider.Turn) *site {
	t.Helper()
	s := newSite(t, script)
	s.producer()
	s.arm()
	s.OK("price", "set", "scripted", "--input", "3", "--output", "15")
	return s
}

func TestACouncilCostsWhatWasMeteredAndReachesOnlyItsModel(t *testing.T) {
	s := armedSite(t, uses(1000))
	server := s.Serve()
	s.dispatch(fmt.Sprintf(`ask 2000 >&2 && ! curl -s %s/healthz && echo 0 >"$IRIN_COST_FILE" && echo '%s'`, server.URL, dismissal)).Exits(0)
	bill, e := s.model.Bill(), s.escalation()
	assert.Equal(t, "answered", e.Status, e.Refusal)
	assert.EqualValues(t, 3*bill.Input+15*1000, e.Cost)
}

func TestALoopingCouncilIsHeldToItsReserve(t *testing.T) {
	s := armedSite(t, uses(1000))
	s.dispatch(`for i in 1 2 3; do while :; do ask 2000; done >/dev/null & done; wait`).Exits(0)
	bill := s.model.Bill()
	cost := 3*bill.Input + 15*bill.Output
	assert.LessOrEqual(t, cost, int64(100_000))
	assert.Greater(t, cost, int64(90_000))
	assert.Contains(t, s.escalation().Refusal, "charge_unit")
	assert.Nil(t, testkit.One[client.Producer](t, s.OK("spend", "--json")).Overshoot)
}

func TestACouncilCallsNoUnpricedModel(t *testing.T) {
	s := armedSite(t, uses(1))
	s.OK("price", "remove", "scripted")
	assert.Contains(t, s.dispatch(`ask 100`).Exits(0), "irin price set")
	assert.Empty(t, s.model.Requests())
	assert.Regexp(t, `"cost_micros":0,"ended_well":false,"metered":true`, s.OK("chain", "events", "--json"))
}

func TestACouncilGetsItsModelOnlyWhenArmed(t *testing.T) {
	s := newSite(t, uses(1))
	s.producer()
	assert.Contains(t, s.dispatch(`ask 100`).Exits(3), "gate_closed")
	s.worker = s.worker.With("WATCH_PRODUCER_ENABLED=1", "EXECUTION_MODE=LIVE", "WATCH_DISPATCHER_GATEWAY_KEY=for-the-boot-gate")
	s.OK("config", "set", "charge_unit", "0")
	assert.Contains(t, s.dispatch(`ask 100`).Exits(3), "not_armed")
	s.arm()
	assert.Contains(t, s.dispatch(`ask 100`).Exits(3), "not_armed")
	assert.Empty(t, s.model.Requests())
}
