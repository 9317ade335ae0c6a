package audit_test

import (
	"maps"

	"github.com/irin/irin/internal/rules/record"
)

func init() {
	maps.Copy(threats, map[string]func(site, string) result{
		"rewrite what a standing auditor has seen": func(s site, id string) result {
			fork := s.clone(s.T)
			s.OK("outbox", "cancel", id)
			state := s.T.TempDir()
			s.passes(s.auditCopy("--state", state))
			fork.claim(id).OK("outbox", "ack")
			return fork.auditCopy("--state", state)
		},
		"roll back what a standing auditor has seen": func(s site, id string) result {
			old := s.clone(s.T)
			s.OK("outbox", "cancel", id)
			state := s.T.TempDir()
			s.OK("chain", "verify", "--state", state)
			return old.Run("chain", "verify", "--state", state)
		},
		"have an auditor cosign a forbidden record": func(s site, id string) result {
			f := s.forge()
			f.Seal(&record.Ack{Ref: f.Ref(s.parseID(id))})
			return s.Run("chain", "verify", "--state", s.T.TempDir(), "--cosign", s.Path("keys", "worker.pem"))
		},
	})
}
