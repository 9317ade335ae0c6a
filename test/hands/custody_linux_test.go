package hands

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// workerInAgent moves the store's worker key into an agent.
func (s *site) workerInAgent() *testkit.SSHAgent {
	agent := testkit.StartSSHAgent(s.t, "held")
	s.Env = append(s.Env, agent.Env())
	s.OK("key", "enroll", agent.Public("held"), "--role", "worker", "--own")
	return agent
}

func TestAHandCannotReachTheAgent(t *testing.T) {
	s := newSite(t)
	agent := s.workerInAgent()
	id := s.submit("variable")
	assert.Equal(t, "none", s.deliver(id, "printf ${SSH_AUTH_SOCK-none}"))
	assert.Equal(t, guard.VerifiedExact, s.row(id).WorkerProvenance.Status)

	list := "env " + agent.Env() + " ssh-add -l"
	s.deliver(s.submit("socket"), "cat "+agent.Public("held")+"; "+list+"; test $? = 2", "--net", "--read", agent.Dir)
	s.deliver(s.submit("control"), list, "--unconfined")
}

func TestNoAttemptIsUsedWhileTheWorkerKeyCannotSign(t *testing.T) {
	s := newSite(t)
	agent, id := s.workerInAgent(), s.submit("job")
	agent.Add("-c", "held")
	assert.Contains(t, s.run("echo done").Exits(1), "refused to sign")
	pool := s.pool("echo done")
	s.await("the pool's complaint", func() bool { return strings.Contains(pool.Printed(), "refused to sign") })
	assert.Zero(t, s.row(id).Attempts)
	agent.Add("held")
	s.await("the delivery", func() bool { return s.row(id).Status == client.Acked })
	pool.Signal(syscall.SIGTERM).Wait()
}

// finishWithoutAgent returns a run whose hand has finished after the agent died.
func (s *site) finishWithoutAgent(agent *testkit.SSHAgent, id string) *testkit.Process {
	run := s.run("echo started; " + untilReleased + "; echo precious")
	s.awaitStart(id)
	agent.Kill()
	s.release(id, 0)
	s.await("the first try", func() bool { return strings.Contains(run.Printed(), "not signed yet") })
	return run
}

func TestFinishedWorkWaitsForTheAgent(t *testing.T) {
	s := newSite(t)
	agent, id := s.workerInAgent(), s.submit("job")
	run := s.finishWithoutAgent(agent, id)
	agent.Start("held")
	run.Exits(0)
	assert.Equal(t, guard.VerifiedExact, s.row(id).WorkerProvenance.Status)
}

func TestFinishedWorkIsKeptIfTheAgentStaysAway(t *testing.T) {
	s := newSite(t)
	agent, id := s.workerInAgent(), s.submit("job")
	s.finishWithoutAgent(agent, id).Signal(syscall.SIGTERM).Wait()
	assert.Contains(t, s.ended(id, client.Staged, record.Exited).Reason, "could not be signed")
	assert.Contains(t, string(s.records(record.Output{}.Kind())[0].Body), "precious")
}
