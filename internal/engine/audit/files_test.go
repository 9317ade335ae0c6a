package audit

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func TestAFileMayBeDroppedAfterTheSnapshot(t *testing.T) {
	t.Parallel()
	sh := testkit.NewStore(t)
	file := func(text string) record.File {
		require.Zero(t, sh.Pipe(text, "doc", "put", "plan").Status)
		return record.File{SHA256: chain.Sum([]byte(text)), Size: int64(len(text))}
	}
	dropped, lost := file("dropped"), file("lost")
	head, err := chain.ReadHead(sh.Dir)
	require.NoError(t, err)
	f := &files{dir: sh.Dir, read: head.Size}

	sh.OK("evidence", "drop", dropped.SHA256.String(), "--reason", "it leaked")
	require.NoError(t, os.Remove(filepath.Join(sh.Dir, "evidence", lost.SHA256.String())))
	require.NoError(t, f.check(dropped))
	assert.ErrorContains(t, f.check(lost), "is missing")
}
