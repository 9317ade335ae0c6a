package durability

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/testkit"
)

// unacknowledged returns a store, and a commit of two records that could come next on it.
func unacknowledged(t testing.TB) (site, []byte) {
	s := newSite(t)
	s.submit("first", 1)
	next := s.clone(t)
	next.submit("unheard", 2)
	return s, next.chain()[len(s.chain()):]
}

func TestACommitTornAtEveryByteIsSetAside(t *testing.T) {
	t.Parallel()
	s, commit := unacknowledged(t)
	sound, head := s.chain(), s.read(chain.HeadFile)
	key, err := keyring.OwnKey(s.Dir)
	require.NoError(t, err)
	for size := 1; size < len(commit); size++ {
		s.write(chain.ChainFile, slices.Concat(sound, commit[:size]))
		s.write(chain.HeadFile, head)
		opened, err := store.Open(s.Dir, store.Options{Now: now})
		require.NoError(t, err)
		require.NoError(t, opened.Update(func(*store.Tx) error { return nil }), "torn at %d", size)

		repaired := s.chain()
		require.True(t, bytes.HasPrefix(repaired, sound))
		tip, err := chain.Verify(bytes.NewReader(repaired), key)
		require.NoError(t, err, "torn at %d", size)
		require.Equal(t, records(sound)+1, tip.Records)
		s.requireSetAside(commit[:size])
		require.NoError(t, os.RemoveAll(s.Path(chain.TornDir)))
	}
}

func TestCommandsGoOnAfterATear(t *testing.T) {
	t.Parallel()
	base, commit := unacknowledged(t)
	before, firstLine := base.list(), len(firstLines(commit, 1))
	for name, torn := range map[string][]byte{
		"one byte":           commit[:1],
		"inside a character": commit[:bytes.Index(commit, []byte("🧾"))+2],
		"between records":    commit[:firstLine],
		"before the last LF": commit[:len(commit)-1],
		"only zeros":         make([]byte, len(commit)),
		"a hole at first":    slices.Concat(make([]byte, 512), commit[512:]),
		"a wrong letter":     edit(commit, "unheard-1"),
		"over a line's size": make([]byte, 2*chain.MaxLine),
	} {
		t.Run(name, func(t *testing.T) {
			s := base.clone(t)
			s.write(chain.ChainFile, append(s.chain(), torn...))
			require.Equal(t, before, s.list())
			require.Contains(t, s.refuses("chain", "verify"), "never acknowledged")
			require.Contains(t, s.OK("chain", "recover"), fmt.Sprint(len(torn), " byte"))
			s.claim()
			s.requireSetAside(torn)
			report := s.verify()
			require.EqualValues(t, 1, report.Torn)
			require.EqualValues(t, 1, report.Directives)
		})
	}
}

func TestASoundCommitPastTheHeadIsFlushedBeforeAReaderAnswers(t *testing.T) {
	t.Parallel()
	s, commit := unacknowledged(t)
	torn := []byte(`{"at":17`)
	s.write(chain.ChainFile, slices.Concat(s.chain(), commit, torn))

	result, calls := s.Intercept(s.Command("outbox", "list", "--json"), testkit.NoFault)
	require.Contains(t, result.Stdout, "unheard-1")
	want := []testkit.Call{
		{Op: testkit.Write, Path: s.Path(chain.ChainFile)},
		{Op: testkit.Flush, Path: s.Path(chain.ChainFile)},
		{Op: testkit.Write, Path: s.Path(chain.HeadFile)},
		{Op: testkit.Print},
	}
	require.Equal(t, want, slices.Compact(slices.DeleteFunc(calls, func(c testkit.Call) bool { return !slices.Contains(want, c) })))
	s.claim()
	s.requireSetAside(torn)
	require.EqualValues(t, 3, s.verify().Directives)
}
