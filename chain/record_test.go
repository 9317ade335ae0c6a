package chain_test

import (
	"bytes"
	"crypto/ed25519"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/canon"
)

// requireReadAsJCSWould holds the hand-made frame to jcs and to a general JSON decoder.
func requireReadAsJCSWould(t *testing.T, line []byte, r chain.Record) {
	t.Helper()
	canonical, err := jcs.Transform(line)
	require.NoError(t, err)
	require.Equal(t, string(canonical), string(line))
	var plain struct {
		At   int64          `json:"at"`
		Body jsontext.Value `json:"body"`
		By   string         `json:"by"`
		Kind string         `json:"kind"`
		Prev chain.Hash     `json:"prev"`
		Seq  int64          `json:"seq"`
		Sig  []byte         `json:"sig"`
	}
	require.NoError(t, canon.Unmarshal(line, &plain))
	require.Equal(t, chain.Record{At: plain.At, Body: plain.Body, By: plain.By, Kind: plain.Kind, Prev: plain.Prev, Seq: plain.Seq, Sig: plain.Sig}, r)
}

func awkwardBook(t testing.TB) *book {
	return newBook(t).seal("a._z", note{`,"kind":"x","sig":"<&>` + "\u2028\x7f😀"}, map[string]int{"\ufb33": 1, "😀": 2, "sig": 3, "seq": 4})
}

func TestLinesAreWhatJCSAndTheStandardLibraryMake(t *testing.T) {
	for line := range bytes.Lines(awkwardBook(t).data) {
		line = bytes.TrimSuffix(line, []byte("\n"))
		r, err := chain.Parse(line)
		require.NoError(t, err)
		requireReadAsJCSWould(t, line, r)
		if r.Sig != nil {
			unsealed := string(line[:bytes.LastIndex(line, []byte(`,"sig":`))]) + "}"
			assert.Equal(t, ed25519.Sign(private, []byte(unsealed)), r.Sig)
		}
	}
}

func TestParseTakesOneSpelling(t *testing.T) {
	sound := `{"at":1,"body":{"n":1},"kind":"note","prev":"` + strings.Repeat("ab", 32) + `","seq":7,"sig":"` + strings.Repeat("A", 86) + `=="}`
	_, err := chain.Parse([]byte(sound))
	require.NoError(t, err)
	for _, c := range [][2]string{
		{`"at":1`, `"at":01`}, {`"at":1`, `"at":+1`}, {`"at":1`, `"at":-1`}, {`"at":1`, `"at":1.0`}, {`"at":1`, `"at":9007199254740992`},
		{`"n":1`, `"n":1,"n":1`}, {`"n":1`, `"n":1,"a":1`}, {`"n":1`, `"n":"\u003c"`}, {`"n":1`, `"n":9007199254740993`},
		{`{"n":1}`, `{},"extra":{}`}, {`{"n":1}`, `null`}, {`note`, `n\u006fte`}, {`"ab`, `"AB`}, {`A==`, `B==`}, {`"sig"`, `"Sig"`},
	} {
		_, err := chain.Parse([]byte(strings.Replace(sound, c[0], c[1], 1)))
		assert.Error(t, err, "%q", c)
	}
}

func TestARecordMayNameItsAuthor(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	body, err := chain.NewBody("note", map[string]string{"by": `","by":"`})
	require.NoError(t, err)
	commit := chain.NewCommit(chain.Tip{Records: 1, Key: key.Public().(ed25519.PublicKey)}) //nolint:forcetypeassert // It always is.
	for _, by := range []string{`a"b`, `a\b`, "a b", "é", strings.Repeat("a", 256)} {
		require.Error(t, commit.Add(1, body.By(by)), by)
	}
	require.NoError(t, commit.Add(1, body.By("user:0:<&>")))
	line, err := commit.Seal(key)
	require.NoError(t, err)
	line = bytes.TrimSpace(line)
	r, err := chain.Parse(line)
	require.NoError(t, err)
	requireReadAsJCSWould(t, line, r)
	assert.Equal(t, "user:0:<&>", r.By)
	assert.True(t, r.SealedBy(commit.Tip().Key))
	r.By = "user:1"
	assert.False(t, r.SealedBy(commit.Tip().Key), "the seal covers the author")

	for _, other := range []string{`""`, `null`, `{}`, `1`, `"a b"`, `"\u0061"`, `"a","by":"b"`, `"a","c":"b"`} {
		_, err := chain.Parse(bytes.Replace(line, []byte(`"user:0:<&>"`), []byte(other), 1))
		assert.Error(t, err, other)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"at":1,"body":{},"by":"irin","kind":"note","prev":"` + strings.Repeat("ab", 32) + `","seq":7}`))
	for line := range bytes.Lines(awkwardBook(f).data) {
		f.Add(bytes.TrimSpace(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		if r, err := chain.Parse(line); err == nil {
			requireReadAsJCSWould(t, line, r)
		}
	})
}
