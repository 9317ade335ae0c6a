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
		Kind string         `json:"kind"`
		Prev chain.Hash     `json:"prev"`
		Seq  int64          `json:"seq"`
		Sig  []byte         `json:"sig"`
	}
	require.NoError(t, canon.Unmarshal(line, &plain))
	require.Equal(t, chain.Record{At: plain.At, Body: plain.Body, Kind: plain.Kind, Prev: plain.Prev, Seq: plain.Seq, Sig: plain.Sig}, r)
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

func FuzzParse(f *testing.F) {
	for line := range bytes.Lines(awkwardBook(f).data) {
		f.Add(bytes.TrimSpace(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		if r, err := chain.Parse(line); err == nil {
			requireReadAsJCSWould(t, line, r)
		}
	})
}
