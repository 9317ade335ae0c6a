package audit_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

// cosignAt has the store keep a checkpoint that all the witnesses of a new "policy" cosigned at the given time.
func (s site) cosignAt(at time.Time) {
	a, b := s.hireWitnesses()
	signed := s.OK("chain", "checkpoint")
	s.OK("chain", "checkpoint", "--keep", s.save("cosigned", signed+a.Cosign(signed, at)+b.Cosign(signed, at)))
}

// stranger returns a shell in the same folder that has no store.
func (s site) stranger() site {
	away := site{s.With()}
	away.Dir = filepath.Join(s.Work, "no-store")
	return away
}

func TestOldCosignaturesGetAWarningOrFailAnAudit(t *testing.T) {
	t.Parallel()
	const warning = "so a rollback to that time would not show"
	s := site{testkit.NewStore(t)}
	s.cosignAt(time.Now().Add(-48 * time.Hour))
	s.submit("later")
	assert.Contains(t, s.OK("chain", "bundle", "bundle"), "no cosignature covers line 5")

	auditor := s.stranger()
	for _, audit := range [][]string{{"chain", "verify"}, {"chain", "verify", "--state", "state"}, {"report", "-o", "page.html"}} {
		run := func(flags ...string) result {
			return auditor.Run(append(append(audit, "bundle", "--policy", "policy"), flags...)...)
		}
		warned, accepted := run(), run("--max-age", "72h")
		s.passes(warned)
		s.passes(accepted)
		assert.Contains(t, warned.Stdout+warned.Stderr, warning)
		assert.Contains(t, warned.Stdout, "line 5")
		assert.NotContains(t, accepted.Stdout+accepted.Stderr, warning)
		s.fails(run("--max-age", "24h"), 6, "no quorum has cosigned this chain in the last")
	}
	s.fails(s.Run("chain", "verify", "--max-age", "24h"), 2, "--max-age goes with --policy")
	s.fails(s.Run("chain", "verify", "--max-age", "24h", "--policy", s.save("lax", "quorum none")), 6, "nobody vouches for the chain's age")
}

func TestABundleIsCosignedAsItIsMade(t *testing.T) {
	t.Parallel()
	s, _, _ := witnessed(t)
	bundle := func(s site, dir string) result {
		return s.Run("chain", "bundle", dir, "--policy", "policy", "--witness-timeout", "1m")
	}
	audit := func(dir string) verify.Report {
		return testkit.One[verify.Report](t, s.stranger().OK("chain", "verify", dir, "--policy", "policy", "--max-age", "1h", "--json"))
	}
	s.OK("chain", "bundle", "bare")
	s.fails(s.Run("chain", "verify", "bare", "--policy", "policy"), 6, "Ask the owner for a new bundle")

	old := s.clone(t)
	s.submit("first")
	s.passes(bundle(s, "local"))
	report := audit("local")
	assert.EqualValues(t, 5, report.Witnessed.Records)
	assert.Contains(t, report.NotChecked, "whether records after the first 5 were cut off or rewritten")

	s.fails(bundle(old, "rolled-back"), 6, "more than the chain has")
	assert.NoDirExists(t, filepath.Join(s.Work, "rolled-back"))

	// The store keeps no checkpoint for an auditor's token, but the bundle must have it.
	s.submit("second")
	s.passes(bundle(site{s.Serve().Client(s.Token("auditor"))}, "remote"))
	assert.Zero(t, audit("remote").Witnessed.Unwitnessed)
}

func TestAnAuditorsWrongGuessIsToldWhatToDo(t *testing.T) {
	t.Parallel()
	s := newSite(t, "guesses")
	id := s.submit("disk")
	s.OK("chain", "bundle", "bundle")
	s.save("receipt.json", s.OK("chain", "prove", id))
	s.save("log.vkey", "\ufeff"+s.vkey()+"\r\n")
	s.passes(s.Finish(s.Program("tar", "cf", "bundle.tar", "bundle")))
	auditor := s.stranger()

	assert.Contains(t, auditor.OK("outbox", "list", "--chain", "bundle", "--key", "log.vkey"), "Check disk")
	assert.Contains(t, auditor.OK("report", "bundle", "--key", "log.vkey"), "Check disk")
	s.fails(auditor.Run("report", "bundle", "--key", "log.vkey", "-o", "bundle/page.html"), 2, "inside the bundle")
	s.fails(auditor.Run("chain", "verify"), 1, "Name the bundle")
	s.fails(auditor.Run("chain", "verify", "bundle"), 2, "--policy")
	s.fails(auditor.Run("chain", "verify", "bundle.tar", "--key", "log.pub"), 6, "unpack it")
	s.fails(auditor.Run("verify", "receipt.json"), 2, "--policy")
	s.fails(auditor.Run("verify", "bundle", "--key", "log.pub"), 2, "`irin chain verify` audits a bundle")
	s.fails(auditor.Run("chain", "prove", id, "--chain", "bundle", "--key", "log.pub"), 2, "only the log's owner")

	w := testkit.NewWitness(t, "w")
	s.fails(s.Run("chain", "verify", "--policy", s.save("p", w.Line()+"quorum all")), 2, "`group g all MEMBER...`")
	s.fails(s.Run("chain", "verify", "--policy", s.save("p", "witness "+w.VKey+" "+w.URL)), 2, "needs a name")
}
