package work

import (
	"os"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/rules/record"
)

// edit changes the workspace, and attaches a file once the hand is told to stop. The call is written beforehand,
// since a busy machine may have no time in the grace for a disk or for another process.
const edit = `echo two >>notes.txt; echo new >new.txt
	mkdir "$IRIN_HAND/last"; printf '{"file":"last"}\nbye\n' >"$IRIN_HAND/last/call"; exec 3>"$IRIN_HAND/knock"
	trap 'echo last >&3; exit 1' TERM`

func TestThePatchAndALastArtifactAreKeptHoweverTheRunEnds(t *testing.T) {
	endings := []struct {
		cause              record.Cause
		then               string
		terms, flags, stop []string
		grace              bool
	}{
		{cause: record.Delivered},
		{cause: record.Exited, then: "; exit 3"},
		{cause: record.GateRefused, flags: []string{"--check", "false"}},
		{cause: record.Silence, grace: true, then: forever, terms: []string{"--silence", "8s"}},
		{cause: record.Ceiling, grace: true, then: forever, terms: []string{"--ceiling", "8s"}},
		{cause: record.Budget, grace: true, then: "; { irin hand say --spent 11 & }" + forever, terms: []string{"--budget", "10", "--budget-unit", "lines"}},
		{cause: record.Limit, grace: true, then: "; { head -c 3000000 /dev/zero >~/big & }" + forever, flags: []string{"--disk", "2M"}},
		{cause: record.Cancelled, grace: true, then: forever, stop: []string{"outbox", "cancel"}},
		{cause: record.OperatorAcked, grace: true, then: forever, stop: []string{"outbox", "ack", "--operator"}},
		{cause: record.Interrupted, grace: true, then: forever},
	}
	localAndRemote(t, func(t *testing.T, s *site) {
		s.OK("config", "set", "lane.external", "20")
		for _, end := range endings {
			t.Run(string(end.cause), func(t *testing.T) {
				s := s.in(t)
				id := s.submit("job", end.terms...)
				irin := s.run(edit+end.then, slices.Concat(end.flags, []string{"--workspace", "--id", id})...)
				switch {
				case end.stop != nil:
					s.awaitStart(id)
					s.OK(append(end.stop, id)...)
				case end.cause == record.Interrupted:
					s.awaitStart(id)
					irin.Signal(syscall.SIGTERM)
				}
				if end.cause == record.Delivered {
					irin.Exits(0)
				} else {
					irin.Exits(7)
				}
				s.ended(id, end.cause)
				assert.Equal(t, map[string]string{"notes.txt": "one\ntwo\n", "new.txt": "new\n"}, s.patched(id, s.Work))
				assert.Equal(t, map[string]string{"notes.txt": "one\n"}, files(t, s.Work))
				if end.grace {
					assert.Equal(t, "bye\n", s.OK("runs", "artifact", id, "last"))
				}
			})
		}
	})
}

func TestSIGTERMDoesNotEndAnAttachThatIsUnderWay(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	s.deliver(id, `cd; mkfifo last; irin hand attach --name last - <last & exec 3>last
		until ls "$IRIN_HAND"/*/call >/dev/null 2>&1; do sleep 0.05; done
		kill $!; echo bye >&3; exec 3>&-; wait $!`)
	assert.Equal(t, "bye\n", s.OK("runs", "artifact", id, "last"))
}

func TestAHandNeitherForgesItsPatchNorCrowdsItOut(t *testing.T) {
	localAndRemote(t, func(t *testing.T, s *site) {
		id := s.submit("job")
		report := s.deliver(id, `echo two >>notes.txt; cd; echo forged >changes.patch; irin hand attach changes.patch 2>&1
			touch $(seq 100); irin hand attach $(seq 100) 2>&1; true`, "--workspace")
		assert.Regexp(t, `(?s)changes.patch is the name of.*too_large`, report)
		assert.Len(t, s.row(id).Account.Artifacts, record.MaxArtifacts)
		assert.Equal(t, map[string]string{"notes.txt": "one\ntwo\n"}, s.patched(id, s.Work))
	})
}

func TestAFileWithASecretIsLeftOutAndTheRestIsKept(t *testing.T) {
	s := newSite(t)
	const key = "made-up-key-5f1d8c0b7a2e4d93"
	s.worker = s.worker.With("KEY=" + key)
	id := s.submit("job")
	printed := s.run(`echo two >>notes.txt; echo "key=$KEY" >text; printf '\0%s' "$KEY" >binary`, "--workspace", "--env", "KEY").Exits(0)
	assert.Equal(t, map[string]string{"notes.txt": "one\ntwo\n"}, s.patched(id, s.Work))
	for _, told := range []string{printed, s.OK("runs", "log", id)} {
		assert.Regexp(t, `binary.*text`, told)
	}
	s.Start(s.Program("grep", "-rlF", key, s.Dir)).Exits(1)
}

func TestAHandThatChangesNothingHasAnEmptyPatch(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	s.deliver(id, "cat notes.txt", "--workspace")
	assert.Empty(t, s.OK("runs", "artifact", id, "changes.patch"))
}

func TestThePatchIsKeptThoughTheReportCannotBe(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	s.run(`echo two >>notes.txt; mkdir "$IRIN_REPORT_FILE"`, "--workspace").Exits(7)
	assert.Contains(t, s.ended(id, record.Exited).Reason, "its report could not be taken")
	assert.Equal(t, map[string]string{"notes.txt": "one\ntwo\n"}, s.patched(id, s.Work))
}

func TestWorkThatNeverReachesTheStoreIsSaved(t *testing.T) {
	s := newSite(t)
	server, id := s.Serve(), s.submit("job")
	s.through(server.URL)
	irin := s.run(`echo two >>notes.txt; echo done >"$IRIN_REPORT_FILE"; trap 'exit 0' TERM`+forever, "--workspace", "--lease", "10s")
	s.awaitStart(id)
	server.Stop(syscall.SIGKILL)
	printed := irin.Signal(syscall.SIGTERM).Exits(1)
	saved := regexp.MustCompile(`the (\w+) of .* is saved in (.*)`).FindAllStringSubmatch(printed, -1)
	require.Len(t, saved, 2, printed)
	for i, want := range []string{"done\n", "+two\n"} {
		content, err := os.ReadFile(saved[i][2])
		require.NoError(t, err)
		assert.Contains(t, string(content), want)
		require.NoError(t, os.Remove(saved[i][2]))
	}
}
