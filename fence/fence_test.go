package fence_test

import (
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/text"
)

func read(input io.Reader) ([]fence.Proposal, error) {
	var batch fence.Batch
	if err := batch.Read("in", input); err != nil {
		return nil, err
	}
	return batch.Check("acme")
}

func codeOf(t *testing.T, err error) fence.Code {
	t.Helper()
	refusal, ok := errors.AsType[*fence.Error](err)
	require.True(t, ok, "not a refusal: %v", err)
	return refusal.Code
}

// utf16BE spells ASCII as UTF-16, with its mark.
func utf16BE(ascii string) string {
	return "\xfe\xff\x00" + strings.Join(strings.Split(ascii, ""), "\x00")
}

func TestBrokenUTF16IsNotRepaired(t *testing.T) {
	_, err := read(strings.NewReader(utf16BE(proposal)))
	require.NoError(t, err)
	_, err = read(strings.NewReader(strings.Replace(utf16BE(proposal), "\x00F", "\xd8\x00", 1)))
	assert.Equal(t, fence.MalformedJSON, codeOf(t, err))
}

func TestBatchNamesItsFirstBadItem(t *testing.T) {
	bad := strings.Replace(proposal, `"Act"`, `"act"`, 1)
	proposals, err := read(strings.NewReader(strings.Repeat(proposal+"\n", 40) + strings.Repeat(bad+"\n", 40)))
	assert.Nil(t, proposals)
	assert.Equal(t, fence.BadVerdict, codeOf(t, err))
	assert.ErrorContains(t, err, "in, item 41, line 281:")
}

func TestSizeIsThatOfTheCanonicalForm(t *testing.T) {
	canonical, err := canon.Normalize([]byte(proposal))
	require.NoError(t, err)
	grown := func(n int) []byte {
		return []byte(strings.Replace(proposal, "Find", "Find"+strings.Repeat(`\u0061`, n-len(canonical)), 1))
	}
	_, err = fence.Check(grown(fence.MaxProposal), "acme")
	require.NoError(t, err)
	_, err = fence.Check(grown(fence.MaxProposal+1), "acme")
	assert.Equal(t, fence.TooLarge, codeOf(t, err))
}

func TestFailedReadIsNoRefusal(t *testing.T) {
	_, err := read(io.MultiReader(strings.NewReader(proposal), iotest.ErrReader(fs.ErrClosed)))
	assert.ErrorIs(t, err, fs.ErrClosed)
}

func TestValidName(t *testing.T) {
	for name, want := range map[string]bool{
		"a": true, "0._-Z": true, strings.Repeat("a", 64): true,
		"": false, ".a": false, "-a": false, "a b": false, "a\n": false, "é": false, strings.Repeat("a", 65): false,
	} {
		assert.Equal(t, want, fence.ValidName(name), "%q", name)
	}
}

func TestCorpusThatTestsNothingIsRefused(t *testing.T) {
	const start = `[{"name":"n","tenant":"acme",`
	for _, corpus := range []string{
		`[]`, `{}`, start + `"expect":"reject"}]`, start + `"expect":"maybe","text":""}]`,
		start + `"expect":"accept","text":"","code":"too_large"}]`, start + `"expect":"reject","text":"","cdoe":"x"}]`,
	} {
		_, err := fence.ReadCorpus(strings.NewReader(corpus))
		assert.Error(t, err, corpus)
	}
}

// Any input is refused with a code, or gives proposals that pass again as they would be signed.
func FuzzBatch(f *testing.F) {
	for _, seed := range []string{
		proposal, proposal + proposal, "\ufeff" + proposal, utf16BE(proposal), "So:\r\n```json\r\n" + proposal + "\r\n```\r\n",
		"```json\n", "[1 2]", `{"scope":{"allowed_actions":[["read"]]}}`, `{"job":"\ud800","job":1}`, "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		proposals, err := read(strings.NewReader(input))
		if err != nil {
			require.NotEmpty(t, codeOf(t, err))
			require.Equal(t, err.Error(), text.Line(err.Error()), "a message must be safe to print")
			return
		}
		require.NotEmpty(t, proposals)
		for _, p := range proposals {
			if p.Verdict != fence.Dismiss {
				require.Equal(t, "acme", p.Scope.Tenant)
				require.Subset(t, []fence.Action{"read", "report", "notify", "review", "escalate"}, p.Scope.AllowedActions)
			}
			data, err := canon.Marshal(p)
			require.NoError(t, err)
			again, err := fence.Check(data, "acme")
			require.NoError(t, err)
			require.Equal(t, p, again)
		}
	})
}
