package custody_test

import (
	"context"
	"crypto/ed25519"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
)

func TestAGoWorkerSignsThroughTheAgent(t *testing.T) {
	s := newSite(t)
	submit(s.Shell, "disk")
	t.Setenv("SSH_AUTH_SOCK", s.agent.Socket())
	key, err := client.ReadSigningKey(s.agent.Public("worker"))
	require.NoError(t, err)
	signer, err := client.ReadPublicKey(s.agent.Public("signer"))
	require.NoError(t, err)
	conn, err := client.New(s.Serve().URL, s.Token("worker"), "")
	require.NoError(t, err)
	worker := client.Worker{
		Conn: conn, Signers: []ed25519.PublicKey{signer}, ExternalKey: key, Drain: true,
		Handler: func(context.Context, *client.Job) ([]byte, error) { return []byte("fine"), nil },
	}

	s.agent.Add("-d", "worker")
	require.ErrorContains(t, worker.Run(t.Context()), "does not have that key")
	assert.Zero(t, row(s.Shell).Attempts)
	s.agent.Add("worker")
	require.NoError(t, worker.Run(t.Context()))
	assert.Equal(t, guard.VerifiedExact, row(s.Shell).WorkerProvenance.Status)
}
