package audit_test

import "github.com/irin/irin/internal/testkit"

func init() {
	threats["write to it, if its log key is in ssh-agent"] = func(s site, id string) result {
		s.sealByAgent()
		return s.clone(s.T).Run("outbox", "cancel", id)
	}
	threats["rewrite history through the agent"] = func(s site, id string) result {
		s = s.sealByAgent()
		fork := s.clone(s.T)
		s.OK("outbox", "cancel", id)
		fork.submit("other")
		fork.OK("chain", "verify")
		return fork.Run("chain", "verify", "--checkpoint", s.checkpoint("kept"))
	}
}

// sealByAgent rotates to a log key in ssh-agent, and returns the site as those see it who can reach that.
func (s site) sealByAgent() site {
	agent := testkit.StartSSHAgent(s.T, "log")
	s = site{s.With(agent.Env())}
	s.OK("key", "rotate", "--to", agent.Public("log"))
	return s
}
