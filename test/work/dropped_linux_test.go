package work

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
)

func (s *site) drop(file record.File) {
	s.OK("evidence", "drop", file.SHA256.String(), "--reason", "it leaked")
}

func TestLaterStepsAreToldOfWhatWasDropped(t *testing.T) {
	s := newSite(t)
	first := s.submit("first", "--queue", "q")
	s.deliver(first, "echo two >>notes.txt; echo key | irin hand attach --name env -; echo printed", "--workspace")
	second, third := s.submit("second", "--queue", "q"), s.submit("third", "--queue", "q")
	assert.Contains(t, s.OK("evidence", "drop", "--before", "2100-01-01", "--dry-run"), "would drop 0 files", "its queue needs them")

	run := s.row(first).Run
	require.Len(t, run.Artifacts, 2)
	live := s.Path("live", first+".1") // as a kill after the ack leaves it
	require.NoError(t, os.MkdirAll(s.Path("live"), 0o700))
	require.NoError(t, os.WriteFile(live, []byte("printed\n"), 0o600))
	for _, file := range []record.File{run.Artifacts[0].File, run.Artifacts[1].File, *run.Output.Log} {
		s.drop(file)
	}
	assert.NoFileExists(t, live)
	assert.Regexp(t, `dropped: .* at \S+: it leaked`, s.Run("runs", "log", first).Stderr)
	assert.Regexp(t, `(?s)Missing: +the operator dropped 2 files.*artifacts/env: .* was dropped at \S+: it leaked`,
		s.deliver(second, `cat; cd "$IRIN_INPUTS/previous"; cat dropped; test ! -e artifacts/env`, "--stdin", "prompt"))

	s.run("true", "--workspace").Exits(7)
	assert.Contains(t, s.ended(third, record.Exited).Reason, "it leaked")
	assert.Equal(t, client.Returned, s.row(third).Status)
}

func TestARunBringsBackItsDroppedArguments(t *testing.T) {
	localAndRemote(t, func(t *testing.T, s *site) {
		first, second := s.submit("first"), s.submit("second")
		s.deliver(first, "echo same")
		assert.Contains(t, s.OK("evidence", "drop", "--before", "2100-01-01", "--reason", "old"), "dropped 2 files")
		s.deliver(second, "echo same")
		assert.Equal(t, "same\n", s.OK("runs", "log", second))
		assert.Contains(t, s.OK("runs", "show", second), "echo same")
	})
}
