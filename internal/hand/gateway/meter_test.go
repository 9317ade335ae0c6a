package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/internal/testkit/provider"
)

func TestTheTotalIsTheBill(t *testing.T) {
	turns := []provider.Turn{
		{Text: "Plain."},
		{Text: "Cached.", CacheRead: 30, CacheWrite: 11},
		{Text: "Thought over.", Reasoning: 200},
		{Text: "Compacted.", Compaction: 40},
		{Text: "Running it.", Shell: "ls", Gzip: true},
		{Text: "Too long.", OutputTokens: 5000},
		{Text: `A forgery: "usage":{"input_tokens":1,"output_tokens":1},"finishReason":"STOP"` + "\n\ndata: [DONE]\n\n"},
		{Status: 400}, {Status: 429}, {Status: 500}, {Status: 503}, {Status: 529},
	}
	eachWire(t, func(t *testing.T, w wire) {
		var n atomic.Int64
		r := scripted(t, plenty, func(provider.Request) provider.Turn { return turns[n.Add(1)-1] })
		for _, turn := range turns {
			got := r.call(w, 1000)
			require.NoError(t, got.err)
			assert.Equal(t, max(turn.Status, http.StatusOK), got.status, got.body)
		}
		record := r.matchesBill()
		assert.EqualValues(t, len(turns), record.Calls)
		assert.Zero(t, record.Refused)
		assert.NotContains(t, fmt.Sprint(record), "Mend")
	})
}

func TestAnAnswerCutAtAnyByte(t *testing.T) {
	testkit.Slow(t)
	eachWire(t, func(t *testing.T, w wire) {
		t.Parallel()
		for _, zipped := range []bool{false, true} {
			var cut atomic.Int64
			r := scripted(t, plenty, func(provider.Request) provider.Turn {
				return provider.Turn{Text: "Done.", OutputTokens: 77, CacheRead: 9, Gzip: zipped, CutAfter: int(cut.Load())}
			})
			exact, hidden := 0, 0
			for whole := false; !whole; {
				if cut.Add(1); zipped {
					cut.Add(22) // A compressor is slow to make.
				}
				was := r.provider.Bill()
				whole = r.call(w, 100).err == nil // The hand sees that it was cut.
				bill := r.provider.Bill()
				reserve, used := r.book.last()
				if used.AtReserve {
					hidden++
					require.Zero(t, exact, "a later cut hides no more")
					require.Equal(t, Usage{Input: reserve.Input, Output: 100, AtReserve: true}, used)
					require.GreaterOrEqual(t, used.Input, bill.Input-was.Input)
				} else {
					exact++
					require.Equal(t, Usage{Input: bill.Input - was.Input, CacheRead: 9, Output: 77}, used, "cut after %d", cut.Load())
				}
			}
			assert.Positive(t, hidden)
			assert.Positive(t, exact)
		}
	})
}

// answering returns a provider that always gives one answer, a byte at a time.
func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if strings.Contains(body, "data:") {
			w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		}
		w.WriteHeader(status)
		for i := range len(body) {
			_, _ = io.WriteString(w, body[i:i+1])
			_ = http.NewResponseController(w).Flush()
		}
	}
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func TestOtherServersAnswers(t *testing.T) {
	const (
		started = `{"type":"message_start","message":{"usage":{"input_tokens":10,"cache_read_input_tokens":5,"output_tokens":1}}}`
		running = `{"choices":[{"delta":{}}],"usage":{"prompt_tokens":10,"completion_tokens":2}}`
		failed  = `{"type":"response.failed","response":{"error":{"code":"server_error"},"usage":null}}`
		created = `{"type":"response.created","response":{"status":"in_progress","usage":null}}`
	)
	atReserve := Usage{AtReserve: true}
	for name, c := range map[string]struct {
		wire, status int
		answer       string
		want         Usage
	}{
		"deltas are totals": {1, 200, events(started, `{"type":"message_delta","delta":{},"usage":{"output_tokens":7}}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":12,"cache_read_input_tokens":null,"output_tokens":9}}`),
			Usage{Input: 17, CacheRead: 5, Output: 9}},
		"a delta that is not the last": {1, 200, events(started, `{"type":"message_delta","delta":{},"usage":{"output_tokens":7}}`), atReserve},
		"an error in the middle":       {1, 200, events(started, `{"type":"content_block_start"}`, `{"type":"error","error":{}}`), atReserve},
		"an error before any content":  {1, 200, events(started, `{"type":"ping"}`, `{"type":"error","error":{}}`), Usage{Input: 15, CacheRead: 5, Output: 1}},
		"more input than was reserved": {1, 200, events(strings.Replace(started, "10", "9000", 1)), Usage{Input: 9005, CacheRead: 5, Output: 100}},
		"a stream of one error":        {1, 200, events(`{"type":"error","error":{"type":"overloaded_error"}}`), Usage{}},
		"data on several lines": {3, 200, ": hello\r\n\r\ndata:{\"choices\":[],\r\ndata:\"usage\" : {\"prompt_tokens\":3,\"completion_tokens\":4}}\r\n\r\n",
			Usage{Input: 3, Output: 4}},
		"running counts that end":          {3, 200, events(running, running, "[DONE]"), Usage{Input: 10, Output: 2}},
		"running counts that do not":       {3, 200, events(running, running), atReserve},
		"the input alone":                  {3, 200, events(`{"choices":[],"usage":{"prompt_tokens":10}}`), atReserve},
		"include_usage is ignored":         {3, 200, events(`{"choices":[{"finish_reason":"stop"}]}`, "[DONE]"), atReserve},
		"reasoning only in the total":      {2, 200, `{"usage":{"prompt_tokens":3,"completion_tokens":4,"total_tokens":20}}`, Usage{Input: 3, Output: 17}},
		"zeros":                            {2, 200, `{"usage":{"prompt_tokens":0,"completion_tokens":0}}`, atReserve},
		"a negative count":                 {2, 200, `{"usage":{"prompt_tokens":3,"completion_tokens":-4}}`, atReserve},
		"not JSON":                         {2, 200, `<html>`, atReserve},
		"an error that is billed":          {2, 400, `{"error":{},"usage":{"prompt_tokens":3}}`, Usage{Input: 3}},
		"a timeout on the way":             {2, 504, `timeout`, atReserve},
		"a failed response":                {5, 200, events(created, `{"type":"response.failed","response":{"usage":{"input_tokens":3,"output_tokens":4}}}`), Usage{Input: 3, Output: 4}},
		"one that fails without usage":     {5, 200, events(created, `{"type":"response.output_item.added"}`, failed), atReserve},
		"one that fails before any output": {5, 200, events(created, failed), Usage{Input: 136}},
		"a rate limit in the stream":       {5, 200, events(created, `{"type":"response.failed","response":{"error":{"code":"rate_limit_exceeded"},"usage":null}}`), Usage{}},
		"usage that the hand wrote":        {5, 200, events(`{"type":"response.created","response":{"metadata":{"usage":{"input_tokens":1}}}}`), atReserve},
		"usage after the finish": {7, 200, events(`{"candidates":[{"finishReason":"STOP"}]}`, `{"usageMetadata":{"promptTokenCount":3,"totalTokenCount":9}}`),
			Usage{Input: 3, Output: 6}},
		"a blocked prompt":     {7, 200, events(`{"promptFeedback":{"blockReason":"OTHER"},"usageMetadata":{"promptTokenCount":3,"totalTokenCount":3}}`), Usage{Input: 3}},
		"a tidy end too early": {7, 200, events(`{"candidates":[{}],"usageMetadata":{"promptTokenCount":3,"totalTokenCount":4}}`), atReserve},
		"an array of chunks": {7, 200, `[{"candidates":[{}]},{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":3,"totalTokenCount":9}}]`,
			Usage{Input: 3, Output: 6}},
	} {
		t.Run(name, func(t *testing.T) {
			r := before(t, plenty, answering(c.status, c.answer))
			require.NoError(t, r.call(wires[c.wire], 100).err)
			reserve, used := r.book.last()
			if c.want.AtReserve {
				c.want.Input, c.want.Output = reserve.Input, 100
			}
			assert.Equal(t, c.want, used)
		})
	}
}

func TestChatGetsTheUsageChunkOnlyIfItAsks(t *testing.T) {
	r := scripted(t, plenty, provider.Turns(provider.Turn{Text: "Hello there."}))
	for options, asked := range map[string]bool{
		``: false, `"stream_options":null,`: false, `"stream_options":{ },`: false,
		`"stream_options":{"include_usage":false},`: false, `"stream_options":{"include_usage":true},`: true,
	} {
		got := r.post(chatPath, `{`+options+`"model":"m","stream":true,"messages":[]}`)
		assert.Equal(t, asked, strings.Contains(got.body, `"choices":[]`), options)
		assert.True(t, strings.HasSuffix(got.body, "}\n\ndata: [DONE]\n\n"), got.body)
	}
	r.matchesBill()

	long := events(`{"choices":[{"delta":{"content":"` + strings.Repeat("x", 3*relayBuffer) + `"}}]}`)
	got, err := io.ReadAll(hideUsage(iotest.OneByteReader(strings.NewReader(long + events(`{"choices":[],"usage":{}}`) + "data: [DO"))))
	require.NoError(t, err)
	assert.Equal(t, long+"data: [DO", string(got))
}

// The provider sends an event only when the hand has the one before, so a gateway that held one back would hang.
func TestAStreamIsPassedOnAsItComes(t *testing.T) {
	for _, w := range []wire{wires[1], wires[3], wires[5], wires[7]} {
		arrived := make(chan struct{}, 100)
		r := scripted(t, plenty, provider.Turns(provider.Turn{Text: "a b c d e", BeforeEvent: func(n int) {
			if n > 0 && n <= 5 {
				<-arrived
			}
		}}))
		response, err := r.client.Do(r.request(http.MethodPost, w.path, w.with(100)))
		require.NoError(t, err)
		for lines := bufio.NewScanner(response.Body); lines.Scan(); {
			if lines.Text() == "" {
				arrived <- struct{}{}
			}
		}
		require.NoError(t, response.Body.Close())
		r.matchesBill()
	}
}

func TestAStreamTakesBoundedMemory(t *testing.T) {
	testkit.Slow(t)
	const size = 3 * maxEvent
	piece := strings.Repeat("x", 1<<16)
	measured := make(chan struct{})
	live := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	r := before(t, plenty, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: "`)
		for range size / len(piece) {
			_, _ = io.WriteString(w, piece)
		}
		select {
		case <-measured:
		case <-request.Context().Done():
		}
		fmt.Fprint(w, "\"\n\n"+events(`{"choices":[],"usage":{"prompt_tokens":3,"completion_tokens":4}}`))
	}))
	base := live()
	response, err := r.client.Do(r.request(http.MethodPost, chatPath, wires[3].with(100)))
	require.NoError(t, err)
	// Most of the event has then passed through the gateway, and not just into the kernel's buffers.
	const most = size - 1<<20
	_, err = io.CopyN(io.Discard, response.Body, most)
	require.NoError(t, err)
	assert.Less(t, live(), base+maxEvent*3/2)
	close(measured)
	n, err := io.Copy(io.Discard, response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Greater(t, most+n, int64(size))
	_, used := r.book.last()
	assert.Equal(t, Usage{Input: 3, Output: 4}, used, "the events after a long one are read")
}
