package gateway

import (
	"errors"
	"net/http"
	"strings"
)

// leastThinking is the smallest thinking budget that the Messages API takes.
const leastThinking = 1024

func anthropicDialect() *dialect {
	return &dialect{
		api: Anthropic, urlVariable: "ANTHROPIC_BASE_URL", defaultURL: "https://api.anthropic.com",
		keys:    []headerValue{{"ANTHROPIC_API_KEY", "X-Api-Key", ""}, {"ANTHROPIC_AUTH_TOKEN", "Authorization", "Bearer "}},
		headers: []string{"Anthropic-Version", "Anthropic-Beta", "X-App"},
		query:   []string{"beta", "limit", "after_id", "before_id"},
		routes: func() []route {
			shape := messagesShape()
			return []route{
				{http.MethodPost, "/v1/messages", shape, &format{planMessages, capMessages, mentionsUsage, readMessages}},
				{http.MethodPost, "/v1/messages/count_tokens", shape, nil},
				{http.MethodGet, "/v1/models", nil, nil},
				{http.MethodGet, "/v1/models/*", nil, nil},
			}
		},
	}
}

func messagesShape() rule {
	tool := open(members{"type": oneOf(`custom bash_* text_editor_* memory_* computer_* computer_toolset_*
		tool_search_tool_regex tool_search_tool_regex_* tool_search_tool_bm25 tool_search_tool_bm25_*`)})

	var block rule
	blocks := textOr(each(func(r *request) error { return block(r) }))
	block = open(members{
		"type": oneOf(`text image document search_result thinking redacted_thinking tool_use tool_result compaction
			server_tool_use tool_search_tool_result tool_search_tool_search_result tool_search_tool_result_error
			tool_reference tool_addition tool_removal`),
		"content": blocks,
		// A search result's source is a string, which is only a label.
		"source": textOr(inline(closed(members{
			"type": oneOf("base64 text content"), "url": never(fetches), "file_id": never(stored), "content": blocks,
			"media_type": mark("media type", anything), "data": mark("media data", anything),
		}))),
		// A tool can also be defined in the middle of a conversation.
		"tool":         open(members{"type": oneOf("tool_reference tool_definition"), "definition": tool}),
		"tool_changes": blocks,
	})

	editType := oneOf("clear_tool_uses_* clear_thinking_* compact_*")
	edit := open(members{"type": func(r *request) error {
		err := mark("edit", editType)(r)
		r.compacts = r.compacts || strings.HasPrefix(r.text("edit"), "compact")
		return err
	}})

	return closed(members{
		"model":              mark("model", anything),
		"max_tokens":         mark("max_tokens", anything),
		"thinking":           open(members{"budget_tokens": mark("budget_tokens", anything)}),
		"messages":           each(open(members{"content": blocks})),
		"system":             blocks,
		"tools":              each(tool),
		"context_management": closed(members{"edits": each(edit)}),
		"speed":              oneOf("standard"),
		"mcp_servers":        never(fetches),
		"container":          never(stored),
		"fallbacks":          never("it lets another model answer than the one that was reserved for"),
	}.with(`stream temperature top_k top_p stop_sequences tool_choice metadata cache_control compaction diagnostics
		output_config output_format service_tier inference_geo`))
}

func planMessages(r *request) error {
	if r.raw("max_tokens") == nil {
		return errors.New("max_tokens is missing")
	}
	if err := r.askOutput(1, "max_tokens"); err != nil { // 0 asks for no answer, only for a warm cache.
		return err
	}
	thinking, err := r.count("budget_tokens")
	if thinking > 0 {
		r.minOutput = min(r.output, leastThinking+1)
	}
	return err
}

func capMessages(r *request, granted int64) {
	if granted == r.output {
		return
	}
	r.setCount("", "max_tokens", granted)
	if thinking, _ := r.count("budget_tokens"); thinking >= granted {
		r.setCount("", "budget_tokens", max(leastThinking, granted*3/4))
	}
}

type messagesUsage struct {
	Type       string          `json:"type"`
	Input      tokens          `json:"input_tokens"`
	CacheRead  tokens          `json:"cache_read_input_tokens"`
	CacheWrite tokens          `json:"cache_creation_input_tokens"`
	Output     *tokens         `json:"output_tokens"`
	Iterations []messagesUsage `json:"iterations"`
}

func (m *messagesUsage) usage() Usage {
	u := Usage{Input: int64(m.Input) + int64(m.CacheRead) + int64(m.CacheWrite), CacheRead: int64(m.CacheRead), CacheWrite: int64(m.CacheWrite)}
	if m.Output != nil {
		u.Output = int64(*m.Output)
	}
	return u
}

func readMessages(t *tally, event []byte) {
	var e struct {
		Type    string         `json:"type"`
		Usage   *messagesUsage `json:"usage"`
		Message struct {
			Usage *messagesUsage `json:"usage"`
		} `json:"message"`
		Delta struct {
			StopReason string `json:"stop_reason"`
		} `json:"delta"`
	}
	if !decode(event, &e) {
		return
	}
	m := e.Usage
	switch e.Type {
	case "message_start":
		m = e.Message.Usage
	case "content_block_start", "content_block_delta":
		t.began = true
	case "error": // Before any content, the figures of message_start are the last ones.
		t.final = t.final || !t.began && t.events <= opening
	}
	if m == nil {
		return
	}
	// Each figure is a total so far, and a later event may leave out those that have not changed.
	was, now := t.used, m.usage()
	uncached := max(was.Input-was.CacheRead-was.CacheWrite, int64(m.Input))
	now.CacheRead, now.CacheWrite = max(was.CacheRead, now.CacheRead), max(was.CacheWrite, now.CacheWrite)
	now.Input, now.Output = uncached+now.CacheRead+now.CacheWrite, max(was.Output, now.Output)
	t.used = now
	t.final = m.Output != nil && (e.Type == "message" || e.Type == "message_delta" && e.Delta.StopReason != "")

	if len(m.Iterations) > 0 {
		t.beside = Usage{}
	}
	for _, iteration := range m.Iterations {
		if iteration.Type != "message" { // The totals cover only those.
			t.beside = t.beside.plus(iteration.usage())
		}
	}
}
