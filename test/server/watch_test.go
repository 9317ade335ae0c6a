package server_test

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/testkit"
)

// The Watch protocol, as one of its clients would declare it.
type (
	watchKey struct {
		Alg       string `json:"alg"`
		KeyID     string `json:"kid"`
		KidFormat string `json:"kid_format"`
		Public    []byte `json:"pubkey_b64"`
		Note      string `json:"note"`
	}
	watchPage struct {
		Directives []client.Row `json:"directives"`
		Next       *string      `json:"next_cursor"`
	}
	watchClaimed struct {
		Tenant  string       `json:"tenant"`
		Claimed []client.Row `json:"claimed"`
	}
)

func watch(path, body string) request {
	return post("/watch/outbox/"+path, body).with(client.SecretHeader, "").with("X-Tenant-Scope", "acme")
}

func holding(handle string, members ...string) string {
	return "{" + strings.Join(append(members, `"worker_provenance":{"opaque_handle":"`+handle+`"}`), ",") + "}"
}

func (s *site) watchClaim(body string) []client.Row {
	s.t.Helper()
	answer := s.send(watch("claim", body).as(s.worker))
	require.Equal(s.t, "200", answer.outcome())
	claimed := testkit.One[watchClaimed](s.t, answer.body)
	assert.Equal(s.t, "acme", claimed.Tenant)
	return claimed.Claimed
}

// watchTake stages a directive and claims it.
func (s *site) watchTake(name string, terms ...string) (id, handle string) {
	s.t.Helper()
	id = s.order(name, append(terms, "--topic", name)...)
	return id, s.watchClaim(`{"topic":"` + name + `"}`)[0].WorkerProvenance.OpaqueHandle
}

func (s *site) watchAct(path, body string) string {
	return s.send(watch(path, body).as(s.worker)).outcome()
}

func (s *site) watchList(query string) watchPage {
	s.t.Helper()
	answer := s.send(get("/watch/outbox/acme?" + query).as(s.producer))
	require.Equal(s.t, "200", answer.outcome())
	return testkit.One[watchPage](s.t, answer.body)
}

// stock stages n directives.
func (s *site) stock(n int) {
	s.t.Helper()
	proposal := s.OK("propose", "--job", "Check it", "--subject", "host-3", "--in-response-to", "NAME")
	var batch strings.Builder
	for i := range n {
		batch.WriteString(strings.Replace(proposal, "NAME", fmt.Sprint(i), 1))
	}
	require.Zero(s.t, s.Pipe(s.Pipe(batch.String(), "sign").Stdout, "chain", "append").Status)
}

func TestWatchPubkeyNeedsNoToken(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	key := testkit.One[watchKey](t, s.send(get("/watch/outbox/pubkey")).body)
	signer := must(keyfile.ReadPublic(s.Path("keys", "signer.pub")))(t)
	assert.Equal(t, watchKey{Alg: "Ed25519", KeyID: directive.KeyID(signer), Public: signer, KidFormat: key.KidFormat, Note: key.Note}, key)

	row := s.send(get("/watch/outbox/acme/" + s.order("disk")).as(s.producer)).body
	assert.Zero(t, s.Pipe(row, "verify", "--key", base64.StdEncoding.EncodeToString(key.Public)).Status)
	assert.NotContains(t, row, "council_")
}

func TestWatchPagesAndClaimsAreClamped(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	assert.JSONEq(t, `{"directives":[],"next_cursor":null}`, s.send(get("/watch/outbox/acme").as(s.producer)).body)
	assert.JSONEq(t, `{"tenant":"acme","claimed":[]}`, s.send(watch("claim", "").as(s.worker)).body)
	s.stock(220)
	for query, want := range map[string]int{"": 50, "limit=3": 3, "limit=0": 1, "limit=-4": 1, "limit=99999999999999999999": 200} {
		assert.Len(t, s.watchList(query).Directives, want, query)
	}
	first := s.watchList("limit=201")
	rest := s.watchList("cursor=" + url.QueryEscape(*first.Next))
	assert.Equal(t, "219", first.Directives[0].InResponseTo)
	assert.Len(t, rest.Directives, 20)
	assert.Nil(t, rest.Next)
	for query, want := range map[string]string{"cursor=x": "400 invalid_cursor", "limit=x": "400 out_of_range", "status=claimed": "400 out_of_range"} {
		assert.Equal(t, want, s.send(get("/watch/outbox/acme?"+query).as(s.producer)).outcome())
	}

	for _, c := range []struct {
		body        string
		rows, lease int
	}{
		{`{}`, 10, 30_000},
		{`{"limit":0,"lease_duration_ms":0}`, 1, 1000},
		{`{"claim_limit":2,"lease_duration_ms":5000,"unknown":true}`, 2, 5000},
		{`{"limit":201,"lease_duration_ms":300001}`, 200, 300_000},
	} {
		rows := s.watchClaim(c.body)
		require.Len(t, rows, c.rows, c.body)
		assert.EqualValues(t, c.lease, rows[0].Run.LeaseUntilMS-rows[0].Run.OpenedAtMS, c.body)
	}
}

func TestWatchRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id, handle := s.watchTake("disk")
	for member, want := range map[string]int64{`"other":0`: 30_000, `"extension_ms":1`: 1000, `"extension_ms":7000`: 7000, `"extension_ms":300001`: 300_000} {
		assert.Equal(t, "204", s.watchAct(id+"/heartbeat", holding(handle, member)))
		run := s.row(id).Run
		assert.Equal(t, want, run.LeaseUntilMS-run.OpenedAtMS, member)
	}
	assert.NotContains(t, s.send(get("/watch/outbox/acme/"+id).as(s.producer)).body, handle)
	assert.Equal(t, "204", s.watchAct(id+"/nack", holding(handle, `"error_reason":"busy"`)))
	assert.Equal(t, "busy", *s.row(id).LastError)
	assert.Equal(t, "400 invalid_handle", s.watchAct(id+"/heartbeat", holding(handle)))

	handle = s.watchClaim(`{"topic":"disk"}`)[0].WorkerProvenance.OpaqueHandle
	assert.Equal(t, "400 invalid_handle", s.watchAct(id+"/worker_ack", `{"worker_provenance":{"status":"verified_exact"}}`))
	ack := `{"worker_provenance":{"status":"verified_exact","opaque_handle":"` + handle + `"},"worker_result":[12345678901234567890],"worker_metrics":{"ms":1.50}}`
	assert.Equal(t, "204", s.watchAct(id+"/worker_ack", ack))
	assert.Equal(t, "204", s.watchAct(id+"/worker_ack", ack))
	row := s.row(id)
	assert.Equal(t, `{"worker_result":[12345678901234567890],"worker_metrics":{"ms":1.50}}`, row.Account.Report) //nolint:testifylint // The spelling is the point.
	assert.Equal(t, guard.OpaqueHandleOnly, row.WorkerProvenance.Status)
	assert.Equal(t, "409 not_actionable", s.watchAct(id+"/heartbeat", holding(handle)))

	id, handle = s.watchTake("fan")
	long := `"worker_result":"` + strings.Repeat("x", 20_000) + `"`
	assert.Equal(t, "204", s.watchAct(id+"/worker_ack", holding(handle, long)))
	assert.Equal(t, "{"+long+"}", s.OK("outbox", "result", id))

	s.OK("config", "set", "gate.command", "false")
	id, handle = s.watchTake("psu")
	assert.Equal(t, "422 gate_refused", s.watchAct(id+"/worker_ack", holding(handle)))
	for range 2 {
		assert.Equal(t, "204", s.send(watch(id+"/ack", "").as(s.operator)).outcome())
	}
	assert.Equal(t, 1, strings.Count(s.chain(), `"kind":"operator_ack"`))
}

func TestWatchLapsedLeaseStaysLapsed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id, handle := s.watchTake("disk")
	s.restart(func() { s.Shell = s.With("IRIN_NOW=2027-01-02T09:00:30Z") })
	assert.Equal(t, "400 invalid_handle", s.watchAct(id+"/heartbeat", holding(handle)))
	assert.Equal(t, "400 invalid_handle", s.watchAct(id+"/worker_ack", holding(handle)))
}

func TestWatchHasFourStatuses(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	claimed, _ := s.watchTake("claimed")
	returned, handle := s.watchTake("returned", "--max-attempts", "1")
	require.Equal(t, "204", s.watchAct(returned+"/nack", holding(handle, `"error_reason":"no"`)))
	staged, cancelled, acked := s.order("staged"), s.order("cancelled"), s.order("acked")
	s.OK("outbox", "cancel", cancelled)
	s.OK("outbox", "ack", acked, "--operator")
	dismissed := testkit.One[client.Row](t, s.OK("submit", "--dismiss", "--json")).ID.String()
	for status, ids := range map[client.Status][]string{
		client.Staged: {staged, claimed}, client.Expired: {cancelled, returned}, client.Acked: {acked}, client.Dismissed: {dismissed},
	} {
		rows := s.watchList("status=" + string(status)).Directives
		require.Len(t, rows, len(ids), status)
		for i, row := range rows {
			assert.Equal(t, ids[i], row.ID.String())
			assert.Equal(t, status, row.Status)
			assert.Equal(t, row, testkit.One[client.Row](t, s.send(get("/watch/outbox/acme/"+ids[i]).as(s.producer)).body))
		}
	}
}

func TestWatchRefusals(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id, handle := s.watchTake("disk")
	other, absent := s.order("fan", "--tenant", "beta"), strings.Repeat("0", 32)
	body := holding(handle, `"error_reason":"no"`)
	send := func(r request) string { return s.send(r.as(s.operator)).outcome() }
	actions := []string{"/heartbeat", "/worker_ack", "/nack", "/ack"}

	assert.Equal(t, "400 tenant_scope_required", send(watch("claim", "").with("X-Tenant-Scope", "")))
	for _, action := range actions {
		assert.Equal(t, "400 tenant_scope_required", send(watch(id+action, body).with("X-Tenant-Scope", "")), action)
		assert.Equal(t, "403 tenant_scope_mismatch", send(watch(other+action, body)), action)
		assert.Equal(t, "404 not_found", send(watch(absent+action, body)), action)
		assert.Equal(t, "404 not_found", send(watch(id[:8]+action, body)), action)
	}
	assert.Equal(t, "404 not_found", send(get("/watch/outbox/acme/"+other)))
	assert.Equal(t, "404 not_found", send(get("/watch/outbox/acme/"+absent)))

	refusal := s.send(watch(id+"/heartbeat", holding("wrong")).as(s.worker))
	problem := testkit.One[client.Problem](t, refusal.body)
	assert.Equal(t, "application/problem+json", refusal.header.Get("Content-Type"))
	assert.Equal(t, client.Problem{Type: "about:blank", Title: "invalid-handle", Status: 400, Code: "invalid_handle", Detail: problem.Detail}, problem)

	s.OK("config", "set", "canary_tenant", "beta")
	requests := []request{get("/watch/outbox/acme"), get("/watch/outbox/acme/" + id), watch("claim", "")}
	for _, action := range actions {
		requests = append(requests, watch(id+action, body))
	}
	for _, r := range requests {
		assert.Equal(t, "403 single_tenant_violation", send(r), r.path)
	}
	assert.Equal(t, "200", send(get("/watch/outbox/beta/"+other)))
}
