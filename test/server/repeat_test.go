package server_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

const claimOne = `{"limit":1,"lease_ms":60000,"worker":"w","hand":"free"}`

// lossy loses the first answer to every request, and checks what comes of the client's repeat.
func (s *site) lossy() func(request) reply {
	var lost reply
	var after string
	return func(r request) reply {
		answer := s.send(r)
		if lost.status == 0 {
			lost, after = answer, s.chain()
			return reply{}
		}
		assert.Equal(s.t, lost.body, answer.body, "the repeat of %s", r.path)
		assert.Empty(s.t, s.chain()[len(after):], "the repeat of %s wrote", r.path)
		lost = reply{}
		return answer
	}
}

func TestEveryLostAnswerIsGivenAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.tour(s.lossy())
}

func TestLostClaimTakesNoSecondDirective(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	first, second := s.order("disk"), s.order("fan")
	worker := s.Client(s.worker).With("IRIN_SERVER=" + proxy(t, s.lossy()))
	row := testkit.One[client.Row](t, worker.OK("claim", "--json"))
	assert.Equal(t, first, row.ID.String())
	assert.Equal(t, client.Staged, s.row(second).Status)
	assert.Contains(t, worker.OK("outbox", "ack", first, "--handle", row.WorkerProvenance.OpaqueHandle), "is acked")
}

func TestLostRefusalsThatWroteAreGivenAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.OK("config", "set", "gate.command", "false")
	id := s.order("disk", "--budget", "10")
	worker := s.Client(s.worker).With("IRIN_SERVER="+proxy(t, s.lossy()), "IRIN_ID="+id)
	for _, c := range []struct{ code, command string }{{"gate_refused", "outbox ack"}, {"over_budget", "hand say --spent 11"}} {
		handle := testkit.One[client.Row](t, worker.OK("claim", "--json")).WorkerProvenance.OpaqueHandle
		result := worker.With("IRIN_HANDLE=" + handle).Run(strings.Fields(c.command)...)
		assert.Equal(t, 3, result.Status)
		assert.Contains(t, result.Stderr, c.code)
	}
}

func TestRepeatOutlastsTheServerAndItsIndex(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.order("disk")
	s.order("fan")
	claim := post("/v1/outbox/claim", claimOne).as(s.worker)
	first := s.send(claim)
	require.Equal(t, "200", first.outcome())
	s.restart(func() { require.NoError(t, os.RemoveAll(s.Path("index.db"))) })
	assert.Equal(t, first.body, s.send(claim).body)

	s.OK("outbox", "cancel", id)
	before := s.chain()
	assert.Equal(t, "400 invalid_handle", s.send(claim).outcome(), "its run has ended")
	assert.Equal(t, before, s.chain())
}

func TestRepeatsAtOnceMakeOneWrite(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.order("disk")
	s.order("fan")
	claim := post("/v1/outbox/claim", claimOne).as(s.worker)
	var answers []<-chan reply
	for range 8 {
		answers = append(answers, s.begin(claim))
	}
	handles := map[string]bool{}
	for _, answer := range answers {
		handles[testkit.One[client.Entries](t, (<-answer).body).Entries[0].Row.WorkerProvenance.OpaqueHandle] = true
	}
	assert.Len(t, handles, 1)
	assert.Equal(t, 1, strings.Count(s.chain(), `"kind":"claim"`))
}

func TestSecretIsForOneRequestOfOneToken(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Token("auditor", "--name", "one")
	s.Token("auditor", "--name", "two")
	revoke := post("/v1/tokens/revoke", `{"id":"one"}`).as(s.operator)
	first := s.send(revoke)
	assert.Equal(t, "409 conflict", s.send(revoke.withJSON(`{"id":"two"}`)).outcome())
	s.Token("auditor", "--name", "one")
	assert.Equal(t, first.body, s.send(revoke.withJSON(` { "id": "one" }`)).body, "though the name is now another token's")
	assert.Equal(t, 1, strings.Count(s.chain(), `"kind":"token.revoke"`))

	s.order("disk")
	claim := post("/v1/outbox/claim", claimOne)
	assert.Equal(t, "200", s.send(claim.as(s.worker)).outcome())
	assert.Equal(t, "404 nothing_to_claim", s.send(claim.as(s.Token("worker"))).outcome())
	for _, secret := range []string{"", strings.Repeat("x", 31), strings.Repeat("x", 129)} {
		assert.Equal(t, "400 usage", s.send(claim.as(s.worker).with(client.SecretHeader, secret)).outcome())
	}
}
