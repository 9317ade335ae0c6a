package provider

import (
	"bytes"
	"cmp"
	"encoding/json" // It is lax about case and duplicates, as a provider may be.
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
)

// A call has the members that matter of all the APIs' requests.
type call struct {
	Model               string `json:"model"`
	Stream              bool   `json:"stream"`
	MaxTokens           int64  `json:"max_tokens"`
	MaxCompletionTokens int64  `json:"max_completion_tokens"`
	MaxOutputTokens     int64  `json:"max_output_tokens"`
	Previous            string `json:"previous_response_id"`
	Thinking            struct {
		Budget int64 `json:"budget_tokens"`
	} `json:"thinking"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	GenerationConfig struct {
		MaxOutputTokens int64 `json:"maxOutputTokens"`
	} `json:"generationConfig"`
}

// shellTools are the names that the agents give their shells. Codex's exec takes JavaScript that calls one.
var shellTools = []string{"Bash", "bash", "run_shell_command", "exec", "exec_command", "shell_command", "shell"}

func readRequest(r *http.Request) (Request, error) {
	body, err := io.ReadAll(r.Body)
	request := Request{URL: r.URL.RequestURI(), Header: r.Header, Body: body}
	if err != nil || r.Method != http.MethodPost {
		return request, err
	}
	c := &request.call
	if err := json.Unmarshal(body, c); err != nil {
		return request, err
	}
	request.Model, request.Stream = c.Model, c.Stream
	request.Cap = cmp.Or(c.MaxCompletionTokens, c.MaxTokens, c.MaxOutputTokens, c.GenerationConfig.MaxOutputTokens)
	request.survey()

	switch path := r.URL.Path; path {
	case "/v1/messages":
		request.API = "messages"
		if budget := c.Thinking.Budget; budget != 0 && (budget < 1024 || budget >= c.MaxTokens) {
			return request, errors.New("thinking.budget_tokens must be at least 1024, and less than max_tokens")
		}
	case "/v1/chat/completions":
		request.API = "chat"
	case "/v1/responses":
		request.API = "responses"
		if request.Cap != 0 && request.Cap < 16 {
			return request, errors.New("max_output_tokens must be at least 16")
		}
	default:
		model, method, _ := strings.Cut(strings.TrimPrefix(path, "/v1beta/models/"), ":")
		if method == "generateContent" || method == "streamGenerateContent" {
			request.API, request.Model, request.Stream = "gemini", model, method != "generateContent"
		}
	}
	return request, nil
}

// survey goes over the strings of a request. It counts a token for each four bytes of them, and
// finds the shell tool and the tools' results.
func (r *Request) survey() {
	decoder := json.NewDecoder(bytes.NewReader(r.Body))
	before, size := "", 0
	for {
		token, err := decoder.Token()
		if err != nil {
			r.input = int64(size)/4 + 3
			return
		}
		s, _ := token.(string)
		switch {
		case before == "name" && r.Shell == "" && slices.Contains(shellTools, s):
			r.Shell = s
		case before == "type" && (s == "tool_result" || strings.HasSuffix(s, "_call_output")), before == "role" && s == "tool", s == "functionResponse":
			r.Step++
		}
		before, size = s, size+len(s)
	}
}
