package producer_test

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/testkit"
)

func TestNoReplyIsWastedOnAnAgentThatIsAway(t *testing.T) {
	t.Parallel()
	agent := testkit.StartSSHAgent(t, "held")
	s := freeSite(t).with(agent.Env())
	s.OK("key", "enroll", agent.Public("held"), "--own")
	agent.Kill()
	refused(t, s.once("cat reply"), fault.Unavailable)
	assert.Zero(t, s.escalations()[0].Tries)

	agent.Start("held")
	producer, council := s.stall("cat reply", "--once")
	agent.Kill()
	require.NoError(t, os.Remove(agent.Socket()))
	mute, err := net.ListenUnix("unix", &net.UnixAddr{Name: agent.Socket()}) // it shows when signing has been tried
	require.NoError(t, err)
	require.NoError(t, errors.Join(mute.SetDeadline(time.Now().Add(time.Minute)), council.Close()))
	conn, err := mute.Accept()
	require.NoError(t, err)
	require.NoError(t, errors.Join(conn.Close(), mute.Close()))
	agent.Start("held")
	assert.Contains(t, succeeded(t, producer.result()).Stderr, "not signed yet")
	assert.Len(t, s.directives(), 1)
	assert.EqualValues(t, 1, s.escalations()[0].Tries)
}
