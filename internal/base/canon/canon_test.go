package canon_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/testkit"
)

// requireCanonical holds both ways to RFC 8785, jcs and jsontext, to want.
func requireCanonical(t *testing.T, input, want string) {
	t.Helper()
	slow, err := jcs.Transform([]byte(input))
	require.NoError(t, err)
	require.Equal(t, want, string(slow))
	fast, err := canon.Normalize([]byte(input))
	require.NoError(t, err)
	require.Equal(t, want, string(fast))
	require.True(t, canon.Is(fast))
	require.Equal(t, input == want, canon.Is([]byte(input)))
}

func TestVectorsOfRFC8785(t *testing.T) {
	dir := os.DirFS(testkit.Vectors(t, "rfc8785"))
	files, err := fs.ReadDir(dir, "input")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		input, err := fs.ReadFile(dir, "input/"+file.Name())
		require.NoError(t, err)
		want, err := fs.ReadFile(dir, "output/"+file.Name())
		require.NoError(t, err)
		requireCanonical(t, string(input), string(want))
	}
}

var spellings = map[string]string{
	`{"\ufb33":1,"\ud83d\ude00":2,"a":3}`:  "{\"a\":3,\"😀\":2,\"\ufb33\":1}", // by UTF-16, not by bytes
	`["\u003c\u0026\u2028\u007f\/"]`:       "[\"<&\u2028\x7f/\"]",
	`["\u0008\u000A\u001F"]`:               `["\b\n\u001f"]`,
	`[-0, 1.0, 1e3, 1e21, 1e-7, 0.000001]`: `[0,1,1000,1e+21,1e-7,0.000001]`,
	`[9007199254740993]`:                   `[9007199254740992]`,
}

func TestSpellings(t *testing.T) {
	for input, want := range spellings {
		requireCanonical(t, input, want)
	}
	for _, input := range []string{``, `[1 2]`, `{}{}`, `{"a":1,"a":1}`, `["\ud800"]`, "[\"\xff\"]", `[1e999]`} {
		assert.False(t, canon.Is([]byte(input)), input)
	}
}

func TestEveryByteAndEscapeIsJudgedAsTheLibraryWould(t *testing.T) {
	pieces := []string{"é", "€", "😀", "\ufffd", "\xed\xa0\x80", "\xc0\x80", "\xe2\x82", `\u00`, `\u00e9`, `\u0100`}
	for c := range 256 {
		pieces = append(pieces, string([]byte{byte(c)}), string([]byte{'\\', byte(c)}), fmt.Sprintf(`\u%04x`, c), fmt.Sprintf(`\u%04X`, c))
	}
	for _, piece := range pieces {
		for _, input := range []string{`"` + piece, `"` + piece + `"`, `"a` + piece + `z"`, `"` + piece + piece + `"`} {
			byLibrary := jsontext.Value(input)
			require.Equal(t, byLibrary.Canonicalize() == nil && string(byLibrary) == input, canon.Is([]byte(input)), "%q", input)
		}
	}
}

func TestNestingIsBoundedAsInTheLibrary(t *testing.T) {
	for depth, want := range map[int]bool{10_000: true, 10_001: false} {
		nested := jsontext.Value(strings.Repeat("[", depth) + strings.Repeat("]", depth))
		assert.Equal(t, want, nested.IsValid())
		assert.Equal(t, want, canon.Is(nested))
	}
}

func TestMarshalNeverRounds(t *testing.T) {
	for _, marshal := range []func(any) ([]byte, error){canon.Marshal, canon.MarshalRecord} {
		data, err := marshal(map[string]int64{"b": canon.MaxInt, "a": -canon.MaxInt})
		require.NoError(t, err)
		assert.Equal(t, `{"a":-9007199254740991,"b":9007199254740991}`, string(data))
		for _, n := range []int64{canon.MaxInt + 1, canon.MaxInt + 2, -canon.MaxInt - 1, math.MinInt64} {
			_, err := marshal([]int64{n})
			assert.ErrorContains(t, err, "too large", n)
		}
	}
}

func TestUnmarshalExact(t *testing.T) {
	for input, want := range map[string]bool{
		`{"a":"AA==","z":0}`: true, `{"a":"AA=="}`: false, `{"a":"AA==","z":null}`: false, `{"a":"AB==","z":0}`: false,
		`{"a":"AA==","Z":0}`: false, `{"a":"AA==","b":1,"z":0}`: false, `{"a":"AA==","z":0,"z":0}`: false, `null`: false,
		`{"z":0,"a":"AA=="}`: false, `{"a":"AA==","z":9007199254740993}`: false,
	} {
		var v struct {
			Z int    `json:"z"`
			A []byte `json:"a"`
		}
		assert.Equal(t, want, canon.UnmarshalExact([]byte(input), &v) == nil, input)
	}
}

func TestATypeThatTheLibraryWouldSpellOtherwiseIsABug(t *testing.T) {
	for _, v := range []any{new([4]byte), new(slog.Level), new(float64)} {
		assert.Panics(t, func() { canon.TryExact([]byte(`0`), v) }, "%T", v)
	}
}

func FuzzNormalize(f *testing.F) {
	for input := range spellings {
		f.Add(input)
	}
	for _, input := range []string{
		`{"":1,"":2}`, `{"b":1,"a":2}`, `{"a":1,"ab":2}`, `{"\n":1,"A":2}`, "{\"\ufb33\":1,\"😀\":2}", "\"\x01\"", `"\u000a"`, `"\ud83d\ude00"`, `"a\`,
		`01`, `-0`, `+1`, `1E3`, `1.`, `-`, `9007199254740992`, `1,`, `{"a"}`, `{"a":1,}`, `{,}`, `tru`, `[[]`, `[]]`,
	} {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		input = "[" + input + "]"
		byLibrary := jsontext.Value(input)
		require.Equal(t, byLibrary.Canonicalize() == nil && string(byLibrary) == input, canon.Is([]byte(input)))
		fast, err := canon.Normalize([]byte(input))
		// Past the range of a double, jcs refuses and jsontext takes the nearest; Is refuses too.
		if err == nil && !bytes.Contains(fast, []byte("1.7976931348623157e+308")) {
			requireCanonical(t, input, string(fast))
		}
	})
}
