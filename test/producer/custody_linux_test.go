package producer_test

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/testkit"
)

func TestNoReplyIsWastedOnAnAgentThatIsAway(t *testing.T) {
	t.Parallel()
	s, agent := freeSite(t).inAgent("enroll", "--own")
	agent.Kill()
	refused(t, s.once("cat reply"), fault.Unavailable)
	assert.Zero(t, s.escalations()[0].Tries)

	agent.Start("held")
	producer, council := s.stall("cat reply", "--once")
	agent.Kill()
	mute := muteAgent(t, agent)
	require.NoError(t, council.Close())
	awaitRequest(t, mute)
	agent.Start("held")
	assert.Contains(t, succeeded(t, producer.result()).Stderr, "not signed yet")
	assert.Len(t, s.directives(), 1)
	assert.EqualValues(t, 1, s.escalations()[0].Tries)
}

// inAgent moves one of the store's keys into an agent, with the words of `irin key` that do that.
func (s site) inAgent(words ...string) (site, *testkit.SSHAgent) {
	agent := testkit.StartSSHAgent(s.t, "held")
	s = s.with(agent.Env())
	s.OK(slices.Concat([]string{"key"}, words, []string{agent.Public("held")})...)
	return s, agent
}

func TestTheProducerWaitsForTheLogKeysAgent(t *testing.T) {
	t.Parallel()
	s, agent := freeSite(t).inAgent("rotate", "--to")
	producer := s.Start(s.Command(dispatchArgs("cat reply", nil)...))
	testkit.Await(t, "the first directive", func() bool { return len(s.directives()) == 1 })
	agent.Kill()
	testkit.Await(t, "the complaint", func() bool { return strings.Contains(producer.Printed(), "being tried again") })
	s.write("reply", proposal("fan"))
	s.write("alarms", `{"id":"fan","reason":"stopped"}`)
	agent.Start("held")
	testkit.Await(t, "the second directive", func() bool { return len(s.directives()) == 2 })
	producer.Signal(syscall.SIGTERM).Exits(0)
}

func TestAReplyIsKeptIfAnAgentStaysAway(t *testing.T) {
	t.Parallel()
	for kept, words := range map[string][]string{"../tmp/irin-reply-*": {"rotate", "--to"}, "evidence/*": {"enroll", "--own"}} {
		t.Run(words[0], func(t *testing.T) {
			t.Parallel()
			s, agent := freeSite(t).inAgent(words...)
			require.NoError(t, os.Mkdir(s.Path("../tmp"), 0o700))
			producer, council := s.with("TMPDIR="+s.Path("../tmp")).stall("cat reply", "--once")
			agent.Kill()
			mute := muteAgent(t, agent)
			require.NoError(t, council.Close())
			awaitRequest(t, mute)
			require.NoError(t, producer.Process.Signal(syscall.SIGTERM))
			said := producer.result().Stderr

			files, _ := filepath.Glob(s.Path(kept))
			require.Len(t, files, 1, said)
			reply, err := os.ReadFile(files[0])
			require.NoError(t, err)
			assert.Equal(t, proposal("disk"), string(reply))
			assert.Empty(t, s.directives())
		})
	}
}

// muteAgent listens in place of a dead agent, to show when signing has been tried.
func muteAgent(t *testing.T, agent *testkit.SSHAgent) *net.UnixListener {
	require.NoError(t, os.Remove(agent.Socket()))
	mute, err := net.ListenUnix("unix", &net.UnixAddr{Name: agent.Socket()})
	require.NoError(t, err)
	require.NoError(t, mute.SetDeadline(time.Now().Add(time.Minute)))
	return mute
}

func awaitRequest(t *testing.T, mute *net.UnixListener) {
	conn, err := mute.Accept()
	require.NoError(t, err)
	require.NoError(t, errors.Join(conn.Close(), mute.Close()))
}
