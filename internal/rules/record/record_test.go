package record_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

func TestABodyNamesAllItsFiles(t *testing.T) {
	a, b, c := record.File{Size: 1}, record.File{Size: 2}, record.File{Size: 3}
	account, verdict := record.Account{ReportFile: &a, Artifacts: []record.Artifact{{File: b}}}, record.Verdict{OutputFile: &c}
	for body, want := range map[record.Evidenced][]record.File{
		&record.Ack{Account: account, Gate: &verdict}:      {a, b, c},
		&record.Stop{Account: &account, Gate: &verdict}:    {a, b, c},
		&record.Judged{Account: account, Gate: verdict}:    {a, b, c},
		&record.Output{Work: &account, Log: &c}:            {a, b, c},
		&record.OperatorAck{Account: account}:              {a, b},
		&record.Attach{Artifact: record.Artifact{File: a}}: {a},
		&record.Doc{File: a}:                               {a},
		&record.Progress{File: a}:                          {a},
		&record.Settle{Reply: &a}:                          {a},
		&record.Stop{}:                                     nil,
		&record.Output{}:                                   nil,
		&record.Settle{}:                                   nil,
	} {
		assert.Equal(t, want, body.Files(), "%T", body)
	}
}

func TestOnlyShortTextIsInline(t *testing.T) {
	longest := strings.Repeat("x", record.MaxInline)
	for content, inline := range map[string]bool{"": true, longest: true, longest + "x": false, "\xff": false} {
		text, file, err := record.InlineOrFile(strings.NewReader(content), func(r io.Reader) (record.File, error) {
			data, err := io.ReadAll(r)
			return record.File{SHA256: chain.Sum(data), Size: int64(len(data))}, err
		})
		require.NoError(t, err)
		require.Equal(t, inline, file == nil)
		if inline {
			assert.Equal(t, content, text)
			continue
		}
		require.NoError(t, file.Verify(strings.NewReader(content)))
		assert.True(t, fault.Is(file.Verify(strings.NewReader("y"+content[1:])), fault.BadEvidence))
	}
}

func TestDeclaredArtifactsComeFirstAndOnce(t *testing.T) {
	a, b := record.Artifact{Name: "a"}, record.Artifact{Name: "b"}
	own := record.Account{Artifacts: []record.Artifact{a, b}}
	merged := own.With([]record.Artifact{b})
	assert.True(t, merged.Equal(&record.Account{Artifacts: []record.Artifact{b, a}}))
	assert.False(t, merged.Equal(&own))
}

func TestADirectiveEncodesAsTheLibraryWould(t *testing.T) {
	d := &record.Directive{Envelope: []byte(`{"a":1}`), Key: []byte("key"), Order: directive.Envelope{ID: directive.ID{1}}}
	want, err := canon.Marshal(d)
	require.NoError(t, err)
	got, err := d.Encode()
	require.NoError(t, err)
	assert.Equal(t, string(want), string(got))
	d.Share(got)
	assert.Equal(t, `{"a":1}`, string(d.Signed().Envelope))
	var again record.Directive
	require.True(t, again.Split(got))
	again.Order = d.Order
	assert.Equal(t, *d, again)
	for _, change := range [][2]string{{`{"envelope"`, `{"Envelope"`}, {`},"key"`, `} ,"key"`}, {`"key"`, `"a":1,"key"`}, {`""}}`, `""} }`}, {string(got), ``}} {
		assert.False(t, again.Split([]byte(strings.Replace(string(got), change[0], change[1], 1))), change[1])
	}

	for body, want := range map[record.Body]directive.ID{d: {1}, &record.Say{Ref: record.Ref{ID: directive.ID{2}}}: {2}, &record.Config{}: {}} {
		id, ok := record.About(body)
		assert.Equal(t, want, id)
		assert.Equal(t, want != directive.ID{}, ok)
	}
}

func TestStatusesAndOutcomes(t *testing.T) {
	var counts record.Counts
	var active, final []record.Status
	for i, status := range record.Statuses() {
		*counts.Of(status) = int64(i + 1)
		if status.Active() {
			active = append(active, status)
		}
		if status.Final() {
			final = append(final, status)
		}
	}
	assert.Equal(t, record.Counts{Staged: 1, Claimed: 2, Acked: 3, Returned: 4, Dismissed: 5, Expired: 6, Cancelled: 7}, counts)
	assert.Equal(t, []record.Status{"staged", "claimed"}, active)
	assert.Equal(t, []record.Status{"acked", "dismissed", "cancelled"}, final)
	for cause, want := range map[record.Cause]string{record.Delivered: "done", record.Nacked: "failed", record.Silence: "stopped"} {
		assert.Equal(t, want, cause.Outcome())
	}
}
