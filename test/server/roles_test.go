package server_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// granted is written out here, and not taken from the server. All other routes are the operator's alone.
var granted = map[string][]string{
	"producer": strings.Fields(`identity keys/list prices/list outbox/append outbox/show outbox/list runs/show runs/list runs/read-log
		evidence/get spend/list queues/show queues/list`),
	"worker": strings.Fields(`identity keys/list outbox/show outbox/claim outbox/backlog outbox/heartbeat outbox/ack outbox/nack outbox/release
		runs/show runs/read-log runs/write-log runs/speak runs/stop evidence/put evidence/get docs/show
		runs/grant runs/inputs runs/reserve runs/settle prices/list`),
	"sentinel": strings.Fields(`escalations/add escalations/raise`),
	"auditor": strings.Fields(`identity keys/list status outbox/show outbox/list runs/show runs/list runs/read-log evidence/get
		queues/show queues/list docs/show docs/log librarian/list chain/events chain/checkpoint chain/prove chain/prove-against config/list
		chain/consistency chain/cosigned/list chain/read evidence/list
		tokens/list spend/list producer/show escalations/list escalations/show prices/list inbox/list inbox/news`),
}

func (s *site) byRole() map[string]string {
	return map[string]string{"producer": s.producer, "worker": s.worker, "sentinel": s.sentinel, "auditor": s.auditor}
}

// foreigners returns a token of another tenant for each role that has one.
func (s *site) foreigners() map[string]string {
	tokens := map[string]string{}
	for _, role := range []string{"producer", "worker", "sentinel"} {
		tokens[role] = s.Token(role, "--tenant", "beta")
	}
	return tokens
}

// strangers returns a check that a request fails alike for all who have no live token.
func (s *site) strangers() func(request) {
	// The server remembers a token that it has seen, so one is revoked only after its first use.
	unused, used := s.Token("operator"), s.Token("operator")
	require.Equal(s.t, "200", s.send(post("/v1/identity", "").as(used)).outcome())
	s.revoke(unused)
	s.revoke(used)
	return func(r request) {
		none := s.send(r.with("Authorization", ""))
		assert.Equal(s.t, "401 unauthorized", none.outcome(), r.path)
		assert.Equal(s.t, "Bearer", none.header.Get("WWW-Authenticate"))
		for _, other := range []request{r.as("irin_wrong"), r.as(unused), r.as(used), r.with("Authorization", "Basic "+s.operator)} {
			assert.Equal(s.t, none.body, s.send(other).body, r.path)
		}
	}
}

var handleMember = regexp.MustCompile(`"handle":"\w+"`)

func TestEveryRouteAgainstEveryRole(t *testing.T) {
	t.Parallel()
	newSite(t).tourAgainstEveryRole()
}

// tourAgainstEveryRole has each request tried by all who must be refused, just before it succeeds for one who may.
func (s *site) tourAgainstEveryRole() {
	t, refuseStrangers, all := s.t, s.strangers(), routes()
	foreign := s.foreigners()
	s.tour(func(r request) reply {
		before, name := s.chain(), strings.TrimPrefix(r.path, "/v1/")
		refuseStrangers(r)
		for role, token := range s.byRole() {
			switch {
			case !slices.Contains(granted[role], name):
				assert.Equal(t, "403 forbidden", s.send(r.as(token)).outcome(), "%s as %s", name, role)
				continue
			case all[r.path].Effect != client.Writes:
				assert.Equal(t, "200", s.send(r.as(token)).outcome(), "%s as %s", name, role)
			}
			if token, ok := foreign[role]; ok && r.json() != "{}" {
				assert.Equal(t, "403 tenant_scope_mismatch", s.send(r.as(token)).outcome(), "%s as a foreign %s", name, role)
				if role == "sentinel" {
					continue // naming no tenant, it would raise an alarm of its own tenant's
				}
				// Naming no tenant, it finds nothing of acme's: not even with the right handle.
				answer := s.send(r.withJSON(strings.Replace(r.json(), `"tenant":"acme",`, "", 1)).as(token))
				if answer.status == 200 {
					assert.Contains(t, []string{`{"items":[]}`, `{"items":[],"tenant":"beta"}`, `{"waiting":false}`}, answer.body, name)
				} else {
					assert.Contains(t, []string{"404 not_found", "422 tenant_mismatch", "422 bad_evidence"}, answer.outcome(), name)
				}
			}
		}
		if handleMember.MatchString(r.json()) {
			for handle, want := range map[string]string{"": "403 forbidden", "wrong": "400 invalid_handle"} {
				other := r.withJSON(handleMember.ReplaceAllString(r.json(), `"handle":"`+handle+`"`))
				assert.Equal(t, want, s.send(other.as(s.worker)).outcome(), "%s with the handle %q", name, handle)
			}
		}
		assert.Len(t, s.chain(), len(before), "a refusal or a read of %s wrote", name)
		return s.send(r)
	})
}

func TestOperatorMayUseEveryRoute(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.tour(func(r request) reply { return s.send(r.as(s.operator)) })
}

func TestOtherRoutesAgainstEveryRole(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	refuseStrangers, id := s.strangers(), s.order("disk")
	foreign := s.foreigners()
	for _, c := range []struct {
		request
		roles, want string
	}{
		{get("/metrics"), "auditor", "200"},
		{get("/watch/outbox/acme"), "producer auditor", "200"},
		{get("/watch/outbox/acme/" + id), "producer auditor", "200"},
		{post("/v1/alertmanager?tenant=acme", `{"alerts":[]}`), "sentinel", "200"},
		{watch("claim", `{"topic":"idle"}`), "worker", "200"},
		{watch(id+"/heartbeat", holding("x")), "worker", "400 invalid_handle"},
		{watch(id+"/worker_ack", holding("x")), "worker", "400 invalid_handle"},
		{watch(id+"/nack", holding("x", `"error_reason":"no"`)), "worker", "400 invalid_handle"},
		{watch(id+"/ack", ""), "", "204"},
	} {
		before := s.chain()
		refuseStrangers(c.request)
		for role, token := range s.byRole() {
			want, wantForeign := "403 forbidden", "403 forbidden"
			if strings.Contains(c.roles, role) {
				want, wantForeign = c.want, "403 tenant_scope_mismatch"
			}
			assert.Equal(t, want, s.send(c.as(token)).outcome(), "%s as %s", c.path, role)
			if token, ok := foreign[role]; ok {
				assert.Equal(t, wantForeign, s.send(c.as(token)).outcome(), "%s as a foreign %s", c.path, role)
			}
		}
		assert.Equal(t, before, s.chain())
		assert.Equal(t, c.want, s.send(c.as(s.operator)).outcome(), c.path)
	}
	assert.Equal(t, "403 forbidden", s.send(post("/mcp", "{}").as(s.sentinel)).outcome())
	refuseStrangers(get("/no/such/route"))
	assert.Equal(t, "404 not_found", s.send(get("/no/such/route").as(s.worker)).outcome())
}

func TestTenantLearnsOfNoOther(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.OK("key", "enroll", s.Path("keys", "signer.pub"), "--role", "signer", "--name", "signer", "--tenants", "acme,beta")
	s.OK("key", "enroll", s.Path("keys", "worker.pub"), "--role", "worker", "--name", "worker", "--tenants", "acme")
	token := s.Token("worker", "--tenant", "beta")
	for _, path := range []string{"/v1/keys/list", "/v1/identity"} {
		answer := s.send(post(path, "").as(token))
		assert.Contains(t, answer.body, "beta")
		assert.NotContains(t, answer.body, "acme")
	}
}

// A receipt or a chain shows a file's hash to strangers, and must not be enough to read it.
func TestTenantCannotReadAFileByNamingItsHash(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ctx := t.Context()
	take := func(tenant string) (client.Conn, client.Hold) {
		s.order("disk", "--tenant", tenant)
		worker := dial(t, s.URL, s.Token("worker", "--tenant", tenant))
		row := must(client.Claim.Do(ctx, worker, client.ClaimRequest{Limit: 1, LeaseMS: 60_000, Worker: "w", Hand: record.Confined}))(t).Entries[0].Row
		return worker, client.Hold{Target: client.Target{ID: row.ID.String()}, Handle: row.WorkerProvenance.OpaqueHandle}
	}
	owner, own := take("acme")
	file := must(client.PutEvidence.Do(ctx, owner, client.Upload{Hold: own, Content: strings.NewReader("acme's secret")}))(t)
	must(client.Ack.Do(ctx, owner, client.AckRequest{Hold: own, Account: record.Account{ReportFile: &file}}))(t)

	other, hold := take("beta")
	attach := client.SpeakRequest{Hold: hold, Speech: client.Speech{Attach: &record.Artifact{Name: "a", File: file}}}
	failure := func(_ client.Changed, err error) error { return err }
	for _, err := range []error{
		failure(client.Speak.Do(ctx, other, attach)),
		failure(client.Ack.Do(ctx, other, client.AckRequest{Hold: hold, Account: record.Account{ReportFile: &file}})),
		failure(client.Stop.Do(ctx, other, client.StopRequest{Hold: hold, Cause: record.Exited, Reason: "r", Transcript: client.Transcript{Log: &file}})),
	} {
		require.EqualError(t, err, "the evidence file "+file.SHA256.String()+" is missing")
	}
	_, err := client.GetEvidence.Do(ctx, other, client.Download{Target: hold.Target, Handle: hold.Handle, File: file})
	assert.True(t, fault.Is(err, fault.NotFound), err)

	// Whoever has the same bytes may name them.
	must(client.PutEvidence.Do(ctx, other, client.Upload{Hold: hold, Content: strings.NewReader("acme's secret")}))(t)
	must(client.Speak.Do(ctx, other, attach))(t)
}
