package producer_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/producer"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/record"
)

func TestSentinelOutput(t *testing.T) {
	t.Parallel()
	reasons := func(texts ...string) (alarms []record.Alarm) {
		for _, text := range texts {
			alarms = append(alarms, record.Alarm{Reason: text, Urgency: "medium"})
		}
		return alarms
	}
	for output, want := range map[string][]record.Alarm{
		"":                         nil,
		" \r\n\n":                  nil,
		"[WARN] disk\r\nis full\n": reasons("[WARN] disk\nis full"),
		"caf\xe9":                  reasons("caf\ufffd"),
		"\xff\xfeh\x00i\x00":       reasons("hi"),
		"\ufeff{\"reason\":\"a\"}\r\n\r\n{\n \"reason\": \"b\"\n}": reasons("a", "b"),
		`{"reason":"a","id":null,"urgency":null}`:                  reasons("a"),
		`{"reason":"a","id":"x","urgency":"high","payload":[0.5]}`: {{ID: "x", Reason: "a", Urgency: "high", Payload: []byte("[0.5]")}},
	} {
		alarms, err := producer.ParseAlarms([]byte(output))
		require.NoError(t, err, "%q", output)
		assert.Equal(t, want, alarms, "%q", output)
	}

	for _, long := range []string{"a", "é", "😀"} {
		alarms, err := producer.ParseAlarms([]byte(strings.Repeat(long, 10_000)))
		require.NoError(t, err)
		assert.NoError(t, escalation.CheckAlarm(&alarms[0]), "long text is cut to fit")
	}
}

func TestBadSentinelOutputGivesNoAlarm(t *testing.T) {
	t.Parallel()
	const valid = `{"reason":"a"}` + "\n"
	for output, cause := range map[string]string{
		`{}`:                                   "needs a reason",
		`{"reason":"a","urgency":"HIGH"}`:      "low, medium or high",
		`{"reason":"a","tenant":"globex"}`:     "tenant",
		`{"reason":"a","id":17}`:               "id",
		`{"reason":"a","reason":"b"}`:          "duplicate",
		`{"reason":"a","payload":{"ns":2e18}}`: "too large",
		"and then prose":                       "alarm 2",
		strings.Repeat(valid, 100):             "over 100 alarms",
		`{"reason":"a","payload":"` + strings.Repeat("x", 16<<10) + `"}`: "16 KiB",
	} {
		alarms, err := producer.ParseAlarms([]byte(valid + output))
		require.ErrorContains(t, err, cause)
		assert.Empty(t, alarms)
	}
}
