package keeping_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/engine/successor"
	"github.com/irin/irin/internal/testkit"
)

// succeed returns the site of the log that it has closed.
func (s site) succeed() site {
	return s.at(testkit.One[successor.Result](s.T, s.OK("chain", "succeed", "--json")).Archive)
}

func TestAClosedLogsTextGoesWithItsFolder(t *testing.T) {
	s := newSite(t)
	_, hand := s.open()
	hand.OK("outbox", "ack", "--report", secret)
	backup := s.newPath()
	s.backUp(backup)
	require.NoError(t, os.RemoveAll(s.succeed().Dir))
	assert.Empty(t, holding(t, s.Dir, secret))
	s.backUp(backup)
	require.NoError(t, os.RemoveAll(filepath.Join(backup, "archive")))
	assert.Zero(t, s.backUp(backup).ClosedLogs)
	assert.Empty(t, holding(t, backup, secret))
}

func TestALogIsNotClosedOverAMissingFile(t *testing.T) {
	s := newSite(t)
	s.deliver("lost")
	require.NoError(t, os.Remove(s.evidence("lost")))
	s.fails(6, `(?s)could never admit.*evidence drop`, "chain", "succeed")
	s.drop("lost")
	s.succeed().audit()
}

func TestAClosedLogIsBackedUpWithoutAFileThatWasDeletedByHand(t *testing.T) {
	s := newSite(t)
	s.deliver(secret)
	id := s.deliver("kept")
	closed := s.succeed()
	s.fails(5, "deleted by hand", "evidence", "drop", hashOf(secret), "--reason", "it leaked")
	require.NoError(t, os.Remove(closed.evidence(secret)))
	closed.fails(6, "cannot admit a loss", "chain", "verify")
	closed.fails(6, "lacks 1 file .*"+hashOf(secret), "chain", "recover")

	backup := s.newPath()
	s.fails(6, "was copied without 1 file", "backup", backup)
	s.backUp(backup)
	r := s.restored(backup)
	r.OK("chain", "verify", "--predecessor", r.Path("archive"))
	assert.Equal(t, "kept", s.at(r.Path("archive", filepath.Base(closed.Dir))).OK("runs", "artifact", id, "out"))
}
