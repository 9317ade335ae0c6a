package server_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestAcksAtASlowGateHoldUpNoOtherBody(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	dir := t.TempDir()
	s.OK("config", "set", "gate.command", fmt.Sprintf("touch %s/$IRIN_ID.judged; until [ -e %[1]s/open ]; do sleep 0.05; done", dir))
	open := func() { assert.NoError(t, os.WriteFile(filepath.Join(dir, "open"), nil, 0o600)) }
	t.Cleanup(open)
	var answers []<-chan reply
	atGate := func(r request) {
		answers = append(answers, s.begin(r.as(s.worker)))
		testkit.Await(t, "the gate", func() bool { return len(must(filepath.Glob(dir+"/*.judged"))(t)) == len(answers) })
	}
	padded := func(name string, size int) request {
		id, handle := s.watchTake(name)
		return post("/v1/outbox/ack", fmt.Sprintf(`{"id":%q,"handle":%q}`, id, handle)+strings.Repeat(" ", size))
	}
	large := strings.Repeat("x", 5<<20)

	for i := range 6 { // enough to fill the token's part of the budget for small bodies
		atGate(padded(fmt.Sprint("small", i), 63<<10))
	}
	id, handle := s.watchTake("watch")
	atGate(watch(id+"/worker_ack", holding(handle, `"worker_result":"`+large+`"`)))
	atGate(padded("large", len(large)))
	refused := s.send(padded("beyond", len(large)).as(s.worker))
	assert.Equal(t, "503 unavailable", refused.outcome(), "what waits at the gate is bounded too")

	for _, size := range []int{60 << 10, 5 << 20} {
		assert.Equal(t, "200", s.send(post("/v1/identity", "{}"+strings.Repeat(" ", size)).as(s.worker)).outcome(), "a body of %d bytes", size)
	}
	open()
	for _, answer := range answers {
		assert.Contains(t, []string{"200", "204"}, (<-answer).outcome())
	}
	assert.Equal(t, client.Acked, s.row(id).Status)
}

func TestTheServersOwnBadKeyIsItsOwnFault(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	enroll := post("/v1/keys/enroll", `{"key":"AA==","name":"short","role":"signer"}`).as(s.operator)
	assert.Equal(t, "400 bad_key", s.send(enroll).outcome(), "a key in a request is the client's")

	s.order("disk")
	stale := must(os.ReadFile(s.Path("keys", "log.pem")))(t)
	s.OK("key", "rotate")
	require.NoError(t, os.WriteFile(s.Path("keys", "log.pem"), stale, 0o600))
	for _, r := range []request{post("/v1/outbox/claim", awaitOne), watch("claim", `{}`), post("/v1/chain/checkpoint", `{}`)} {
		answer := s.send(r.as(s.operator))
		assert.Equal(t, "500 bad_key", answer.outcome(), r.path)
		assert.NotContains(t, answer.body, s.Path("keys"))
	}
	take := s.send(post("/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"take"}}`).as(s.worker).
		with("Content-Type", "application/json").with("Accept", "application/json, text/event-stream"))
	assert.Contains(t, take.body, "bad_key")
	assert.NotContains(t, take.body, s.Path("keys"))
	testkit.Await(t, "the cause in the log", func() bool { return strings.Contains(s.Log(), s.Path("keys")) })
}
