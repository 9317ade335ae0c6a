package postgres_test

import (
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

// morningAfter does the night's work through one server, and reads of it at the other and on its mirror.
func morningAfter(s *site) {
	a, b := s.pair()
	follower := b.remote.Start(b.remote.Command("inbox", "--follow"))
	a.remote.OK("submit", "--job", "look", "--subject", "/srv/shop", "--action", "read,report,escalate", "--budget", "50", "--budget-unit", "pages",
		"--sign-key", a.local.Path("keys", "signer.pem"))
	hand := a.remote.With(claim(a.remote)...)
	hand.OK("hand", "say", "--spent", "40")
	hand.OK("hand", "escalate", "bad sectors")
	hand.OK("outbox", "ack", "--report", strings.Repeat("hay ", 5000)+"needle")
	testkit.Await(s, "the other server to tell", func() bool { return strings.Contains(follower.Printed(), "bad sectors") })
	s.agree(a, b)
	for _, sh := range []*testkit.Shell{b.remote, b.local} {
		assert.Equal(s, "bad sectors", testkit.One[client.InboxItem](s, sh.OK("inbox", "--json")).Text)
		assert.Contains(s, sh.OK("spend"), "40 pages")
		assert.Contains(s, sh.OK("outbox", "list", "--subject", "/srv", "--since", "1h", "--search", "needle"), "acked!")
		assert.Equal(s, client.ByToken, testkit.One[client.RunRow](s, sh.OK("runs", "list", "--cause", "delivered", "--json")).ClaimedBy.Kind)
	}
	b.remote.OK("inbox", "done", "--all")
	assert.Empty(s, a.remote.OK("inbox"))
}
