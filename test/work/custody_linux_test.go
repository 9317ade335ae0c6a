package work

import (
	"os"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

// interruptWithoutAgent moves a key into an agent, by the words of `irin key`. The agent dies under a hand that has
// made a change, and irin is then interrupted. It returns what irin printed.
func (s *site) interruptWithoutAgent(id string, words ...string) string {
	agent := testkit.StartSSHAgent(s.t, "held")
	s.worker = s.worker.With(agent.Env())
	s.worker.OK(append(append([]string{"key"}, words...), agent.Public("held"))...)
	irin := s.run("echo two >>notes.txt"+forever, "--workspace")
	s.awaitStart(id)
	agent.Kill()
	irin.Signal(syscall.SIGTERM).Wait()
	return irin.Printed()
}

func TestAPatchIsKeptWithoutTheWorkerKeysSSHAgent(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	assert.Contains(t, s.interruptWithoutAgent(id, "enroll", "--own", "--role", "worker"), "without the worker's signature")
	assert.Equal(t, map[string]string{"notes.txt": "one\ntwo\n"}, s.patched(id, s.Work))
}

func TestAPatchIsSavedWithoutTheLogKeysSSHAgent(t *testing.T) {
	s := newSite(t)
	printed := s.interruptWithoutAgent(s.submit("job"), "rotate", "--to")
	saved := regexp.MustCompile(`the patch of .* is saved in (.*)`).FindStringSubmatch(printed)
	require.NotNil(t, saved, printed)
	patch, err := os.ReadFile(saved[1])
	require.NoError(t, err)
	assert.Contains(t, string(patch), "+two\n")
	require.NoError(t, os.Remove(saved[1]))
}
