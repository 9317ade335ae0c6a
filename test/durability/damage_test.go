package durability

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/testkit"
)

// A damage befalls a store from [usedSite] or [indexedSite].
type damage struct {
	do       func(site)
	says     string // in the audit's message
	headless bool   // the head is lost as well, so that no copy can show that nothing else was
}

func rewrite(change func([]byte) []byte) func(site) {
	return func(s site) { s.write(chain.ChainFile, change(s.chain())) }
}

func replace(old, with string) func(site) {
	return rewrite(func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(old), []byte(with)) })
}

var damages = map[string]damage{
	"cut back to a commit": {do: rewrite(func(data []byte) []byte { return firstLines(data, 9) }), says: "cut off"},
	"cut inside a line":    {do: rewrite(func(data []byte) []byte { return data[:len(data)-1] }), says: "cut off"},
	"edited in the middle": {do: replace("first-2", "FIRST-2"), says: "line 7"},
	"reformatted":          {do: replace(`,"kind":`, `, "kind": `), says: "canonical"},
	"converted to CRLF":    {do: replace("\n", "\r\n"), says: "CRLF"},
	"wiped":                {do: rewrite(func([]byte) []byte { return nil }), says: "empty"},
	"deleted":              {do: func(s site) { s.remove(chain.ChainFile) }, says: "gone"},
	"sealed by another":    {do: func(s site) { reseal(s) }, says: "line"},
	"sealed by another, with its head": {
		do: func(s site) { s.write(chain.HeadFile, reseal(s).Head().Bytes()) }, says: "never sealed", headless: true},
	"without its head": {do: func(s site) { s.remove(chain.HeadFile) }, says: "head", headless: true},
	"with a damaged head": {
		do: func(s site) { s.write(chain.HeadFile, append([]byte("1"), s.read(chain.HeadFile)[1:]...)) }, says: "head", headless: true},
}

// reseal replaces the chain with a sound one that has the same setup, under a key of its own.
func reseal(s site) (tip chain.Tip) {
	key, forged := sig.NewKey(make([]byte, 32)), []byte{}
	commit := chain.NewCommit(tip)
	for line := range bytes.Lines(firstLines(s.chain(), 4)) {
		r, err := chain.Parse(line[:len(line)-1])
		require.NoError(s.T, err)
		body, err := chain.RawBody(r.Kind, r.Body)
		if r.Seq == 0 {
			body, err = chain.NewBody(r.Kind, chain.Genesis{Format: chain.Format, Key: sig.Public(key), Origin: "forged", Test: true})
		}
		require.NoError(s.T, err)
		require.NoError(s.T, commit.Add(r.At, body))
		if r.Sig != nil {
			lines, err := commit.Seal(key)
			require.NoError(s.T, err)
			forged, tip = append(forged, lines...), commit.Tip()
			commit = chain.NewCommit(tip)
		}
	}
	s.write(chain.ChainFile, forged)
	return tip
}

func TestDamageStopsWritersAndFailsTheAudit(t *testing.T) {
	t.Parallel()
	for kind, base := range map[string]site{"without an index": usedSite(t), "with an index": indexedSite(t)} {
		for name, damage := range damages {
			t.Run(name+" "+kind, func(t *testing.T) {
				s := base.clone(t)
				damage.do(s)
				found, _ := os.ReadFile(s.Path(chain.ChainFile))
				s.refuses("claim")
				s.refuses("submit", s.file(proposals("new", 1)))
				s.refuses("chain", "recover")
				require.Equal(t, exitState, s.Run("init").Status)
				require.Contains(t, s.refuses("chain", "verify"), damage.says)
				left, _ := os.ReadFile(s.Path(chain.ChainFile))
				require.Equal(t, found, left)
			})
		}
	}
}

func TestAnEditThatKeepsSizeAndTimeIsNeverHandedOut(t *testing.T) {
	t.Parallel()
	base := indexedSite(t)
	s, next := base.clone(t), base.clone(t).claim()
	s.writeAsOf(base, chain.ChainFile, edit(s.chain(), next.InResponseTo))
	s.refuses("claim")
	s.refuses("submit", s.file(proposals("new", 1)))
}

func TestAnAuditNeedsOnlyToRead(t *testing.T) {
	t.Parallel()
	s := indexedSite(t)
	for _, name := range []string{chain.LockFile, index.StampFile, "keys/log.pem"} {
		s.remove(name)
	}
	result, calls := s.Intercept(s.Command("chain", "verify"), testkit.NoFault)
	require.Zero(t, result.Status, result.Stderr)
	require.Equal(t, []testkit.Call{{Op: testkit.Print}}, slices.Compact(calls))
}
