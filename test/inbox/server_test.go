package inbox_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestAServerKeepsToRolesAndTenants(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ours := s.submit()
	s.claim(ours).OK("hand", "escalate", "ours")
	s.claim(s.submit("--tenant", "other")).OK("hand", "notify", "theirs")
	server, token := s.Serve(), s.Token("auditor")
	auditor, operator := site{server.Client(token)}, site{server.Client(s.Token("operator"))}
	producer := server.Client(s.Token("producer", "--tenant", "acme"))

	items := s.items()
	assert.Equal(t, items, auditor.items())
	assert.Equal(t, []string{"notify"}, auditor.kinds("--tenant", "other"))
	for _, result := range []testkit.Result{
		auditor.Run("inbox", "done", "--all"), producer.Run("inbox"), producer.Run("inbox", "done", number(items[0])),
		server.Client(s.Token("worker", "--tenant", "acme")).Run("inbox", "--mark", "mark", "--json"),
	} {
		assert.Contains(t, result.Stderr, "forbidden")
	}
	assert.Contains(t, operator.Run("inbox", "done", number(items[1]), "--tenant", "acme").Stderr, "not_found")

	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+"/metrics", nil)
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	metrics, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	assert.Regexp(t, `(?s)irin_inbox_items{kind="escalate"} 1\n.*{kind="notify"} 1\n.*{kind="returned"} 0\n`, string(metrics))

	s.OK("config", "set", "canary_tenant", "acme")
	assert.Equal(t, []string{"escalate"}, auditor.kinds())
	s.OK("config", "set", "canary_tenant", "")

	operator.OK("inbox", "done", "--all", "--note", "about both tenants")
	auditor.silent()
	message := testkit.One[client.Row](t, producer.OK("outbox", "show", ours, "--json")).Inbox[0]
	assert.Equal(t, []string{"ours", ""}, []string{message.Text, message.Done.Note})
}

func TestAHandleShowsNoMessageOfALaterRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.submit("--max-attempts", "2")
	first := s.claim(id)
	first.OK("hand", "notify", "mine")
	first.OK("outbox", "nack", "--reason", "no", "--delay", "0s")
	s.at("09:30").claim(id).OK("hand", "escalate", "later")
	worker := s.Serve().Client(s.Token("worker", "--tenant", "acme")).With(first.Env[len(first.Env)-2:]...)
	row := testkit.One[client.Row](t, worker.OK("outbox", "show", "--json"))
	require.Len(t, row.Inbox, 1)
	assert.Equal(t, "mine", row.Inbox[0].Text)
	assert.Nil(t, row.Attention)
}

func TestAFollowerHearsOfRecordsAndOfDeadlines(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	s := site{testkit.NewStore(t)}
	hand := s.claim(s.submit(), "--lease", "300s")
	hand.OK("hand", "notify", "before")
	remote := s.Serve().Client(s.Token("auditor"))
	followers := []*testkit.Process{s.Start(s.Command("inbox", "--follow")), remote.Start(remote.Command("inbox", "--follow", "--json"))}
	await := func(text string) {
		for _, follower := range followers {
			testkit.Await(t, text, func() bool { return strings.Contains(follower.Printed(), text) })
		}
	}
	await("before")
	hand.OK("hand", "escalate", "meanwhile")
	await("meanwhile")
	s.claim(s.submit("--job", "Lapse", "--max-attempts", "1"), "--lease", "1s")
	await("lapsed")
	hand.OK("hand", "notify", "the last")
	await("the last")
	for _, follower := range followers {
		for _, text := range []string{"before", "meanwhile", "lapsed"} {
			assert.Equal(t, 1, strings.Count(follower.Printed(), text), follower.Printed())
		}
	}
}

func TestAFollowerGoesOnInTheNextLog(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	follower := s.Start(s.Command("inbox", "--follow"))
	for _, message := range []string{"in the first log", "in the second log"} {
		hand := s.claim(s.submit("--job", "Speak "+message[7:]))
		hand.OK("hand", "notify", message)
		hand.OK("outbox", "ack", "--report", "said")
		testkit.Await(t, message, func() bool { return strings.Contains(follower.Printed(), message) })
		s.OK("inbox", "done", "--all")
		s.OK("chain", "succeed")
	}
}
