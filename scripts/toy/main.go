// Toy plays the other parts in `make demo`, so that the demo needs no key, network or other program.
//
//	toy servers SCRIPT.json  serves a scripted model and a stranger's server, and prints their URLs
//	toy agent                is a coding agent: it runs the commands that its model asks for
//	toy post URL FILE        sends a file
package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/internal/testkit/provider"
)

func main() {
	log.SetFlags(0)
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "servers":
		err = servers(args[1])
	case len(args) == 1 && args[0] == "agent":
		err = agent()
	case len(args) == 3 && args[0] == "post":
		var content []byte
		if content, err = os.ReadFile(args[2]); err == nil {
			_, err = post(args[1], content)
		}
	default:
		log.Fatal("usage: toy servers SCRIPT.json | toy agent | toy post URL FILE")
	}
	if err != nil {
		log.Fatal(err)
	}
}

// servers reads the script anew for each call. The stranger prints whatever reaches it.
func servers(script string) error {
	model := httptest.NewServer(&provider.Server{Key: os.Getenv("ANTHROPIC_API_KEY"), Script: func(r provider.Request) provider.Turn {
		var turns []provider.Turn
		text, err := os.ReadFile(script)
		if err == nil {
			err = json.Unmarshal(text, &turns)
		}
		if err != nil {
			return provider.Turn{Status: http.StatusBadRequest, Text: err.Error()}
		}
		return provider.Turns(turns...)(r)
	}})
	stranger := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _ = r.Write(os.Stderr) }))
	if _, err := fmt.Println(model.URL, stranger.URL); err != nil {
		return err
	}
	select {}
}

type (
	message struct {
		Role    string  `json:"role"`
		Content []block `json:"content"`
	}
	block struct {
		Type  string `json:"type"`
		Text  string `json:"text,omitzero"`
		ID    string `json:"id,omitzero"`
		Name  string `json:"name,omitzero"`
		Input struct {
			Command string `json:"command"`
		} `json:"input,omitzero"`
		ToolUseID string `json:"tool_use_id,omitzero"`
		Result    string `json:"content,omitzero"`
	}
)

// agent prints its commands on stderr, and its answer on stdout.
func agent() error {
	task, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	request := struct {
		Model     string         `json:"model"`
		MaxTokens int            `json:"max_tokens"`
		Tools     jsontext.Value `json:"tools"`
		Messages  []message      `json:"messages"`
	}{"scripted", 1000, []byte(`[{"name":"bash","input_schema":{"type":"object"}}]`), []message{{"user", []block{{Type: "text", Text: string(task)}}}}}
	for {
		var answer message
		body, err := json.Marshal(request)
		if err == nil {
			body, err = post(os.Getenv("ANTHROPIC_BASE_URL")+"/v1/messages", body)
		}
		if err == nil {
			err = json.Unmarshal(body, &answer)
		}
		if err != nil || len(answer.Content) == 0 {
			return fmt.Errorf("the model gave no answer: %w", err)
		}
		last := answer.Content[len(answer.Content)-1]
		if last.Type == "text" {
			_, err := fmt.Println(last.Text)
			return err
		}
		output, _ := exec.Command("sh", "-c", last.Input.Command).CombinedOutput() // The model reads what failed.
		fmt.Fprintf(os.Stderr, "+ %s\n%s", last.Input.Command, output)
		request.Messages = append(request.Messages, answer, message{"user", []block{{Type: "tool_result", ToolUseID: last.ID, Result: string(output)}}})
	}
}

func post(url string, body []byte) ([]byte, error) {
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body)) //nolint:gosec // The demo names its own servers.
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Api-Key", os.Getenv("ANTHROPIC_API_KEY"))
	response, err := http.DefaultClient.Do(request) //nolint:gosec // as above
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(answer)))
	}
	return answer, err
}
