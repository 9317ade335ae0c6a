package secret_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/base/secret"
)

const (
	plain   = "made-up-key-0123456789abcdef"
	awkward = "/mädé \"up\"\\n+<k&y>?%41\t😀~~~???\\"
)

func setOf(values ...string) (s secret.Set) {
	for _, value := range values {
		s.AddValue("KEY", value)
	}
	return s
}

// written returns what comes of a stream that is written in pieces.
func written(s secret.Set, cutShort bool, pieces ...string) string {
	var out strings.Builder
	streams := s.Streams()
	w := streams.To(&out)
	for _, piece := range pieces {
		_, _ = io.WriteString(w, piece)
	}
	streams.End(cutShort)
	return out.String()
}

func inJSON(s string) string {
	quoted, _ := json.Marshal(s)
	return string(quoted[1 : len(quoted)-1])
}

func units(format, s string) (out string) {
	for _, unit := range utf16.Encode([]rune(s)) {
		out += fmt.Sprintf(format, unit)
	}
	return out
}

func eachByte(format, s string) (out string) {
	for _, b := range []byte(s) {
		out += fmt.Sprintf(format, b)
	}
	return out
}

func TestEverySpellingIsMaskedWhereverItIsCut(t *testing.T) {
	for _, value := range []string{plain, awkward, "four\nfive\nsix", "first long line\nsecond long line"} {
		set := setOf(value)
		for _, spelled := range []string{
			value, strings.ReplaceAll(value, "\n", "\r\n"),
			inJSON(value), inJSON(inJSON(value)), inJSON(inJSON(inJSON(value))), strings.ReplaceAll(inJSON(value), "/", `\/`),
			units(`\u%04x`, value), units(`\u%04X`, value), inJSON(units(`\u%04x`, value)), eachByte(`\x%02x`, value),
			strings.TrimSuffix(fmt.Sprintf("%+q", value)[1:], `"`),
			url.QueryEscape(value), url.PathEscape(value), eachByte("%%%02x", value), url.QueryEscape(url.QueryEscape(value)),
			url.QueryEscape(strings.ReplaceAll(strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\t", `\t`).Replace(value), "\n", `\n`)),
		} {
			text := "100% (" + spelled + ") done\n"
			require.Equal(t, "100% (***) done\n", set.Mask(text), spelled)
			for cut := range len(text) {
				require.Equal(t, "100% (***) done\n", written(set, false, text[:cut], text[cut:]), "%q at %d", spelled, cut)
			}
			masked, err := io.ReadAll(set.Masking(iotest.OneByteReader(strings.NewReader(text)), false))
			require.NoError(t, err)
			require.Contains(t, string(masked), "***) done\n")
		}
	}
}

func TestBase64IsMaskedAtEveryAlignmentAndWrapping(t *testing.T) {
	digits := regexp.MustCompile(`[\w+/-]`)
	for _, value := range []string{plain, awkward, "8 bytes?"} {
		set := setOf(value)
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			for _, before := range []int{0, 1, 2, 50, 52, 53, 54, 55, 56, 57} {
				encoded := encoding.EncodeToString([]byte(strings.Repeat("u", before) + value + "\n"))
				wrapped := regexp.MustCompile(`.{76}`).ReplaceAllString(encoded, "$0\n")
				for _, text := range []string{encoded, wrapped, strings.ReplaceAll(wrapped, "\n", "\r\n")} {
					left := written(set, false, strings.Split(text, "")...)
					require.Contains(t, left, secret.Marker)
					require.LessOrEqual(t, len(digits.FindAllString(left, -1)), before*4/3+4+3, left)
					require.NotEmpty(t, set.Find(inJSON(text)))
					require.NotEmpty(t, set.Find(url.QueryEscape(text)))
				}
			}
		}
	}
}

func TestWhatIsASecret(t *testing.T) {
	dir := t.TempDir()
	pem := "-----BEGIN KEY-----\nAAAAbbbbCCCC\nDDDDeeeeFFFF\n-----END KEY-----\n"
	for _, c := range []struct{ value, text, want string }{
		{"seven77", "seven77", "seven77"},
		{"eight888", "eight888", "***"},
		{dir, dir, dir},
		{plain + "\n", plain + ".", "***."},
		{plain, plain[:15] + " is not it", plain[:15] + " is not it"},
		{"https://example.com/hooks/0123456789abcdef", "https://example.com/hooks/ is", "https://example.com/hooks/ is"},
		{"https://example.com/hooks/0123456789abcdef", "https://example.com/hooks/0123456789a...", "***..."},
		{"/home/someone/project/absent", "/home/someone/project/a.go", "/home/someone/project/a.go"},
		{plain, eachByte("%c\x00", plain), "***\x00"},
		{pem, pem, "***\n"},
		{pem, "> DDDDeeeeFFFF\n> -----END KEY-----\n>", "> ***\n> -----END KEY-----\n>"},
		{"postgres://u:long%2Fpassword@db/x", "long/password or long%2fpassword", "*** or ***"},
		{strings.Repeat(`\`, 24) + "!", strings.Repeat(`\`, 60) + "?", "***?"},
	} {
		assert.Equal(t, c.want, setOf(c.value).Mask(c.text))
	}
}

func TestOnlyThePasswordOfAPlainSettingIsASecret(t *testing.T) {
	for value, want := range map[string]string{ //nolint:gosec // They are made up.
		"a plain setting":                                    "a plain setting",
		"https://host:8080/a@b":                              "https://host:8080/a@b",
		"postgres://app:p@ss#word@a:1,b:2/db":                "postgres://app:***@a:1,b:2/db",
		"redis://:long-password@db amqp://u:another-one@mq/": "redis://:***@db amqp://u:***@mq/",
		"http://admin:short@host is short":                   "http://***@host is short",
		"http://u:pw@host":                                   "http://***host",
		"jdbc:x://db/a?password=long-password&b":             "jdbc:x://db/a?password=***&b",
	} {
		var set secret.Set
		set.AddPasswords("URL", value)
		assert.Equal(t, want, set.Mask(value))
	}
}

func TestOverlappingSecretsLeaveNothingOfEither(t *testing.T) {
	set := setOf("abcdefghij", "ghijklmnop", "abcdefghijXYZ", "cdefghij")
	const text = "<abcdefghijklmnop|abcdefghijXYZ|abcdefghijXY>"
	for cut := range len(text) {
		assert.Equal(t, "<***|***|***XY>", written(set, false, text[:cut], text[cut:]))
	}
}

func TestTheStartOfASecretAtTheEndIsMasked(t *testing.T) {
	set := setOf(plain)
	for cut := 4; cut < len(plain); cut++ {
		assert.Equal(t, "key: ***", written(set, true, "key: "+plain[:cut]))
	}
	assert.Equal(t, "it is made\n", written(set, false, "it is made\n"))
	assert.Equal(t, "***\n", written(set, false, plain[:8]+"\n"))
}

func TestAClippedSecretIsMaskedWhateverFollows(t *testing.T) {
	set := setOf(plain)
	for cut := 16; cut < len(plain); cut++ {
		for _, start := range []string{plain[:cut], eachByte("%%%02x", plain[:cut])} {
			text := "key " + start + "... is wrong"
			assert.Equal(t, "key ***... is wrong", set.Mask(text))
			assert.Equal(t, "key ***... is wrong", written(set, false, strings.Split(text, "")...))
		}
		for _, before := range []string{"", "a", "ab"} {
			assert.Equal(t, "KEY", set.Find(base64.StdEncoding.EncodeToString([]byte(before+plain[:cut]+"..."))))
		}
	}
}

func TestALineIsNotHeldForItsLastLetter(t *testing.T) {
	var out strings.Builder
	_, _ = io.WriteString(setOf(plain).Streams().To(&out), "100%\nrm\n")
	assert.Equal(t, "100%\nrm\n", out.String())
}

func TestStreamsThatInterleave(t *testing.T) {
	for cut := 1; cut < len(plain); cut++ {
		var out, errs strings.Builder
		streams := setOf(plain).Streams()
		a, b := streams.To(&out), streams.To(&errs)
		for i, piece := range []string{plain[:cut], "noise;", plain[cut:] + ";", "", plain[:cut], plain[cut:], ";"} {
			_, _ = io.WriteString([]io.Writer{a, b}[i%2], piece)
		}
		streams.End(false)
		assert.Equal(t, []string{"***;***;", "noise;***"}, []string{out.String(), errs.String()})
	}
}

func TestASeriesMasksASecretThatIsSpreadOverIt(t *testing.T) {
	for cut := 1; cut < len(plain); cut++ {
		series := setOf(plain).Series()
		first := series.Mask("a " + plain[:cut])
		if cut >= secret.MinLength {
			assert.Equal(t, "a ***", first)
		}
		assert.Equal(t, "*** b", series.Mask(plain[cut:]+" b"))
	}
}

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestOtherBytesPassUnaltered(t *testing.T) {
	data := append(noise(1<<20), `%2\\u00`...)
	for _, set := range []secret.Set{{}, setOf(plain, awkward)} {
		require.NoError(t, iotest.TestReader(set.Masking(bytes.NewReader(data[len(data)-999:]), false), data[len(data)-999:]))
		assert.True(t, string(data) == written(set, true, string(data))) //nolint:testifylint // Equal would print it all.
	}
}

func TestRefusingGivesNothingOfASecret(t *testing.T) {
	set := setOf(plain)
	got, err := io.ReadAll(set.Refusing(iotest.OneByteReader(strings.NewReader("a "+plain)), errors.New))
	require.EqualError(t, err, "KEY")
	assert.Equal(t, "a ", string(got))
	got, err = io.ReadAll(set.Refusing(strings.NewReader(plain[:15]), errors.New))
	require.NoError(t, err)
	assert.Equal(t, plain[:15], string(got))
}

func BenchmarkStreams(b *testing.B) {
	const size = 16 << 20
	var set secret.Set
	keys := base64.StdEncoding.EncodeToString(noise(size + 1500)[size:])
	for i := range 50 {
		set.AddValue("KEY", keys[i*40:][:40])
	}
	repeated := func(s string) []byte { return bytes.Repeat([]byte(s), size/len(s)) }
	for name, data := range map[string][]byte{
		"binary": noise(size), "base64": []byte(base64.StdEncoding.EncodeToString(noise(size / 4 * 3))),
		"events":  repeated(`{"type":"text","delta":"He said \"100%\".\nThen caf\u00e9 was a line of ordinary words\n"}` + "\n"),
		"secrets": repeated(keys[:40] + "\n"), "backslashes": repeated(`\`), "lines": repeated(keys[:1] + "\n"),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(size)
			for b.Loop() {
				_, _ = io.Copy(set.Streams().To(io.Discard), io.LimitReader(bytes.NewReader(data), size))
			}
		})
	}
}
