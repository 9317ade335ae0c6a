package alertmanager_test

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/serve/alertmanager"
)

type pairs = map[string]string

type alert struct {
	Status      string `json:"status"`
	Labels      pairs  `json:"labels"`
	Annotations pairs  `json:"annotations"`
	StartsAt    string `json:"startsAt"`
	Fingerprint string `json:"fingerprint,omitempty"`
}

type payload struct {
	Labels, Annotations pairs
	Shortened           bool
}

var disk = alert{
	Status: "firing", Labels: pairs{"alertname": "DiskFull", "instance": "host-3", "severity": "critical"},
	Annotations: pairs{"summary": "91% full"}, StartsAt: "2027-01-02T09:00:00.5Z", Fingerprint: "0a1b",
}

func read(body io.Reader) (alarms []client.Alarm, err error) {
	var clipped bytes.Buffer
	if _, err := io.Copy(alertmanager.Clip(&clipped), body); err != nil {
		return nil, err
	}
	err = alertmanager.Read(&clipped, func(a client.Alarm) error {
		alarms = append(alarms, a)
		return escalation.CheckAlarm(&a)
	})
	return alarms, err
}

// alarmOf encodes with the library that Alertmanager uses, which spends six bytes on "<".
func alarmOf(t *testing.T, change func(*alert)) (client.Alarm, payload) {
	t.Helper()
	a := disk
	change(&a)
	data, err := stdjson.Marshal(a)
	require.NoError(t, err)
	alarms, err := read(strings.NewReader(`{"alerts":[` + string(data) + `],"new":{"member":[1]}}`))
	require.NoError(t, err)
	require.Len(t, alarms, 1)
	var p payload
	require.NoError(t, stdjson.Unmarshal(alarms[0].Payload, &p))
	return alarms[0], p
}

// An ID that changed with a version would have every firing alert paid for again.
func TestAnAlertBecomesAnAlarm(t *testing.T) {
	alarm, _ := alarmOf(t, func(*alert) {})
	assert.Equal(t, "DiskFull-de9663ba1ebd4e1c", alarm.ID)
	assert.Equal(t, "DiskFull on host-3: 91% full", alarm.Reason)
	assert.JSONEq(t, `{"labels":{"alertname":"DiskFull","instance":"host-3","severity":"critical"},
		"annotations":{"summary":"91% full"},"starts_at":"2027-01-02T09:00:00.5Z"}`, string(alarm.Payload))

	bare, _ := alarmOf(t, func(a *alert) { a.Labels, a.Annotations = nil, nil })
	assert.Equal(t, "an alert is firing", bare.Reason)
	odd, _ := alarmOf(t, func(a *alert) { a.Labels = pairs{"alertname": "--$(rm) é\n" + strings.Repeat("x", 999)} })
	assert.Regexp(t, `^rmx{38}-[0-9a-f]{16}$`, odd.ID)
}

func TestWhatMakesAnotherAlarm(t *testing.T) {
	first, _ := alarmOf(t, func(*alert) {})
	for name, c := range map[string]struct {
		change func(*alert)
		same   bool
	}{
		"annotations":          {func(a *alert) { a.Annotations = pairs{"summary": "92% full"} }, true},
		"the time zone":        {func(a *alert) { a.StartsAt = "2027-01-02T10:00:00.500+01:00" }, true},
		"under a millisecond":  {func(a *alert) { a.StartsAt = "2027-01-02T09:00:00.500999Z" }, true},
		"a later start":        {func(a *alert) { a.StartsAt = "2027-01-02T09:00:00.501Z" }, false},
		"a label":              {func(a *alert) { a.Labels = pairs{"alertname": "DiskFull", "instance": "host-4"} }, false},
		"only the fingerprint": {func(a *alert) { a.Fingerprint = "0a1c" }, false},
	} {
		other, _ := alarmOf(t, c.change)
		assert.Equal(t, c.same, other.ID == first.ID, name)
	}
}

func TestSeverityIsUrgency(t *testing.T) {
	for severity, want := range map[string]string{
		"critical": "high", "CRITICAL": "high", "page": "high", "warning": "medium", "": "medium", "sev2": "medium", "info": "low", "none": "low",
	} {
		alarm, _ := alarmOf(t, func(a *alert) { a.Labels = pairs{"severity": severity} })
		assert.Equal(t, want, alarm.Urgency, severity)
	}
}

func TestNoAlertIsTooLarge(t *testing.T) {
	for _, unit := range []string{"x", "<", "😀", "\x00", `\"`} {
		alarm, p := alarmOf(t, func(a *alert) {
			a.Annotations = pairs{"description": strings.Repeat(unit, 120_000), "runbook": "https://runbooks.example/disk"}
		})
		assert.True(t, p.Shortened)
		assert.Equal(t, disk.Labels, p.Labels)
		assert.Equal(t, "https://runbooks.example/disk", p.Annotations["runbook"])
		assert.True(t, strings.HasSuffix(p.Annotations["description"], "..."), unit)
		assert.Greater(t, len(alarm.Payload), escalation.MaxPayload/2, "more was cut than need be")
	}

	many := pairs{"alertname": "Many", "severity": "info"}
	for i := range 3000 {
		many[fmt.Sprint("A", i, strings.Repeat("n", i%300))] = strings.Repeat("v", 100)
	}
	alarm, p := alarmOf(t, func(a *alert) { a.Labels = many })
	assert.True(t, p.Shortened)
	assert.Equal(t, []string{"Many", "low", "91% full"}, []string{p.Labels["alertname"], alarm.Urgency, p.Annotations["summary"]})

	whole := strings.Repeat("<", 15_000)
	_, p = alarmOf(t, func(a *alert) { a.Annotations = pairs{"description": whole} })
	assert.Equal(t, payload{disk.Labels, pairs{"description": whole}, false}, p)
}

func TestAlertsThatWereLeftOutAreAnAlarm(t *testing.T) {
	alarms, err := read(strings.NewReader(`{"alerts":[{"status":"resolved"}],"groupKey":"{}:{}","truncatedAlerts":7}`))
	require.NoError(t, err)
	require.Len(t, alarms, 1)
	assert.Regexp(t, "^AlertsLeftOut-.* left out 7 .* max_alerts", alarms[0].ID+" "+alarms[0].Reason)
}

func TestWhatIsNoWebhookIsRefused(t *testing.T) {
	for body, cause := range map[string]string{
		``:                                 "not valid JSON",
		`{"alerts":[]} {}`:                 "not valid JSON",
		`{"alerts":[{"status":"resolved"}`: "not valid JSON",
		`{}`:                               "it has no alerts",
		`[{"labels":{}}]`:                  `"/" has the wrong type`,
		`{"alerts":{}}`:                    `"/alerts" has the wrong type`,
		`{"alerts":[{"status":"firing"}]}`: `"/alerts/0" needs a startsAt`,
		`{"alerts":[{"labels":{"a":1}}]}`:  `"/alerts/0/labels/a" has the wrong type`,
		`{"alerts":[{"startsAt":"now"}]}`:  `"/alerts/0/startsAt" has the wrong type`,
		`{"a":` + strings.Repeat("[", 40):  "nested too deeply",
		`{"a":` + strings.Repeat("1", 1e6): "very long number",
	} {
		_, err := read(strings.NewReader(body))
		require.ErrorContains(t, err, cause, "%.40s", body)
		assert.Contains(t, []fault.Code{fault.Usage, "malformed_json"}, fault.Classify(err).Code)
	}
}

// Wherever the cut falls, in an escape or a character, and however the writes are split, valid JSON stays so.
func TestClipKeepsJSONValid(t *testing.T) {
	const tail = `\\\"\u00e9é😀\n`
	for shift := range len(tail) + 1 {
		body := `["` + strings.Repeat("x", 96<<10-shift) + tail + tail + `\\","kept"]`
		var clipped bytes.Buffer
		_, err := io.Copy(alertmanager.Clip(&clipped), iotest.OneByteReader(strings.NewReader(body)))
		require.NoError(t, err)
		assert.True(t, jsontext.Value(clipped.Bytes()).IsValid(), shift)
		assert.True(t, strings.HasSuffix(clipped.String(), `","kept"]`))
		assert.Less(t, clipped.Len(), len(body)-len(tail))
	}
}

// Whatever is taken for an alert must make an alarm that the rules accept, or it would block its whole group.
func FuzzRead(f *testing.F) {
	f.Add(`{"alerts":[{"status":"firing","startsAt":"9999-12-31T23:59:59-23:00","labels":{"alertname":"\u200b"}}]}`)
	f.Add(`{"alerts":[{"status":"firing","startsAt":"2027-01-02T09:00:00Z","labels":{"\ud800":"` + "\xff" + `","\ud801":"\uffff\u0000"}}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		if _, err := read(strings.NewReader(body)); err != nil {
			assert.Regexp(t, "^the request is not", err.Error())
		}
	})
}
