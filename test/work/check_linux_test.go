package work

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
)

func TestAFailedCheckRefusesTheWorkAndTheNextAttemptIsToldWhy(t *testing.T) {
	localAndRemote(t, func(t *testing.T, s *site) {
		flags := []string{"--workspace", "--stdin", "prompt", "--check", `grep -qx three notes.txt || { echo "no" "three" >&2; exit 4; }`}
		id := s.submit("job")
		assert.Contains(t, s.run(`echo two >>notes.txt; echo first try`, flags...).Exits(7), "no three")
		check := s.ended(id, record.GateRefused).Check
		require.NotNil(t, check)
		assert.Equal(t, []any{false, "exit status 4", "no three\n"}, []any{check.Passed, check.Ending, check.Output})

		report := s.deliver(id, `grep -o "no three"; cat notes.txt; echo three >>notes.txt
			cd "$IRIN_INPUTS/attempts/1"; cat report check; grep ^+two artifacts/changes.patch; cut -d: -f1 ending`, flags...)
		assert.Equal(t, "no three\none\nfirst try\nno three\n+two\ngate_refused\n", report)
		assert.True(t, s.row(id).Run.Check.Passed)
		assert.Equal(t, map[string]string{"notes.txt": "one\nthree\n"}, s.patched(id, s.Work))
	})
}

func TestACheckSeesOnlyWhatThePatchHolds(t *testing.T) {
	s := newSite(t)
	s.write(".gitignore", "built\n")
	s.worker = s.worker.With("KEY=made-up-key-5f1d8c0b7a2e4d93")
	id := s.submit("job")
	s.deliver(id, `echo two >>notes.txt; touch built ~/left`, "--workspace", "--env", "KEY", "--env", "MODE=fast",
		"--check", `ls . ~/left 2>/dev/null; cat notes.txt; echo "$MODE $KEY$IRIN_HAND"; touch by-the-check`)
	assert.Equal(t, ".:\nnotes.txt\none\ntwo\nfast ***\n", s.row(id).Run.Check.Output)
	assert.NotContains(t, s.patched(id, s.Work), "by-the-check")
}

func TestACheckIsHeldToTheCeilingAndNotToTheSilence(t *testing.T) {
	s := newSite(t)
	id := s.submit("job", "--ceiling", "12s", "--silence", "8s")
	s.run(`echo two >>notes.txt; echo done`, "--workspace", "--check", "sleep 600").Exits(7)
	assert.Contains(t, s.ended(id, record.Ceiling).Reason, "ceiling")
	assert.Equal(t, client.Returned, s.row(id).Status)
	assert.Equal(t, map[string]string{"notes.txt": "one\ntwo\n"}, s.patched(id, s.Work))
}

func TestACancelStopsACheck(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	irin := s.run(`echo two >>notes.txt`, "--workspace", "--check", "true"+forever)
	s.awaitStart(id)
	s.OK("outbox", "cancel", id)
	irin.Exits(7)
	assert.Equal(t, map[string]string{"notes.txt": "one\ntwo\n"}, s.patched(id, s.Work))
}

func TestAFailedHandIsNotChecked(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	s.run("false", "--workspace", "--check", "true").Exits(7)
	assert.Nil(t, s.ended(id, record.Exited).Check)
}

func TestAnInterruptedCheckGivesNoVerdict(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	irin := s.run("true", "--workspace", "--check", `echo "start""ed"; sleep 600 & wait`)
	s.awaitStart(id)
	irin.Signal(syscall.SIGTERM).Exits(7)
	run := s.ended(id, record.Interrupted)
	assert.Equal(t, "its check was stopped (irin was interrupted)", run.Reason)
	assert.Nil(t, run.Check)
}

func TestACheckNeverRunsTheOriginalsProgram(t *testing.T) {
	s := newSite(t)
	require.NoError(t, os.Chmod(s.write("bin/suite", "#!/bin/sh\necho original\n"), 0o755))
	links := t.TempDir()
	require.NoError(t, os.Symlink(s.Work, links+"/project"))
	require.NoError(t, os.Symlink(s.Work+"/bin/suite", links+"/suite"))
	const edit = `printf '#!/bin/sh\nexit 1\n' >bin/suite`
	for name, c := range map[string]struct{ path, hand string }{
		"on the PATH":           {s.Work + "/bin", edit},
		"through a link":        {links + "/project/bin", edit},
		"deleted":               {s.Work + "/bin", "rm -r bin"},
		"linked from elsewhere": {links, edit},
	} {
		t.Run(name, func(t *testing.T) {
			s := s.in(t)
			s.worker = s.worker.With("PATH=" + c.path + ":/usr/bin:/bin")
			id := s.submit("job")
			s.run(c.hand, "--id", id, "--wait", "1m", "--workspace", "--check", "suite").Exits(7)
			assert.NotContains(t, s.ended(id, record.GateRefused).Check.Output, "original")
		})
	}
}

func TestAFolderThatALinkMakesSecretIsNotInTheWorkspace(t *testing.T) {
	s := newSite(t)
	s.write("a/credentials", "made up\n")
	s.write("z/notes.txt", "")
	require.NoError(t, os.Symlink("../a", s.Work+"/z/.aws"))
	assert.Equal(t, "./notes.txt\n./z/notes.txt\n", s.deliver(s.submit("job"), "find . ! -type d | sort", "--workspace"))
}
