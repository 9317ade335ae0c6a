package gateway

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// The caps of requests that have none. A model refuses one above its own limit, and the older models,
// which have the lower limits, are mostly called through Chat.
const (
	chatOutput      = 16384
	responsesOutput = 32768
)

func openAIDialect() *dialect {
	return &dialect{
		api: OpenAI, urlVariable: "OPENAI_BASE_URL", defaultURL: "https://api.openai.com/v1", basePath: "/v1",
		keys:     []headerValue{{"OPENAI_API_KEY", "Authorization", "Bearer "}},
		settings: []headerValue{{"OPENAI_ORG_ID", "Openai-Organization", ""}, {"OPENAI_PROJECT_ID", "Openai-Project", ""}},
		headers:  []string{"Openai-Beta", "Originator", "X-Openai-Internal-Codex-Responses-Lite"},
		routes: func() []route {
			responses := responsesShape()
			return []route{
				{http.MethodPost, "/chat/completions", chatShape(), &format{planChat, capChat, chatTells, readChat}},
				{http.MethodPost, "/responses", responses, &format{planResponses, capResponses, mentionsUsage, readResponses}},
				{http.MethodPost, "/responses/input_tokens", responses, nil},
				{http.MethodGet, "/models", nil, nil},
				{http.MethodGet, "/models/*", nil, nil},
			}
		},
	}
}

// openAIMembers adds what Chat and Responses have in common.
func openAIMembers(m members) members {
	m["model"] = func(r *request) error {
		if err := mark("model", anything)(r); err != nil {
			return err
		}
		model := strings.ToLower(r.text("model"))
		if slices.ContainsFunc([]string{"-search", "deep-research", ":online"}, func(s string) bool { return strings.Contains(model, s) }) {
			return r.refused(fmt.Sprintf("%q searches the web", model))
		}
		return nil
	}
	m["service_tier"] = oneOf("auto default flex") // The others cost more than the model's price.
	return m.with(`temperature top_p top_logprobs parallel_tool_calls metadata store user safety_identifier
		prompt_cache_key prompt_cache_retention prompt_cache_options`)
}

func chatShape() rule {
	part := closed(members{
		"type":        oneOf("text refusal image_url input_audio file"),
		"image_url":   closed(members{"url": dataURL}.with("detail")),
		"file":        closed(members{"file_data": dataURL, "file_id": never(stored)}.with("filename")),
		"input_audio": closed(members{}.with("data format")),
	}.with("text refusal cache_control prompt_cache_breakpoint"))

	return closed(openAIMembers(members{
		"max_tokens":            mark("max_tokens", anything),
		"max_completion_tokens": mark("max_completion_tokens", anything),
		"stream":                mark("stream", only("it must be true or false", "true", "false")),
		"stream_options":        mark("stream_options", closed(members{"include_usage": mark("include_usage", anything)}.with("include_obfuscation"))),
		"messages":              each(open(members{"content": textOr(each(part)), "audio": never(stored)})),
		"tools":                 each(closed(members{"type": oneOf("function custom")}.with("function custom cache_control"))),
		"n":                     only(several, "1"),
		"modalities":            each(oneOf("text")),
		"web_search_options":    never(fetches),
	}).with(`tool_choice functions function_call response_format reasoning_effort verbosity stop seed logprobs logit_bias
		frequency_penalty presence_penalty top_k min_p repetition_penalty`))
}

func planChat(r *request) error {
	if string(r.raw("stream")) == "true" && string(r.raw("include_usage")) != "true" {
		r.set("stream_options", "include_usage", "true")
		r.hideUsage = true
	}
	return r.askOutput(chatOutput, "max_tokens", "max_completion_tokens")
}

// capChat keeps to the name that the hand used, since not every model or server knows both.
func capChat(r *request, granted int64) {
	old := r.raw("max_tokens") != nil
	if old {
		r.setCount("", "max_tokens", granted)
	}
	if !old || r.raw("max_completion_tokens") != nil {
		r.setCount("", "max_completion_tokens", granted)
	}
}

type cacheDetails struct {
	Read  tokens `json:"cached_tokens"`
	Write tokens `json:"cache_write_tokens"`
}

// openAIUsage goes by the total where that is more, because some servers leave reasoning out of the output.
func openAIUsage(input, output, total tokens, cache cacheDetails) Usage {
	return Usage{Input: int64(input), CacheRead: int64(cache.Read), CacheWrite: int64(cache.Write), Output: max(int64(output), int64(total)-int64(input))}
}

type chatChunk struct {
	Choices []struct {
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage *struct {
		Input  *tokens      `json:"prompt_tokens"`
		Output tokens       `json:"completion_tokens"`
		Total  tokens       `json:"total_tokens"`
		Cache  cacheDetails `json:"prompt_tokens_details"`
	} `json:"usage"`
}

const chatEnd = "[DONE]"

func chatTells(t *tally, event []byte) bool {
	return string(event) == chatEnd || mentionsUsage(t, event)
}

func readChat(t *tally, event []byte) {
	var chunk chatChunk
	if string(event) == chatEnd {
		t.final = t.final || t.used.Output > 0
	} else if decode(event, &chunk) && chunk.Usage != nil && chunk.Usage.Input != nil {
		t.used = openAIUsage(*chunk.Usage.Input, chunk.Usage.Output, chunk.Usage.Total, chunk.Usage.Cache)
		// Some servers begin with the input alone, or put a running count in every chunk.
		if t.final = t.used.Output > 0; len(chunk.Choices) > 0 {
			t.final = chunk.Choices[0].FinishReason != ""
		}
	}
}

// isUsageChunk reports whether a line of a Chat stream is the one that include_usage adds.
func isUsageChunk(line []byte) bool {
	var chunk chatChunk
	event, ok := bytes.CutPrefix(line, []byte("data:"))
	return ok && mentionsUsage(nil, event) && decode(event, &chunk) && chunk.Usage != nil && len(chunk.Choices) == 0
}

func responsesShape() rule {
	var tool rule
	tools := each(func(r *request) error { return tool(r) })
	tool = open(members{
		"type":        oneOf("function custom namespace local_shell shell apply_patch computer computer_use_preview tool_search"),
		"tools":       tools,
		"environment": textOr(open(members{"type": oneOf("local")})), // A shell may also be one of the provider's.
	})

	parts := textOr(each(open(members{
		"type": oneOf(`input_text output_text text refusal reasoning_text summary_text encrypted_content
			input_image input_audio input_file computer_screenshot`),
		"image_url": dataURL, "audio_url": dataURL, "file_data": dataURL, "file_url": never(fetches), "file_id": never(stored),
	})))
	itemType := mark("item", oneOf(`message reasoning function_call function_call_output custom_tool_call custom_tool_call_output
		local_shell_call local_shell_call_output shell_call shell_call_output apply_patch_call apply_patch_call_output
		computer_call computer_call_output tool_search_call tool_search_output additional_tools configuration_update
		agent_message compaction compaction_trigger context_compaction item_reference`))
	item := open(members{"type": itemType, "role": mark("role", anything), "content": parts, "output": parts, "tools": tools})

	return closed(openAIMembers(members{
		"max_output_tokens":    mark("max_output_tokens", anything),
		"previous_response_id": mark("previous_response_id", anything),
		"context_management":   mark("context_management", each(open(members{"type": oneOf("compaction")}))),
		"input": textOr(each(func(r *request) error {
			delete(r.marks, "item")
			delete(r.marks, "role")
			err := item(r)
			// An item with neither a type nor a role is a reference too.
			r.refers = r.refers || r.text("item") == "item_reference" || r.raw("item") == nil && r.raw("role") == nil
			return err
		})),
		"instructions": textOr(never("it must be a string")),
		"tools":        tools,
		"tool_choice":  textOr(open(members{"type": oneOf("function custom allowed_tools shell apply_patch computer computer_use_preview"), "tools": tools})),
		"background":   only("it lets the provider work on after the run", "false"),
		"conversation": never(stored),
		"prompt":       never(stored),
	}).with("stream stream_options include reasoning text truncation max_tool_calls image client_metadata"))
}

func planResponses(r *request) error {
	r.compacts = r.raw("context_management") != nil
	return r.askOutput(responsesOutput, "max_output_tokens")
}

func capResponses(r *request, granted int64) { r.setCount("", "max_output_tokens", granted) }

type response struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Error  struct {
		Code string `json:"code"`
	} `json:"error"`
	Usage *struct {
		Input  *tokens      `json:"input_tokens"`
		Output tokens       `json:"output_tokens"`
		Total  tokens       `json:"total_tokens"`
		Cache  cacheDetails `json:"input_tokens_details"`
	} `json:"usage"`
}

func readResponses(t *tally, event []byte) {
	var e struct {
		response
		Type     string    `json:"type"`
		Response *response `json:"response"`
	}
	if !decode(event, &e) {
		return
	}
	t.began = t.began || e.Type == "response.output_item.added"
	r := cmp.Or(e.Response, &e.response)
	ended := slices.Contains([]string{"completed", "incomplete", "failed"}, cmp.Or(strings.TrimPrefix(e.Type, "response."), r.Status))
	if u := r.Usage; ended && u != nil && u.Input != nil {
		t.used, t.final = openAIUsage(*u.Input, u.Output, u.Total, u.Cache), true
		if len(r.ID) <= 8*maxName {
			t.id = r.ID
		}
	} else if ended && t.events <= opening { // These come in the stream, though before the model has started.
		t.rejected = slices.Contains([]string{"rate_limit_exceeded", "insufficient_quota", "context_length_exceeded"}, r.Error.Code)
		t.noOutput = t.failed && !t.began
	}
}
