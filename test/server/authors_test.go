package server_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

func idOf(token string) string { return record.TokenID(chain.Sum([]byte(token))) }

// recordsOf parses the lines that a step adds to the chain.
func (s *site) recordsOf(step func()) (added []chain.Record) {
	before := s.chain()
	step()
	for line := range strings.Lines(strings.TrimPrefix(s.chain(), before)) {
		added = append(added, must(chain.Parse([]byte(strings.TrimSpace(line))))(s.t))
	}
	return added
}

func (s *site) authorsOf(step func()) (authors []string) {
	for _, r := range s.recordsOf(step) {
		authors = append(authors, r.Kind+" "+r.By)
	}
	return authors
}

func TestEveryRouteNamesItsToken(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	unasked := []string{"lapse", "cancel", "disarm", "verdict", "escalation.answered"}
	s.tour(func(r request) (answer reply) {
		token := strings.TrimPrefix(r.header.Get("Authorization"), "Bearer ")
		for _, added := range s.recordsOf(func() { answer = s.send(r) }) {
			if added.By == "irin" {
				assert.Contains(t, unasked, added.Kind, r.path)
			} else {
				assert.Equal(t, "token:"+idOf(token), added.By, "%s of %s", added.Kind, r.path)
			}
		}
		return answer
	})

	worker := " token:" + idOf(s.worker)
	s.order("by Watch", "--topic", "watch")
	s.order("by MCP", "--topic", "mcp")
	assert.Equal(t, []string{"claim" + worker}, s.authorsOf(func() { s.watchClaim(`{"topic":"watch"}`) }))
	claim := post("/mcp?topic=mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"take","arguments":{}}}`).
		with("Content-Type", jsonType).with("Accept", jsonType+", text/event-stream")
	assert.Equal(t, []string{"claim" + worker}, s.authorsOf(func() { s.send(claim.as(s.worker)) }))
}

func TestRequestsThatShareACommitKeepTheirAuthors(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	tokens := []string{s.sentinel, s.operator, s.Token("sentinel"), s.Token("sentinel")}
	var wg sync.WaitGroup
	for i := range 40 {
		token := tokens[i%len(tokens)]
		wg.Go(func() {
			s.send(post("/v1/escalations/add", fmt.Sprintf(`{"reason":%q,"urgency":"low"}`, idOf(token))).as(token))
		})
	}
	wg.Wait()
	all := s.escalations()
	require.Len(t, all, 40)
	for _, e := range all {
		assert.Equal(t, e.Reason, e.By.Token)
	}
}

func TestWhatIrinAddsUnaskedIsNotTheCallers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.claim(dial(t, s.URL, s.worker), s.order("held"), "w", record.Free)
	s.order("staged")
	later := s.With("IRIN_NOW=2027-01-02T10:00:00Z")
	assert.Equal(t, []string{"lapse irin", "config test"}, s.authorsOf(func() { later.OK("config", "set", "lane.external", "1") }))
	operator, remote := " token:"+idOf(s.operator), s.Client(s.operator)
	assert.Equal(t, []string{"key.revoke" + operator, "cancel irin", "cancel irin", "request" + operator},
		s.authorsOf(func() { remote.OK("key", "revoke", "signer") }))
	assert.Equal(t, []string{"token.revoke" + operator, "request" + operator},
		s.authorsOf(func() { remote.OK("token", "revoke", idOf(s.operator)) }), "a token may revoke itself")
	s.OK("chain", "verify")
}

func TestEachReaderIsToldWhatItMayKnowOfAuthors(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	boss, builder := s.Token("operator", "--name", "boss"), s.Token("worker", "--name", "builder")
	id := s.order("disk")
	hold := s.claim(dial(t, s.URL, builder), id, "boss", record.Free) // it gives another's name
	s.Client(boss).OK("outbox", "extend", id, "--attempts", "1")
	s.Client(boss).OK("outbox", "cancel", id, "--reason", "wrong host")
	told := func(history []client.Deed) (deeds []string) {
		for _, deed := range history {
			deeds = append(deeds, strings.TrimSpace(fmt.Sprint(deed.Kind, " ", deed.By, " ", deed.Worker, deed.Reason)))
		}
		return deeds
	}
	historyFor := func(sh *testkit.Shell, flags ...string) []string {
		return told(testkit.One[client.Row](t, sh.OK(append([]string{"outbox", "show", id, "--json"}, flags...)...)).History)
	}
	byBuilder, byBoss := "token "+idOf(builder)+" (builder, worker)", "token "+idOf(boss)+" (boss, operator)"

	whole := []string{"directive the test user", "claim " + byBuilder + " boss", "extend " + byBoss, "cancel " + byBoss + " wrong host"}
	assert.Equal(t, whole, historyFor(s.Shell))
	assert.Equal(t, whole, historyFor(s.Client(s.auditor)))
	assert.Equal(t, whole, historyFor(s.Shell, "--chain", s.Path(chain.ChainFile), "--key", s.Path("keys", "log.pub")))
	assert.Equal(t, []string{"directive an operator", "claim " + byBuilder + " boss", "extend an operator", "cancel an operator wrong host"},
		historyFor(s.Client(s.producer)))
	assert.Empty(t, historyFor(s.Client(builder).With("IRIN_ID="+id, "IRIN_HANDLE="+hold.Handle)))
	assert.NotContains(t, s.Client(s.producer).OK("key", "list", "--json"), "_by")

	assert.Contains(t, s.OK("runs", "show", id), "by "+byBuilder+`, calling itself "boss"`)
	assert.Regexp(t, `cancel +\w+ +token:boss +wrong host`, s.Client(s.auditor).OK("chain", "events", "--id", id))
	finding := testkit.One[verify.Finding](t, s.Pipe(s.OK("chain", "prove", id), "verify", "--json").Stdout)
	assert.Equal(t, "cancel token "+idOf(boss)+" wrong host", told(finding.History)[3])

	s.Client(boss).OK("config", "set", "lane.external", "2")
	s.Client(boss).OK("token", "revoke", "builder")
	s.Client(boss).OK("key", "revoke", "worker")
	assert.Regexp(t, `lane.external +2 +token:boss`, s.OK("config", "list"))
	assert.Regexp(t, `builder +worker +acme +revoked +token:boss`, s.OK("token", "list"))
	assert.Regexp(t, `worker +revoked .* token:boss`, s.OK("key", "list"))
}
