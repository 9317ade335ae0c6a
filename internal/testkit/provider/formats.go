package provider

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Each format returns the answer both whole and as the events of a stream.

func (a *answer) tool() string { return cmp.Or(a.Tool, a.request.Shell, "bash") }

// arguments returns the call of the shell in the form that its tool takes.
func (a *answer) arguments() string {
	if a.Tool != "" {
		return a.Shell
	}
	switch a.tool() {
	case "exec", "exec_command":
		return fmt.Sprintf(`{"cmd":%s,"yield_time_ms":30000}`, quote(a.Shell))
	case "shell":
		return fmt.Sprintf(`{"command":["bash","-c",%s]}`, quote(a.Shell))
	case "shell_command":
		return fmt.Sprintf(`{"command":%s}`, quote(a.Shell))
	}
	return fmt.Sprintf(`{"command":%s,"description":"Run a command"}`, quote(a.Shell))
}

// words returns the pieces in which the text is streamed, as JSON strings.
func (a *answer) words() (words []string) {
	for word := range strings.SplitAfterSeq(a.Text, " ") {
		if word != "" {
			words = append(words, quote(word))
		}
	}
	return words
}

// ending picks the reason for which the answer ends.
func (a *answer) ending(done, tool, capped string) string {
	switch {
	case a.capped:
		return capped
	case a.Shell != "":
		return tool
	}
	return done
}

func (a *answer) messages() (whole string, events []string) {
	add := func(kind, format string, args ...any) {
		events = append(events, fmt.Sprintf("event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, fmt.Sprintf(format, args...)))
	}
	head := fmt.Sprintf(`"id":"msg_%s","type":"message","role":"assistant","model":%s,"stop_sequence":null`, a.id, quote(a.request.Model))
	input := fmt.Sprintf(`"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d`,
		a.input-a.CacheRead-a.CacheWrite, a.CacheRead, a.CacheWrite)
	output := fmt.Sprintf(`"output_tokens":%d`, a.output)
	if a.Compaction > 0 {
		output += fmt.Sprintf(`,"iterations":[{"type":"compaction","input_tokens":%d,"output_tokens":%[1]d},{"type":"message",%s,%s}]`, a.Compaction, input, output)
	}
	add("message_start", `,"message":{%s,"content":[],"stop_reason":null,"usage":{%s,"output_tokens":1}}`, head, input)
	add("ping", "")

	var content []string
	if a.Text != "" {
		add("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`)
		for _, word := range a.words() {
			add("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":%s}`, word)
		}
		add("content_block_stop", `,"index":0`)
		content = append(content, fmt.Sprintf(`{"type":"text","text":%s}`, quote(a.Text)))
	}
	if a.Shell != "" {
		use := fmt.Sprintf(`"type":"tool_use","id":"toolu_%s","name":%q`, a.id, a.tool())
		add("content_block_start", `,"index":%d,"content_block":{%s,"input":{}}`, len(content), use)
		add("content_block_delta", `,"index":%d,"delta":{"type":"input_json_delta","partial_json":%s}`, len(content), quote(a.arguments()))
		add("content_block_stop", `,"index":%d`, len(content))
		content = append(content, fmt.Sprintf(`{%s,"input":%s}`, use, a.arguments()))
	}
	reason := a.ending("end_turn", "tool_use", "max_tokens")
	add("message_delta", `,"delta":{"stop_reason":%q,"stop_sequence":null},"usage":{%s}`, reason, output)
	add("message_stop", "")
	return fmt.Sprintf(`{%s,"content":[%s],"stop_reason":%q,"usage":{%s,%s}}`, head, strings.Join(content, ","), reason, input, output), events
}

func (a *answer) chat() (whole string, events []string) {
	head := fmt.Sprintf(`"id":"chatcmpl-%s","created":1,"model":%s`, a.id, quote(a.request.Model))
	add := func(choices, usage string) {
		if a.request.call.StreamOptions.IncludeUsage {
			choices += `,"usage":` + usage
		}
		events = append(events, fmt.Sprintf("data: {%s,\"object\":\"chat.completion.chunk\",\"choices\":%s}\n\n", head, choices))
	}
	delta := func(delta, reason string) {
		add(fmt.Sprintf(`[{"index":0,"delta":{%s},"finish_reason":%s}]`, delta, reason), "null")
	}
	usage := fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,`+
		`"prompt_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d},"completion_tokens_details":{"reasoning_tokens":%d}}`,
		a.input, a.output, a.input+a.output, a.CacheRead, a.CacheWrite, a.Reasoning)

	message := `"role":"assistant","content":` + quote(a.Text)
	delta(`"role":"assistant","content":""`, "null")
	for _, word := range a.words() {
		delta(`"content":`+word, "null")
	}
	if a.Shell != "" {
		calls := fmt.Sprintf(`"tool_calls":[{"index":0,"id":"call_%s","type":"function","function":{"name":%q,"arguments":%s}}]`, a.id, a.tool(), quote(a.arguments()))
		delta(calls, "null")
		message += "," + calls
	}
	reason := quote(a.ending("stop", "tool_calls", "length"))
	delta("", reason)
	if a.request.call.StreamOptions.IncludeUsage {
		add("[]", usage)
	}
	return fmt.Sprintf(`{%s,"object":"chat.completion","choices":[{"index":0,"message":{%s},"finish_reason":%s}],"usage":%s}`, head, message, reason, usage),
		append(events, "data: [DONE]\n\n")
}

func (a *answer) responses() (whole string, events []string) {
	add := func(kind, format string, args ...any) {
		events = append(events, fmt.Sprintf("event: response.%s\ndata: {\"type\":\"response.%[1]s\",\"sequence_number\":%d,%s}\n\n",
			kind, len(events), fmt.Sprintf(format, args...)))
	}
	head := fmt.Sprintf(`"id":"resp_%s","object":"response","created_at":1,"model":%s`, a.id, quote(a.request.Model))
	add("created", `"response":{%s,"status":"in_progress","output":[],"usage":null}`, head)

	var output []string
	if a.Text != "" {
		item, at := fmt.Sprintf(`"type":"message","id":"msg_%s","role":"assistant"`, a.id), fmt.Sprintf(`"item_id":"msg_%s","output_index":0,"content_index":0`, a.id)
		part := fmt.Sprintf(`{"type":"output_text","annotations":[],"text":%s}`, quote(a.Text))
		add("output_item.added", `"output_index":0,"item":{%s,"status":"in_progress","content":[]}`, item)
		add("content_part.added", `%s,"part":{"type":"output_text","annotations":[],"text":""}`, at)
		for _, word := range a.words() {
			add("output_text.delta", `%s,"delta":%s`, at, word)
		}
		add("output_text.done", `%s,"text":%s`, at, quote(a.Text))
		add("content_part.done", `%s,"part":%s`, at, part)
		output = append(output, fmt.Sprintf(`{%s,"status":"completed","content":[%s]}`, item, part))
		add("output_item.done", `"output_index":0,"item":%s`, output[0])
	}
	if n := len(output); a.Shell != "" && a.tool() == "exec" {
		item := fmt.Sprintf(`"type":"custom_tool_call","id":"ctc_%s","call_id":"call_%[1]s","name":"exec"`, a.id)
		add("output_item.added", `"output_index":%d,"item":{%s,"status":"in_progress","input":""}`, n, item)
		script := a.arguments()
		if a.Tool == "" {
			script = "text(await tools.exec_command(" + script + "))"
		}
		output = append(output, fmt.Sprintf(`{%s,"status":"completed","input":%s}`, item, quote(script)))
		add("output_item.done", `"output_index":%d,"item":%s`, n, output[n])
	} else if a.Shell != "" {
		item := fmt.Sprintf(`"type":"function_call","id":"fc_%s","call_id":"call_%[1]s","name":%q`, a.id, a.tool())
		add("output_item.added", `"output_index":%d,"item":{%s,"status":"in_progress","arguments":""}`, n, item)
		add("function_call_arguments.delta", `"item_id":"fc_%s","output_index":%d,"delta":%s`, a.id, n, quote(a.arguments()))
		output = append(output, fmt.Sprintf(`{%s,"status":"completed","arguments":%s}`, item, quote(a.arguments())))
		add("output_item.done", `"output_index":%d,"item":%s`, n, output[n])
	}
	status := a.ending("completed", "completed", "incomplete")
	whole = fmt.Sprintf(`{%s,"status":%q,"incomplete_details":%s,"output":[%s],"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d,`+
		`"input_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d},"output_tokens_details":{"reasoning_tokens":%d}}}`,
		head, status, a.ending("null", "null", `{"reason":"max_output_tokens"}`), strings.Join(output, ","),
		a.input, a.output, a.input+a.output, a.CacheRead, a.CacheWrite, a.Reasoning)
	add(status, `"response":%s`, whole)
	return whole, events
}

func (a *answer) gemini() (whole string, events []string) {
	chunk := func(parts []string, ending string, output, thoughts int64) string {
		return fmt.Sprintf(`{"candidates":[{"content":{"role":"model","parts":[%s]},%s"index":0}],"usageMetadata":{"promptTokenCount":%d,`+
			`"cachedContentTokenCount":%d,"candidatesTokenCount":%d,"thoughtsTokenCount":%d,"totalTokenCount":%d},"modelVersion":%s,"responseId":%q}`,
			strings.Join(parts, ","), ending, a.input, a.CacheRead, output-thoughts, thoughts, a.input+output, quote(a.request.Model), a.id)
	}
	for _, word := range a.words() { // Each chunk has a running count, which is not the bill.
		events = append(events, "data: "+chunk([]string{`{"text":` + word + `}`}, "", 1, 0)+"\r\n\r\n")
	}
	var call []string
	if a.Shell != "" {
		call = []string{fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, a.tool(), a.arguments())}
	}
	ending := fmt.Sprintf(`"finishReason":%q,`, a.ending("STOP", "STOP", "MAX_TOKENS"))
	return chunk(slices.Concat([]string{`{"text":` + quote(a.Text) + `}`}, call), ending, a.output, a.Reasoning),
		append(events, "data: "+chunk(slices.Concat([]string{`{"text":""}`}, call), ending, a.output, a.Reasoning)+"\r\n\r\n")
}
