package server_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

var hostileValues = map[jsontext.Kind][]string{
	'0': {"null", "-1", "9223372036854775807", "-9223372036854775808"},
	'"': {"null", `"\u0000\u202e/../"`, `"` + strings.Repeat("A", 4000) + `"`},
	'{': {"null", "{}", "[]"},
	'[': {"null", "[null]"},
}

// mutations returns the JSON text with each of its values in turn replaced by each hostile one.
// It leaves signed directives whole: they are the fence's business.
func mutations(text string) (all []string) {
	d := jsontext.NewDecoder(strings.NewReader(text))
	for {
		parent, n := d.StackIndex(d.StackDepth())
		if kind := d.PeekKind(); (parent != '{' || n%2 == 1) && !strings.Contains(string(d.StackPointer()), "/directive/") {
			rest := bytes.TrimLeft([]byte(text[d.InputOffset():]), ":,")
			value, _ := jsontext.NewDecoder(bytes.NewReader(rest)).ReadValue()
			for _, hostile := range hostileValues[kind] {
				all = append(all, text[:len(text)-len(rest)]+hostile+string(rest[len(value):]))
			}
		}
		if _, err := d.ReadToken(); err != nil {
			return all
		}
	}
}

func TestHostileJSONNeverFailsTheServer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var requests []request
	var live client.Hold
	seen := map[string]bool{}
	s.tour(func(r request) reply {
		if !seen[r.path] || r.path == "/v1/runs/speak" {
			seen[r.path], requests = true, append(requests, r)
		}
		if r.path == "/v1/runs/write-log" {
			live = testkit.One[client.Hold](t, r.body)
		}
		return s.send(r)
	})
	const run = `"handle":"HANDLE","id":"ID"`
	const file = `{"sha256":"0000000000000000000000000000000000000000000000000000000000000000","size":1}`
	for path, body := range map[string]string{ // with the members that the tour leaves out
		"runs/read-log":  `{` + run + `,"attempt":1,"offset":1}`,
		"runs/speak":     `{` + run + `,"say":{"spent":1,"quiet_for_ms":1}}`,
		"docs/show":      `{"name":"plan","version":1}`,
		"outbox/list":    `{"limit":1,"cursor":"c","statuses":["staged"],"topic":"t"}`,
		"outbox/backlog": `{"topic":"t","lane":"external"}`,
		"queues/list":    `{"limit":1,"cursor":"c"}`,
		"chain/events":   `{"id":"ID","from":1,"limit":1}`,
		"outbox/extend":  `{"id":"ID","attempts":1,"budget":0,"ceiling_ms":0,"silence_ms":0,"ttl_ms":0}`,
		"outbox/ack":     `{` + run + `,"statement":{"key":"AA==","signature":"AA=="},"transcript":{"cut":1,"work":{"report_file":` + file + `}}}`,
	} {
		requests = append([]request{post("/v1/"+path, strings.NewReplacer("ID", live.ID, "HANDLE", live.Handle).Replace(body))}, requests...)
	}
	requests = append(requests,
		watch("claim", `{"limit":1,"claim_limit":1,"lease_duration_ms":1,"topic":"t"}`),
		watch(live.ID+"/heartbeat", holding(live.Handle, `"extension_ms":1`)),
		watch(live.ID+"/nack", holding(live.Handle, `"error_reason":"r"`)),
		watch(live.ID+"/worker_ack", holding(live.Handle, `"worker_result":{}`, `"worker_metrics":[]`)))

	sent := 0
	for _, r := range requests {
		for _, text := range append(mutations(r.json()), `{"a":`, `{"a":1,"a":1}`, "\"\xff\"", strings.Repeat("[", 12_000)) {
			answer := s.send(r.withJSON(text).as(s.operator).with(client.SecretHeader, newSecret()))
			assert.Less(t, answer.status, http.StatusInternalServerError, "%s %.300s: %s", r.path, text, answer.body)
			sent++
		}
	}
	t.Logf("%d requests", sent)
	assert.Greater(t, sent, 1000)
	assert.NotContains(t, s.Log(), "panic")
	s.OK("chain", "verify")
}

func TestUnknownMembersAreRefusedWithoutQuotingValues(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for body, want := range map[string]string{
		`{"HANDLE":"hush"}`: "400 usage", `{"wait_ms":"hush"}`: "400 usage",
		`{"handle":"hush","handle":"hush"}`: "400 malformed_json", `{"handle":hush}`: "400 malformed_json",
	} {
		answer := s.send(post("/v1/outbox/show", body).as(s.worker))
		assert.Equal(t, want, answer.outcome(), body)
		assert.NotContains(t, answer.body, "hush")
	}
}
