package gateway

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/internal/testkit/provider"
)

func TestRefusedBodies(t *testing.T) {
	const unlisted, twice, spelled, whole = "not on the gateway's list", "given twice", "must be spelled", "whole number"
	block := func(s string) string { return `"messages":[{"role":"user","content":[` + s + `]}]` }
	item := func(s string) string { return `"input":[` + s + `]` }
	r := scripted(t, plenty, provider.Turns())
	var refused int64
	for _, api := range []struct {
		path, start string
		cases       map[string]string
	}{
		{messagesPath, `{"model":"m","max_tokens":10,`, map[string]string{ //nolint:gosec // These tokens are no credentials.
			`"max_tokens":99999`: twice, `"max_t\u006fkens":99999`: twice, `"Max_Tokens":99999`: spelled, `"maxTokens":9`: spelled,
			`"max_toKens":9`: spelled, `"max_to\u212Aens":99999`: "odd name", `"model\u0000":"dear"`: "odd name",
			`"stream":true} {"max_tokens":9`: "goes on after", `"stream":true,`: "not valid JSON", `"messages":[{"content":[`: "not valid JSON",
			`"mcp_servers":[{"url":"https://x.test"}]`: fetches, `"container":"c"`: stored, `"fallbacks":"default"`: "another model",
			`"speed":"fast"`: unlisted, `"api_base":"https://x.test"`: unlisted, `"thinking":[{"budget_tokens":1}]`: "must be an object",
			`"tools":[{"type":"web_fetch_20250910"}]`: unlisted, `"tools":{"type":"web_search_20250305"}`: unlisted,
			`"tools":[[{"type":"mcp_toolset"}]]`: "must be an object", `"tools":[{"type":"code_execution_20250825"}]`: unlisted,
			`"tools":[{"type":"custom","TYPE":"web_fetch_20250910"}]`: spelled, `"tools":[{"type":"bash_*x"}]`: unlisted,
			block(`{"type":"image","source":{"type":"url"}}`):                                              unlisted,
			block(`{"type":"tool_result","content":[{"type":"image","source":{"url":"https://x.test"}}]}`): fetches,
			block(`{"source":{"type":"content","content":[{"source":{"file_id":"f"}}]}}`):                  stored,
			block(`{"type":"tool_addition","tool":{"definition":{"type":"web_fetch_20250910"}}}`):          unlisted,
			block(`{"type":"compaction","tool_changes":[{"tool":{"definition":{"type":"mcp_toolset"}}}]}`): unlisted,
		}},
		{chatPath, `{`, map[string]string{
			`"model":"gpt-4o-search-preview"`: "searches the web", `"model":"a/b:online"`: "searches the web",
			`"stream":true`: "must name a model", `"model":7`: "must name a model", `"model":"m\n"`: "must name a model",
		}},
		{chatPath, `{"model":"m",`, map[string]string{
			`"n":2`: several, `"n":"2"`: several, `"best_of":9`: unlisted, `"plugins":[{"id":"web"}]`: unlisted, `"stream":"true"`: "true or false",
			`"max_tokens":-1`: whole, `"max_tokens":1e9`: whole, `"max_tokens":"9"`: whole, `"max_tokens":18446744073709551617`: whole,
			`"web_search_options":{}`: fetches, `"service_tier":"priority"`: unlisted, `"tools":[{"type":"web_search"}]`: unlisted,
			`"stream_options":{"include_usage":true,"include_usage":false}`:      twice,
			block(`{"type":"image_url","image_url":{"url":"https://x.test/a"}}`): fetches,
			block(`{"type":"image_url","image_url":"https://x.test/a"}`):         "must be an object",
			block(`{"video_url":{"url":"https://x.test/a"}}`):                    unlisted,
			block(`{"type":"file","file":{"file_data":"https://x.test/a.pdf"}}`): fetches,
		}},
		{responsesPath, `{"model":"m",`, map[string]string{
			`"background":true`: "after the run", `"conversation":"c"`: stored, `"prompt":{"id":"p"}`: stored,
			`"tools":[{"type":"mcp"}]`: unlisted, `"tools":[{"type":"web_search"}]`: unlisted, `"tool_choice":{"type":"web_search_preview"}`: unlisted,
			`"tools":[{"type":"namespace","tools":[{"type":"mcp"}]}]`:                            unlisted,
			`"tools":[{"type":"shell","environment":{"type":"container_auto"}}]`:                 unlisted,
			item(`{"type":"additional_tools","tools":[{"type":"mcp"}]}`):                         unlisted,
			item(`{"type":"mcp_approval_response"}`):                                             unlisted,
			item(`{"role":"user","content":[{"type":"input_file","file_url":"http://x.test"}]}`): fetches,
			item(`{"type":"function_call_output","output":[{"image_url":"https://x.test"}]}`):    fetches,
			item(`{"type":"computer_call_output","output":{"image_url":"https://x.test"}}`):      fetches,
		}},
		{geminiPath, `{`, map[string]string{
			`"tools":[{"urlContext":{}}]`: unlisted, `"tools":{"functionDeclarations":[],"google_search":{}}`: unlisted,
			`"generationConfig":{"candidate_count":8}`: several, `"generationConfig":{},"generation_config":{}`: twice,
			`"generationConfig":[{}]`: "must be an object", `"cached_content":"c"`: stored, `"model":"models/dear"`: "different models",
			`"systemInstruction":{"parts":[{"file_data":{"file_uri":"https://x.test"}}]}`:            fetches,
			`"contents":[{"parts":[{"functionResponse":{"parts":[{"fileData":{"fileUri":"x"}}]}}]}]`: fetches,
		}},
		{"/gemini/v1beta/models/m:countTokens", `{`, map[string]string{`"generateContentRequest":{"contents":{"parts":{"fileData":{}}}}`: fetches}},
		{messagesPath + "/count_tokens", `{"model":"m",`, map[string]string{block(`{"source":{"url":"https://x.test"}}`): fetches}},
	} {
		for member, why := range api.cases {
			got := r.post(api.path, api.start+member+"}")
			assert.Equal(t, http.StatusBadRequest, got.status, member)
			assert.Contains(t, got.body, why, member)
			refused++
		}
	}
	assert.Empty(t, r.provider.Requests())
	assert.Equal(t, refused, r.Close().Refused)
}

// What a tool takes and gives is the hand's own business, whatever it looks like.
func TestToolsMayTalkAboutAnything(t *testing.T) {
	const data = `{"type":"web_fetch_20250910","url":"https://x.test","source":{"type":"url"},"fileData":{},"naïve":"\ud83d","n":2}`
	r := scripted(t, plenty, provider.Turns())
	for path, body := range map[string]string{
		messagesPath:  `{"model":"m","max_tokens":9,"tools":[{"name":"t","input_schema":%s},{"type":"bash_20250124"}],"messages":[{"content":[{"type":"tool_use","input":%[1]s}]}]}`,
		chatPath:      `{"model":"m","max_tokens":9,"n":1,"tools":[{"type":"function","function":{"parameters":%s}}]}`,
		responsesPath: `{"model":"m","max_output_tokens":99,"background":false,"tools":[{"type":"function","parameters":%s}]}`,
		geminiPath:    `{"generationConfig":{"maxOutputTokens":9},"contents":[{"parts":[{"functionCall":{"args":%s}},{"functionResponse":{"response":%[1]s}}]}]}`,
	} {
		body = fmt.Sprintf(body, data)
		got := r.post(path, body)
		require.Equal(t, http.StatusOK, got.status, got.body)
		assert.Equal(t, body, string(r.lastRequest().Body))
	}
}

// A lax parser finds the gateway's cap in whatever the gateway lets through.
func FuzzTheProviderReadsTheCap(f *testing.F) {
	for _, w := range wires {
		f.Add(w.with(9000))
	}
	f.Add(`{"generation_config":null,"contents":[]}`)
	var routes []route
	for _, api := range []API{Anthropic, OpenAI, Gemini} {
		routes = append(routes, slices.DeleteFunc(dialectOf(api).routes(), func(r route) bool { return r.format == nil })...)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, route := range routes[:4] {
			r, err := parse([]byte(body), route.shape)
			if err != nil || route.format.plan(r) != nil || r.output <= 2000 {
				continue
			}
			route.format.setCap(r, 2000)
			edited, length := r.edited()
			sent, err := io.ReadAll(edited)
			require.NoError(t, err)
			require.Len(t, sent, int(length))
			type caps struct {
				A int64 `json:"max_tokens"`
				B int64 `json:"max_completion_tokens"`
				C int64 `json:"max_output_tokens"`
				D int64 `json:"maxOutputTokens"`
			}
			var read struct {
				caps
				Camel caps `json:"generationConfig"`
				Snake caps `json:"generation_config"`
			}
			require.True(t, json.Valid(sent), "%s", sent)
			if json.Unmarshal(sent, &read) == nil {
				require.EqualValues(t, 2000, max(read.A, read.B, read.C, read.D, read.Camel.C, read.Camel.D, read.Snake.C, read.Snake.D), "%s", sent)
			}
		}
	})
}

func TestOnlyListedRoutes(t *testing.T) {
	r := scripted(t, plenty, provider.Turns())
	for _, route := range []string{
		"POST /anthropic/v1/files", "POST /anthropic/v1/messages/batches", "GET " + messagesPath, "DELETE /openai/v1/models/m",
		"POST /anthropic/v1/messages/", "POST /anthropic//v1/messages", "POST /anthropic/v1/%6dessages", "POST /anthropic/v1/messages;x",
		"POST /anthropic/v1/messages/../files", "GET /anthropic/v1/models/..", "GET /anthropic/v1/models/..%2Ffiles", "GET /openai/v1/models/",
		"GET /openai/v1/responses/resp_1", "POST /openai/v1/responses/compact", "POST /v1/messages", "POST /gemini/upload/v1beta/files",
		"POST /gemini/v1beta/models/m:batchGenerateContent", "POST /gemini/v1beta/models/a/b:generateContent", "GET /gemini/v1beta/models/m:generateContent",
	} {
		method, path, _ := strings.Cut(route, " ")
		assert.Equal(t, http.StatusNotFound, r.do(r.request(method, path, wires[0].with(9))).status, route)
	}
	socket := r.request(http.MethodGet, responsesPath, "")
	socket.Header.Set("Upgrade", "websocket")
	assert.Equal(t, http.StatusUpgradeRequired, r.do(socket).status)
	assert.Empty(t, r.provider.Requests())

	for _, path := range []string{"/anthropic/v1/models", "/openai/v1/models", "/gemini/v1beta/models"} {
		assert.Contains(t, r.do(r.request(http.MethodGet, path, "")).body, "scripted")
	}
	assert.Contains(t, r.post(messagesPath+"/count_tokens", `{"model":"m"}`).body, "input_tokens")
	assert.Empty(t, r.book.reserved, "those are free")
	assert.Equal(t, http.StatusOK, r.do(r.request(http.MethodHead, "/anthropic/api/hello", "")).status)
}

func TestOnlyTheStandInKey(t *testing.T) {
	r := scripted(t, plenty, provider.Turns())
	other := start(t, plenty, r.config)
	for name, change := range map[string]func(*http.Request){
		"none":          func(q *http.Request) { q.Header.Del("Authorization") },
		"its own":       func(q *http.Request) { q.Header.Set("Authorization", "Bearer sk-its-own") },
		"the real one":  func(q *http.Request) { q.Header.Set("Authorization", "Bearer "+realKey) },
		"another run's": func(q *http.Request) { q.Header.Set("Authorization", "Bearer "+other.key) },
		"a second":      func(q *http.Request) { q.Header.Add("X-Api-Key", "sk-its-own") },
		"in the query":  func(q *http.Request) { q.URL.RawQuery = "key=its-own" },
	} {
		request := r.request(http.MethodPost, geminiPath, "{}")
		change(request)
		assert.Equal(t, http.StatusUnauthorized, r.do(request).status, name)
	}
	assert.Empty(t, r.provider.Requests())
	assert.NotContains(t, fmt.Sprint(r.Record()), "its-own")
}

func TestOnlyListedHeadersAndParameters(t *testing.T) {
	r := scripted(t, plenty, provider.Turns())
	for path, want := range map[string]string{
		messagesPath + "?beta=true&x=1": "/v1/messages?beta=true",
		geminiStream + "&key=" + r.key + "&fields=candidates&generationConfig.candidateCount=8": "/v1beta/models/m:streamGenerateContent?alt=sse",
		geminiPath + "?alt=proto": "/v1beta/models/m:generateContent",
	} {
		body, headers := "{}", []string{"X-Goog-Api-Key"}
		if strings.HasPrefix(path, messagesPath) {
			body, headers = wires[0].with(9), []string{"Anthropic-Beta", "X-Api-Key"}
		}
		request := r.request(http.MethodPost, path, body)
		for _, name := range []string{"Anthropic-Beta", "Cookie", "X-Http-Method-Override", "X-Goog-Fieldmask", "Openai-Project", "Accept-Encoding", "Accept"} {
			request.Header.Set(name, "x")
		}
		require.Equal(t, http.StatusOK, r.do(request).status)
		sent := r.lastRequest()
		assert.Equal(t, want, sent.URL)
		assert.ElementsMatch(t, append(headers, "Accept-Encoding", "Content-Length", "Content-Type", "User-Agent"), slices.Collect(maps.Keys(sent.Header)))
		assert.Equal(t, "gzip", sent.Header.Get("Accept-Encoding"))
		assert.NotContains(t, fmt.Sprint(sent.Header), r.key)
	}
}

func TestBodiesAreBoundedAndPlain(t *testing.T) {
	testkit.Slow(t)
	r := scripted(t, plenty, provider.Turns())
	zipped := r.request(http.MethodPost, chatPath, wires[2].with(9))
	zipped.Header.Set("Content-Encoding", "gzip")
	assert.Equal(t, http.StatusUnsupportedMediaType, r.do(zipped).status)

	conn, err := net.Dial("tcp", r.address)
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: x\r\nX-Api-Key: %s\r\nContent-Length: %d\r\n\r\n", chatPath, r.key, maxRequest+1)
	answer, _ := io.ReadAll(io.LimitReader(conn, 12))
	assert.Equal(t, "HTTP/1.1 413", string(answer), "it is refused before it is sent")

	unsized := func(body string) reply {
		request := r.request(http.MethodPost, chatPath, body)
		request.ContentLength = -1
		return r.do(request)
	}
	unsized(strings.Repeat(" ", maxRequest+1)) // The connection may break before the answer is read.
	assert.Empty(t, r.provider.Requests())
	for range 4 {
		assert.Equal(t, http.StatusOK, unsized(wires[2].with(9)).status, "the room is given back")
	}
	assert.Equal(t, http.StatusBadRequest, r.post(messagesPath, `{"system":`+strings.Repeat(`{"content":`, 20_000)).status)
	assert.EqualValues(t, 4, r.Close().Refused)
}

func TestTheRealKeyIsMasked(t *testing.T) {
	echo := "the key " + realKey + " or " + base64.StdEncoding.EncodeToString([]byte(realKey)) + " or " + strings.ReplaceAll(realKey, "-", `\u002d`)
	for _, body := range []string{echo, events(`"` + echo + `"`)} {
		r := before(t, plenty, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("X-Request-Id", realKey)
			w.Header().Set("X-Echo", realKey)
			answering(http.StatusOK, body)(w, request)
		}))
		got := r.call(wires[3], 9)
		assert.Equal(t, 3, strings.Count(got.body, "***"), got.body)
		assert.Equal(t, "***", got.header.Get("X-Request-Id"))
		assert.NotContains(t, fmt.Sprint(got, r.Env(), r.Close()), realKey[len(realKey)-8:])
	}
}

func TestRedirectsAreNeitherFollowedNorPassedOn(t *testing.T) {
	var reached atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer elsewhere.Close()
	for _, status := range []int{301, 302, 307, 308} {
		r := scripted(t, plenty, provider.Turns(provider.Turn{Status: status, Text: elsewhere.URL}))
		got := r.call(wires[0], 9)
		assert.Equal(t, http.StatusBadGateway, got.status)
		assert.NotContains(t, fmt.Sprint(got), elsewhere.URL)
		assert.Contains(t, r.Trouble().Message, "redirects are not followed; check ANTHROPIC_BASE_URL")
		r.matchesBill()
	}
	assert.False(t, reached.Load())
}
