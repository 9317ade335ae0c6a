package rules_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/gowebpki/jcs"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// respellings each change a body's form, at any one place where they match.
var respellings = []struct{ pattern, with string }{
	{`":`, `": `},
	{`":"a`, `":"\u0061`},
	{`":(\d+)`, `":$1.0`},
	{`":\d+`, `":9007199254740993`},
	{`("\w+":\d+),("\w+":(\d+|"\w*"))`, `$2,$1`},
	{`("\w+":(\d+|"\w*"))`, `$1,$1`},
	{`\}$`, `} `},
}

// An audit leaves the canonical form of bodies to Check. The frozen chain has every kind of record.
func TestCheckRefusesWhatJCSWouldSpellOtherwise(t *testing.T) {
	frozen, err := os.ReadFile(filepath.Join(testkit.Root(), "testdata", "format-1", "store", chain.ChainFile))
	require.NoError(t, err)
	refused := 0
	for line := range bytes.Lines(frozen) {
		r, err := chain.Parse(bytes.TrimSpace(line))
		require.NoError(t, err)
		body, err := rules.Check(&r)
		require.NoError(t, err)
		again, err := rules.Prepare(body)
		require.NoError(t, err)
		sound := r.Body
		require.Equal(t, string(sound), string(again.Encoded.Bytes()))

		for _, change := range respellings {
			pattern := regexp.MustCompile(change.pattern)
			for _, at := range pattern.FindAllSubmatchIndex(sound, -1) {
				r.Body = slices.Concat(sound[:at[0]], pattern.Expand(nil, []byte(change.with), sound, at), sound[at[1]:])
				if canonical, err := jcs.Transform(r.Body); err != nil || !bytes.Equal(canonical, r.Body) {
					_, err := rules.Check(&r)
					require.Error(t, err, "%s", r.Body)
					refused++
				}
			}
		}
	}
	require.Greater(t, refused, 1000)
}

func TestReplayNamesTheLineThatBreaksARule(t *testing.T) {
	frozen, err := os.ReadFile(filepath.Join(testkit.Root(), "testdata", "format-1", "store", chain.ChainFile))
	require.NoError(t, err)
	tables := index.Scratch(false)
	var e chain.Entry
	for line := range bytes.Lines(frozen) {
		e.Line = bytes.TrimSpace(line)
		e.Hash = chain.Sum(e.Line)
		e.Record, err = chain.Parse(e.Line)
		require.NoError(t, err)
		body, err := rules.Decode(&e.Record)
		require.NoError(t, err)
		require.NoError(t, rules.Replay(tables, &e, body))
	}
	var bad *chain.Error
	require.ErrorAs(t, rules.Replay(tables, &e, &record.Init{}), &bad)
	require.Equal(t, e.Seq+1, bad.Line)
	_, err = rules.Decode(&chain.Record{Kind: "bestow"})
	require.ErrorContains(t, err, "unknown to this version")
}

func TestPrepareAndCheckRefuseTheSameBodies(t *testing.T) {
	_, err := rules.Prepare(&record.Init{Tenant: "a b"})
	require.ErrorContains(t, err, "the tenant is")
	_, err = rules.Check(&chain.Record{Kind: "init", Body: []byte(`{"tenant":"a b"}`)})
	require.ErrorContains(t, err, "the tenant is")
}
