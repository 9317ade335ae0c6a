package text_test

import (
	"os/exec"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/base/text"
)

const hostile = "é\x1b[2J\u202e\u2028\u009b\x7f\U000e0041"

func TestEscaping(t *testing.T) {
	const shown = `é\x1b[2J\u202e\u2028\u009b\x7f\U000e0041`
	assert.Equal(t, shown+`\r\n\t\xff`, text.Line(hostile+"\r\n\t\xff"))
	assert.Equal(t, shown+"\n\t\\r", text.Block(hostile+"\r\n\t\r"))

	data, err := json.Marshal(hostile)
	require.NoError(t, err)
	escaped := text.JSON(string(data))
	assert.Equal(t, escaped, text.Line(escaped))
	assert.JSONEq(t, string(data), escaped)
}

func TestFormats(t *testing.T) {
	for want, got := range map[string]string{
		"5m": text.Duration(300_000), "24h": text.Duration(86_400_000), "1h10m": text.Duration(4_200_000),
		"1.5s": text.Duration(1500), "1m10s": text.Duration(70_400), "2027-01-02T09:00:00Z": text.Time(1798880400999),
		"1 run": text.Count(1, "run"), "0 runs": text.Count(0, "run"),
		"日本語です": text.Clip("日本語です", 5), "日本...": text.Clip("日本語ですね", 5),
	} {
		assert.Equal(t, want, got)
	}
}

func TestShellReadsAWordBack(t *testing.T) {
	for _, word := range []string{"", "plain", "a b", "it's", "$(echo x) `echo x` *", "~", "a\nb\\", hostile} {
		out, err := exec.Command("sh", "-c", "printf '[%s]' "+text.ShellWord(word)).Output()
		require.NoError(t, err)
		assert.Equal(t, "["+word+"]", string(out))
	}
}

func TestFieldsStayText(t *testing.T) {
	var fields text.Fields
	fields.Add("job", "%s", "one\nstatus  acked")
	fields.Add("empty", "")
	assert.Equal(t, "job  one\n     status  acked\n", fields.String())
}
