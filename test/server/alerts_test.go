package server_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

// alert is one of a host's, which began so many minutes after nine.
func alert(status, host string, minute int) string {
	return fmt.Sprintf(`{"status":%q,"labels":{"alertname":"DiskFull","instance":%q},"startsAt":"2027-01-02T09:%02d:00Z"}`, status, host, minute)
}

// webhook has no idempotency key, as Alertmanager sends none.
func webhook(alerts ...string) request {
	return post("/v1/alertmanager", `{"version":"4","alerts":[`+strings.Join(alerts, ",")+`]}`).with(client.SecretHeader, "")
}

func (s *site) escalations(flags ...string) []client.Escalation {
	return testkit.Lines[client.Escalation](s.t, s.OK(append([]string{"escalation", "list", "--json"}, flags...)...))
}

func TestEachFiringIsEscalatedOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, step := range []struct {
		name   string
		alerts []string
		raised int
	}{
		{"it fires", []string{alert("firing", "a", 0)}, 1},
		{"a resend", []string{alert("firing", "a", 0)}, 0},
		{"the group gains one, which it lists twice", []string{alert("firing", "a", 0), alert("firing", "b", 1), alert("firing", "b", 1)}, 1},
		{"it resolves", []string{alert("resolved", "a", 0), alert("firing", "b", 1)}, 0},
		{"a late retry", []string{alert("firing", "a", 0)}, 0},
		{"it fires again", []string{alert("firing", "a", 5)}, 1},
		{"the other does, and its end was never sent", []string{alert("firing", "b", 6)}, 1},
		{"that end comes late", []string{alert("resolved", "b", 1)}, 0},
		{"a resend of both", []string{alert("firing", "a", 5), alert("firing", "b", 6)}, 0},
	} {
		before := s.chain()
		answer := s.send(webhook(step.alerts...).as(s.sentinel))
		assert.Contains(t, answer.body, fmt.Sprintf(`{"new":%d,`, step.raised), step.name)
		assert.Equal(t, step.raised, strings.Count(strings.TrimPrefix(s.chain(), before), "\n"), step.name)
	}

	// Neither a cancellation nor a succession makes a firing alert new.
	cancel := []string{"escalation", "cancel"}
	for _, e := range s.escalations() {
		cancel = append(cancel, e.ID)
	}
	s.OK(cancel...)
	for range 2 {
		assert.JSONEq(t, `{"new":0,"known":1}`, s.send(webhook(alert("firing", "a", 5)).as(s.sentinel)).body)
		s.OK("chain", "succeed")
	}
	assert.JSONEq(t, `{"new":1,"known":1}`, s.send(webhook(alert("firing", "a", 5), alert("firing", "a", 9)).as(s.sentinel)).body)
	s.OK("chain", "verify")
}

func TestAClusterThatDeliversAtOnceRaisesEachAlertOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var alerts []string
	for i := range 300 {
		alerts = append(alerts, alert("firing", fmt.Sprint("host-", i), 0))
	}
	var wg sync.WaitGroup
	for _, token := range []string{s.sentinel, s.sentinel, s.Token("sentinel")} {
		wg.Go(func() { assert.Equal(t, "200", s.send(webhook(alerts...).as(token)).outcome()) })
	}
	wg.Wait()
	assert.Len(t, s.escalations(), len(alerts))
}

func TestAWebhookIsForItsTokensTenantAndIsRefusedWhole(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	beta := s.Token("sentinel", "--tenant", "beta")
	before := s.chain()
	flawed := append(strings.Fields(strings.Repeat(alert("firing", "a", 0)+" ", 300)), `{"status":"firing"}`)
	assert.Equal(t, "400 usage", s.send(webhook(flawed...).as(beta)).outcome())
	assert.Equal(t, "400 malformed_json", s.send(webhook(alert("firing", "a", 0), "{").as(beta)).outcome())
	assert.Equal(t, before, s.chain())

	assert.Equal(t, "200", s.send(webhook(alert("firing", "a", 0)).as(beta)).outcome())
	assert.Empty(t, s.escalations())
	assert.Len(t, s.escalations("--tenant", "beta"), 1)
	assert.JSONEq(t, `{"new":1,"known":0}`, s.send(webhook(alert("firing", "a", 0)).as(s.sentinel)).body, "it learns nothing of beta's")
}

func TestASentinelLearnsNothingByRepeatingItsRequest(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	add := post("/v1/escalations/add", `{"id":"disk","reason":"full","urgency":"low"}`).as(s.sentinel)
	first := s.send(add)
	require.Equal(t, "200", first.outcome())
	s.OK("escalation", "cancel", "disk", "--reason", "confidential")
	assert.Equal(t, first.body, s.send(add).body)

	nagios := s.Client(s.Token("sentinel", "--name", "nagios"))
	assert.Regexp(t, `^escalation nagios-\S+ is pending`, nagios.OK("escalation", "add", "the fan has stopped"))
	assert.Contains(t, nagios.Run("escalation", "show", "disk").Stderr, "forbidden")
}
