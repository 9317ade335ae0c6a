package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/receipt"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

// A rule about a directive must not lean on records that a receipt leaves out.
func TestReceiptReplaysAllThatAHandCanSay(t *testing.T) {
	t.Parallel()
	s := newSite(t, "hands")
	s.OK("config", "set", "gate.command", "true")
	notes := s.save("notes.txt", "half way")
	s.OK("doc", "put", "progress", notes)
	id := s.submit("disk", "--action", "read,report,notify,review,escalate", "--budget", "10")
	hand := s.claim(id, "--estimate", "2")
	for i, line := range []string{
		"say hello --spent 1", "accept +3", "attach notes.txt", "notify this", "review that", "escalate more",
		"doc put progress notes.txt", "remember recall something",
	} {
		hand.at(fmt.Sprintf("09:%02d:00", 3*i+1)).OK("outbox", "heartbeat")
		hand.at(fmt.Sprintf("09:%02d:00", 3*i+3)).OK(append([]string{"hand"}, strings.Fields(line)...)...)
	}
	hand = hand.at("09:28:00")
	hand.OK("outbox", "ack", "--worker-key", s.Path("keys", "worker.pem"))

	got := hand.Pipe(hand.OK("chain", "prove", id), "verify", "--key", "log.pub", "--json")
	s.passes(got)
	finding, row := testkit.One[verify.Finding](t, got.Stdout), testkit.One[client.Row](t, hand.OK("outbox", "show", id, "--json"))
	provenance := client.Provenance{Status: finding.Provenance.Status, FabricationGuard: finding.Provenance.FabricationGuard}
	assert.Equal(t, []any{client.Acked, row.WorkerProvenance, row.Account}, []any{finding.Status, provenance, finding.Account})
}

func TestReceiptKeepsTheLastOfEachRowOfHeartbeats(t *testing.T) {
	t.Parallel()
	s := newSite(t, "beats")
	id := s.submit("disk")
	hand := s.claim(id)
	for i, line := range []string{"outbox heartbeat", "outbox heartbeat", "hand say hello", "outbox heartbeat", "outbox heartbeat"} {
		hand = hand.at(fmt.Sprintf("09:01:%02d", i))
		hand.OK(strings.Fields(line)...)
		hand.submit(fmt.Sprint("other-", i))
	}
	issued := testkit.One[receipt.Receipt](t, hand.OK("chain", "prove", id))
	var seconds []int64
	for _, included := range issued.Records {
		r, err := chain.Parse(included.Record)
		require.NoError(t, err)
		if r.Kind == "heartbeat" {
			seconds = append(seconds, r.At/1000%60)
		}
	}
	assert.Equal(t, []int64{2, 4}, seconds, "a free hand renews its lease as it speaks")
}
