package gateway

import (
	"bufio"
	"bytes"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxEvent bounds what is kept of one event, or of an answer that is not a stream. A longer one is
// passed on all the same, but is not read.
const maxEvent = 16 << 20

// tokens is a provider's count. One that is negative or absurd does not decode.
type tokens uint32

// A tally is what an answer has said of its usage so far.
type tally struct {
	used     Usage
	beside   Usage // billed, but not part of the provider's totals
	ended    bool  // the model has finished
	final    bool  // the figures are the last ones
	rejected bool  // the stream reports an error in place of an answer, which is not billed
	began    bool  // the model has started an answer or a thought
	noOutput bool  // the provider failed before that, and gave no figures
	failed   bool  // the latest event is the provider's report of an error
	events   int
	id       string // by which a later call can continue from this one
}

func (u Usage) plus(v Usage) Usage {
	return Usage{Input: u.Input + v.Input, CacheRead: u.CacheRead + v.CacheRead, CacheWrite: u.CacheWrite + v.CacheWrite, Output: u.Output + v.Output}
}

func decode(event []byte, into any) bool {
	return json.Unmarshal(event, into, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) == nil
}

// mentionsUsage reports whether an event has a member named usage that is not null.
func mentionsUsage(_ *tally, event []byte) bool {
	for {
		// The search is fastest from a letter that is rare in JSON.
		_, rest, found := bytes.Cut(event, []byte(`usage"`))
		if !found || !bytes.HasPrefix(rest, []byte(":null")) {
			return found
		}
		event = rest
	}
}

// A meter reads the usage from an answer that is written to it, however that is cut up.
type meter struct {
	tally
	format *format
	stream bool // of server-sent events

	line, data []byte // the unfinished line and event
	tooLong    bool
	midLine    bool // of a line that is too long to keep
}

func (m *meter) Write(p []byte) (int, error) {
	if !m.stream {
		m.data = m.keep(m.data, p)
		return len(p), nil
	}
	for line := range bytes.Lines(p) {
		if line[len(line)-1] != '\n' {
			m.line = m.keep(m.line, line)
			m.midLine = m.midLine || m.tooLong && string(line) != "\r"
			break
		}
		if len(m.line) > 0 {
			line, m.line = m.keep(m.line, line), m.line[:0]
		}
		if !m.midLine {
			m.readLine(line)
		}
		m.midLine = false
	}
	return len(p), nil
}

func (m *meter) keep(kept, more []byte) []byte {
	if m.tooLong = m.tooLong || len(kept)+len(more) > maxEvent; m.tooLong {
		return kept[:0]
	}
	return append(kept, more...)
}

func (m *meter) readLine(line []byte) {
	if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
		m.data = m.keep(m.data, data)
	} else if len(line) <= 2 && len(bytes.TrimSpace(line)) == 0 {
		m.readEvent(bytes.TrimSpace(m.data))
		m.data, m.tooLong = m.data[:0], false
	}
}

func (m *meter) readEvent(event []byte) {
	if len(event) == 0 && !m.tooLong {
		return
	}
	m.events++
	// Each API says so at the start of the event, so most need not be decoded.
	start := event[:min(len(event), 32)]
	m.failed = (m.events <= opening || bytes.Contains(start, []byte("error")) || bytes.Contains(start, []byte("failed"))) && isError(event)
	m.rejected = m.events == 1 && m.failed
	if m.events <= opening || m.format.tells(&m.tally, event) {
		m.format.read(&m.tally, event)
	}
}

// opening is the most events that a stream has if it fails before any output.
const opening = 4

func isError(event []byte) bool {
	var e struct {
		Type  string    `json:"type"`
		Error *struct{} `json:"error"`
	}
	return decode(event, &e) && (e.Type == "error" || e.Type == "response.failed" || e.Error != nil)
}

// usage ends the answer and returns what the call counts as. billable says whether the provider may
// have worked on a call for which it gave no figures.
func (m *meter) usage(reserve Reservation, billable bool) Usage {
	var chunks []jsontext.Value
	switch {
	case m.stream:
		m.readLine(m.line)
		m.readLine(nil)
	case bytes.HasPrefix(m.data, []byte("[")) && decode(m.data, &chunks): // Gemini's stream without alt=sse
		for _, chunk := range chunks {
			m.readEvent(chunk)
		}
	default:
		m.format.read(&m.tally, m.data)
	}

	used := m.used.plus(m.beside)
	used.CacheRead = min(used.CacheRead, used.Input)
	used.CacheWrite = min(used.CacheWrite, used.Input-used.CacheRead)
	switch {
	case m.final && used.Input > 0, !billable, m.rejected:
	case m.noOutput:
		used = Usage{Input: reserve.Input}
	case used.Input <= reserve.Input && used.Output <= reserve.Output:
		used = Usage{Input: reserve.Input, Output: reserve.Output, AtReserve: true}
	default: // The answer began by showing that the reserve was too low.
		used.Input, used.Output = max(used.Input, reserve.Input), max(used.Output, reserve.Output)
	}
	return used
}

// A usageHider leaves out of a Chat stream the chunk that only the gateway asked for. That chunk has
// no choices, and many a program takes the first choice of every chunk.
type usageHider struct {
	from   *bufio.Reader
	ready  bytes.Buffer
	hiding bool
	err    error
}

func hideUsage(from io.Reader) io.Reader {
	return &usageHider{from: bufio.NewReaderSize(from, relayBuffer)}
}

func (h *usageHider) Read(p []byte) (int, error) {
	for h.err == nil && (h.ready.Len() == 0 || h.hasLine()) {
		line, err := h.from.ReadSlice('\n')
		if err != bufio.ErrBufferFull { //nolint:errorlint // It is bufio's own, and never wrapped.
			h.err = err
		}
		endsHidden := h.hiding && len(bytes.TrimSpace(line)) == 0
		if h.hiding = isUsageChunk(line); !h.hiding && !endsHidden {
			h.ready.Write(line)
		}
	}
	if h.ready.Len() == 0 {
		return 0, h.err
	}
	return h.ready.Read(p)
}

// hasLine reports whether another line can be had without waiting.
func (h *usageHider) hasLine() bool {
	buffered, _ := h.from.Peek(h.from.Buffered())
	return bytes.IndexByte(buffered, '\n') >= 0
}
