package frozen_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestEveryFrozenStorePassesAnAudit(t *testing.T) {
	t.Parallel()
	folders, err := filepath.Glob(filepath.Join(testkit.Root(), "testdata", "format-*"))
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	for _, folder := range folders {
		thaw(t, filepath.Base(folder)).OK("chain", "verify")
	}
}

func TestTheRarerMembersMeanWhatTheyMeant(t *testing.T) {
	t.Parallel()
	sh := thaw(t, "format-1-members")
	assert.Contains(t, sh.OK("chain", "verify", "--predecessor", "store/archive"), "which has 45 records; the link holds")
	assert.Regexp(t, `(?s)small-1 +2 +350 +40 +unpriced.* 7 pages`, sh.OK("spend"))
	assert.Regexp(t, `status +acked .* after 3 attempts`, sh.OK("verify", "receipt.json", "--key", "store/keys/log.pub"))

	sh.Dir = sh.Path("archive", "0001-b65a0ba60c4b")
	const gated = "8b4f7816"
	for _, id := range []string{gated, "3b3f6ea9"} {
		assert.Equal(t, "not UTF-8: \xff\n", sh.OK("outbox", "result", id))
		assert.Equal(t, "/var,61%\n", sh.OK("runs", "artifact", id, "usage.csv"))
	}
	for attempt, passed := range map[string]bool{"1": false, "2": true, "3": true} {
		run := testkit.One[client.RunRow](t, sh.OK("runs", "show", gated, "--attempt", attempt, "--json"))
		assert.Equal(t, passed, run.Gate.Passed)
		assert.NotNil(t, run.Gate.OutputFile)
	}
	cut := testkit.One[client.RunRow](t, sh.OK("runs", "show", "6e623407", "--json"))
	assert.Equal(t, []int64{4096, 2, 120}, []int64{cut.Output.Cut, cut.Usage.Unpriced, cut.Usage.Overshoot})
	assert.Regexp(t, `(?s)user:1001 .*user:ops .*user:1002>1001 .*user:ops>1001 .*user:1002>deploy .*user:ops>deploy `,
		sh.With("COLUMNS=200").OK("chain", "events"))
}
