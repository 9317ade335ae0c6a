// Package sdks shows that the providers' official Go SDKs work through the gateway, given only the
// variables that a hand gets. It is a module of its own, so that irin does not depend on them.
package sdks

import (
	"context"
	"net"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genai"

	"github.com/irin/irin/internal/hand/gateway"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/internal/testkit/provider"
)

const (
	prompt  = "How many files are there?"
	command = "ls | wc -l"
	answer  = "There are three files."
)

func TestMain(m *testing.M) {
	testkit.OnlyLoopback(func() {
		os.Clearenv() // The SDKs would take up the user's own keys and settings.
		m.Run()
	})
}

type unlimited struct{}

func (unlimited) Reserve(_ context.Context, r gateway.Reservation) (int64, error) {
	return r.Output, nil
}
func (unlimited) Settle(context.Context, gateway.Reservation, gateway.Usage) error { return nil }

// throughGateway runs a test streamed and not, with a hand's variables. The model calls the shell and
// then answers. The test ends by asking for something that is refused.
func throughGateway(t *testing.T, api string, test func(t *testing.T, streamed bool)) {
	for name, streamed := range map[string]bool{"whole": false, "streamed": true} {
		t.Run(name, func(t *testing.T) {
			p := &provider.Server{Key: "made-up-key-0123456789", Script: provider.Turns(
				provider.Turn{Text: "Let me look.", Shell: command, CacheWrite: 5, Reasoning: 40},
				provider.Turn{Text: answer, CacheRead: 5, Gzip: true},
			)}
			server := httptest.NewServer(p)
			defer server.Close()
			setenv(t, provider.Env(server.URL, p.Key))
			config, err := gateway.Configure([]string{api}, nil, os.Getenv)
			require.NoError(t, err)
			l, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			g := gateway.Serve(l, config, unlimited{})
			defer g.Close()
			setenv(t, g.Env())

			test(t, streamed)

			record, bill := g.Close(), p.Bill()
			record.Entries = nil
			assert.Equal(t, gateway.Record{Calls: 2, InputTokens: bill.Input, OutputTokens: bill.Output, Refused: 1}, record)
		})
	}
}

func setenv(t *testing.T, env []string) {
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

func TestAnthropic(t *testing.T) {
	throughGateway(t, "anthropic", func(t *testing.T, streamed bool) {
		client := anthropic.NewClient()
		params := anthropic.MessageNewParams{
			Model: "scripted", MaxTokens: 4000, Thinking: anthropic.ThinkingConfigParamOfEnabled(2000),
			Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(prompt), anthropic.NewImageBlockBase64("image/png", "AAAA"))},
			Tools:    []anthropic.ToolUnionParam{{OfBashTool20250124: &anthropic.ToolBash20250124Param{}}},
		}
		ask := func() (*anthropic.Message, error) {
			if !streamed {
				return client.Messages.New(t.Context(), params)
			}
			message, stream := new(anthropic.Message), client.Messages.NewStreaming(t.Context(), params)
			for stream.Next() {
				require.NoError(t, message.Accumulate(stream.Current()))
			}
			return message, stream.Err()
		}
		first, err := ask()
		require.NoError(t, err)
		use := first.Content[1].AsToolUse()
		assert.Contains(t, string(use.Input), command)
		params.Messages = append(params.Messages, first.ToParam(), anthropic.NewUserMessage(anthropic.NewToolResultBlock(use.ID, "3", false)))
		second, err := ask()
		require.NoError(t, err)
		assert.Equal(t, answer, second.Content[0].Text)

		count, err := client.Messages.CountTokens(t.Context(), anthropic.MessageCountTokensParams{Model: params.Model, Messages: params.Messages})
		require.NoError(t, err)
		assert.Positive(t, count.InputTokens)
		models, err := client.Models.List(t.Context(), anthropic.ModelListParams{})
		require.NoError(t, err)
		assert.Len(t, models.Data, 1)

		params.Tools = []anthropic.ToolUnionParam{{OfWebSearchTool20250305: &anthropic.WebSearchTool20250305Param{}}}
		_, err = ask()
		require.ErrorContains(t, err, "irin refused this request: /tools/0/type")
	})
}

// openAIRefusal returns the message of an error that the SDK has understood.
func openAIRefusal(t *testing.T, err error) string {
	var refusal *openai.Error
	require.ErrorAs(t, err, &refusal)
	return refusal.Message
}

func TestOpenAIChat(t *testing.T) {
	throughGateway(t, "openai", func(t *testing.T, streamed bool) {
		client := openai.NewClient()
		params := openai.ChatCompletionNewParams{
			Model: "scripted", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(prompt)},
			Tools: []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "bash"})},
		}
		ask := func() (*openai.ChatCompletion, error) {
			if !streamed {
				return client.Chat.Completions.New(t.Context(), params)
			}
			sum, stream := new(openai.ChatCompletionAccumulator), client.Chat.Completions.NewStreaming(t.Context(), params)
			for stream.Next() {
				require.NotEmpty(t, stream.Current().Choices)
				require.True(t, sum.AddChunk(stream.Current()))
			}
			return &sum.ChatCompletion, stream.Err()
		}
		first, err := ask()
		require.NoError(t, err)
		call := first.Choices[0].Message.ToolCalls[0]
		assert.Contains(t, call.Function.Arguments, command)
		params.Messages = append(params.Messages, first.Choices[0].Message.ToParam(), openai.ToolMessage("3", call.ID))
		second, err := ask()
		require.NoError(t, err)
		assert.Equal(t, answer, second.Choices[0].Message.Content)

		models, err := client.Models.List(t.Context())
		require.NoError(t, err)
		assert.Len(t, models.Data, 1)

		params.N = openai.Int(3)
		_, err = ask()
		assert.Contains(t, openAIRefusal(t, err), "irin refused this request: /n")
	})
}

func TestOpenAIResponses(t *testing.T) {
	throughGateway(t, "openai", func(t *testing.T, streamed bool) {
		client := openai.NewClient()
		params := responses.ResponseNewParams{
			Model: "scripted", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String(prompt)},
			Tools: []responses.ToolUnionParam{{OfFunction: &responses.FunctionToolParam{Name: "bash"}}},
		}
		ask := func() (*responses.Response, error) {
			if !streamed {
				return client.Responses.New(t.Context(), params)
			}
			var last responses.Response
			stream := client.Responses.NewStreaming(t.Context(), params)
			for stream.Next() {
				last = stream.Current().Response
			}
			return &last, stream.Err()
		}
		first, err := ask()
		require.NoError(t, err)
		call := first.Output[1].AsFunctionCall()
		assert.Contains(t, call.Arguments, command)
		result := responses.ResponseInputItemParamOfFunctionCallOutput("3")
		result.OfFunctionCallOutput.CallID = openai.String(call.CallID)
		params.PreviousResponseID = openai.String(first.ID)
		params.Input = responses.ResponseNewParamsInputUnion{OfInputItemList: responses.ResponseInputParam{result}}
		second, err := ask()
		require.NoError(t, err)
		assert.Equal(t, answer, second.OutputText())

		count, err := client.Responses.InputTokens.Count(t.Context(), responses.InputTokenCountParams{Model: openai.String("scripted")})
		require.NoError(t, err)
		assert.Positive(t, count.InputTokens)

		params.Background = openai.Bool(true)
		_, err = ask()
		assert.Contains(t, openAIRefusal(t, err), "irin refused this request: /background")
	})
}

func TestGemini(t *testing.T) {
	throughGateway(t, "gemini", func(t *testing.T, streamed bool) {
		client, err := genai.NewClient(t.Context(), nil)
		require.NoError(t, err)
		contents := genai.Text(prompt)
		config := &genai.GenerateContentConfig{
			SystemInstruction: genai.NewContentFromText("Be brief.", genai.RoleUser),
			Tools:             []*genai.Tool{{FunctionDeclarations: []*genai.FunctionDeclaration{{Name: "bash"}}}},
		}
		ask := func() (*genai.GenerateContentResponse, error) {
			if !streamed {
				return client.Models.GenerateContent(t.Context(), "scripted", contents, config)
			}
			sum := &genai.Content{Role: genai.RoleModel}
			for chunk, err := range client.Models.GenerateContentStream(t.Context(), "scripted", contents, config) {
				if err != nil {
					return nil, err
				}
				sum.Parts = append(sum.Parts, chunk.Candidates[0].Content.Parts...)
			}
			return &genai.GenerateContentResponse{Candidates: []*genai.Candidate{{Content: sum}}}, nil
		}
		first, err := ask()
		require.NoError(t, err)
		assert.Equal(t, command, first.FunctionCalls()[0].Args["command"])
		contents = append(contents, first.Candidates[0].Content, genai.NewContentFromFunctionResponse("bash", map[string]any{"output": "3"}, genai.RoleUser))
		second, err := ask()
		require.NoError(t, err)
		assert.Equal(t, answer, second.Text())

		count, err := client.Models.CountTokens(t.Context(), "scripted", contents, nil)
		require.NoError(t, err)
		assert.Positive(t, count.TotalTokens)
		models, err := client.Models.List(t.Context(), nil)
		require.NoError(t, err)
		assert.Len(t, models.Items, 1)

		config.Tools = []*genai.Tool{{URLContext: &genai.URLContext{}}}
		_, err = ask()
		var refusal genai.APIError
		require.ErrorAs(t, err, &refusal)
		assert.Contains(t, refusal.Message, "irin refused this request: /tools/0/urlContext")
	})
}
