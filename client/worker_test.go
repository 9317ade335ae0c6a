package client_test

import (
	"context"
	"crypto/ed25519"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

// serveOne starts irind on a store with one directive. It returns the server's URL, and a way to read the row.
func serveOne(t *testing.T) (sh *testkit.Shell, url string, row func() client.Row) {
	t.Helper()
	if testing.Short() {
		t.Skip("it builds irind")
	}
	sh = testkit.NewStore(t)
	id := testkit.One[client.Row](t, sh.OK("submit", "--json", "--job", "look", "--subject", "host-3")).ID.String()
	return sh, sh.Serve().URL, func() client.Row { return testkit.One[client.Row](t, sh.OK("outbox", "show", id, "--json")) }
}

func TestTheExamplesThatNeedAServer(t *testing.T) {
	sh, url, row := serveOne(t)
	t.Chdir(sh.Dir)
	t.Setenv("IRIN_SERVER", url)
	t.Setenv("IRIN_TOKEN", sh.Token("producer"))
	Example()
	t.Setenv("IRIN_TOKEN", sh.Token("worker"))
	ExampleBatch()
	ExampleWorker()
	assert.Equal(t, "the disk is at 61%", row().Account.Report)
}

// afterClaim is a connection that calls a function with the answer to each claim.
type afterClaim struct {
	client.Conn
	then func(*client.Row)
}

func (c afterClaim) Do(ctx context.Context, op *client.Spec, request, answer any) error {
	err := c.Conn.Do(ctx, op, request, answer)
	if claimed, ok := answer.(*client.Entries); ok && err == nil {
		c.then(&claimed.Entries[0].Row)
	}
	return err
}

func TestAClaimThatReachesNoHandlerIsReleased(t *testing.T) {
	sh, url, row := serveOne(t)
	conn, err := client.New(url, sh.Token("worker"), "")
	require.NoError(t, err)
	signer, err := client.ReadPublicKey(sh.Path("keys", "signer.pub"))
	require.NoError(t, err)
	ctx, shutDown := context.WithCancel(t.Context())
	defer shutDown()

	for _, c := range []struct {
		then func(*client.Row)
		want client.Code
	}{
		{func(r *client.Row) { r.Envelope[len(r.Envelope)-3] ^= 1 }, client.BadSignature},
		{func(r *client.Row) { r.Tenant = "other" }, client.BadSignature},
		{func(*client.Row) { shutDown() }, ""},
	} {
		worker := client.Worker{
			Conn: afterClaim{conn, c.then}, Signers: []ed25519.PublicKey{signer}, Drain: true,
			Handler: func(context.Context, *client.Job) ([]byte, error) {
				t.Error("the handler was called")
				return nil, nil
			},
		}
		assert.Equal(t, c.want, client.CodeOf(worker.Run(ctx)))
		assert.Equal(t, client.Staged, row().Status)
		assert.Zero(t, row().Attempts)
	}
}

func TestAWorkerWithNoSignersDoesNotStart(t *testing.T) {
	worker := client.Worker{Conn: afterClaim{}, Handler: func(context.Context, *client.Job) ([]byte, error) { return nil, nil }}
	assert.Equal(t, client.Usage, client.CodeOf(worker.Run(t.Context())))
}
