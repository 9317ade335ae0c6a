// Package provider is a scripted model API for tests and demos. One [Server] speaks Anthropic's
// Messages, OpenAI's Chat and Responses, and Gemini, streamed and not, and keeps its own bill. It
// shares no code with the gateway, so that each can check the other.
package provider

import (
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
)

// A Turn is one answer of the model.
type Turn struct {
	Text  string `json:"text,omitzero"`
	Shell string `json:"shell,omitzero"` // a command for the agent's shell tool, after the text
	// Tool, if set, is called in place of the shell, and Shell is its whole input: JSON, or JavaScript for Codex's exec.
	Tool string `json:"tool,omitzero"`

	// Status, if set, makes the answer an error that is not billed. Text is then its message, or where it redirects to.
	Status int `json:"status,omitzero"`

	// OutputTokens is what the model would like to use, by default one for four bytes. It stops at the request's cap.
	OutputTokens int64 `json:"output_tokens,omitzero"`
	// Reasoning is a part of the output, and the caches are parts of the input, as far as those go.
	Reasoning  int64 `json:"reasoning,omitzero"`
	CacheRead  int64 `json:"cache_read,omitzero"`
	CacheWrite int64 `json:"cache_write,omitzero"`
	// Compaction is the input, and also the output, of a step that Messages bills beside its totals.
	Compaction int64 `json:"compaction,omitzero"`

	Gzip bool `json:"gzip,omitzero"` // if the request allows it
	// CutAfter breaks the connection after so many bytes of the body. The whole answer is billed.
	CutAfter int `json:"cut_after,omitzero"`
	// BeforeEvent, if set, is called before each event of a stream is written, with its number from 0.
	BeforeEvent func(n int) `json:"-"`
}

// A Request is a call that came with the right key.
type Request struct {
	API    string // "messages", "chat", "responses" or "gemini"
	URL    string // its path and query
	Header http.Header
	Body   []byte

	Model  string
	Stream bool
	Cap    int64  // on the output, or 0
	Shell  string // the name of the shell tool that it offers, if any
	Step   int    // how many results of tools it holds

	input int64
	call  call
}

// Turns returns a script that goes by the steps that an agent has taken, so that a retry does not
// advance it. The last turn repeats. A request on the side, which offers no shell, gets a short text.
func Turns(turns ...Turn) func(Request) Turn {
	usesShell := slices.ContainsFunc(turns, func(t Turn) bool { return t.Shell != "" })
	return func(r Request) Turn {
		if len(turns) == 0 || usesShell && r.Shell == "" {
			return Turn{Text: "OK"}
		}
		return turns[min(r.Step, len(turns)-1)]
	}
}

// A Bill is what the provider would charge for.
type Bill struct {
	Calls, Input, Output  int64
	CacheRead, CacheWrite int64 // parts of Input
}

// A Server is an [http.Handler] for all the APIs.
type Server struct {
	Key    string
	Script func(Request) Turn

	mu       sync.Mutex
	bill     Bill
	requests []Request
	stored   map[string]int64 // the tokens of each response, by its ID
}

// Env returns the variables that lead a client of any of the APIs to a server.
func Env(url, key string) []string {
	return []string{
		"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=" + key,
		"OPENAI_BASE_URL=" + url + "/v1", "OPENAI_API_KEY=" + key,
		"GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_API_KEY=" + key,
	}
}

// Bill returns the bill so far. A call is on it before its answer begins.
func (s *Server) Bill() Bill {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bill
}

// Requests returns every request that came with the right key, whatever its path.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// SetKey changes the key of a server that is serving.
func (s *Server) SetKey(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Key = key
}

func (s *Server) takes(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return key == s.Key
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	key := cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if !s.takes(key) {
		if strings.HasPrefix(r.URL.Path, "/v1beta/") {
			fail(w, http.StatusBadRequest, "API key not valid. (API_KEY_INVALID)")
		} else {
			fail(w, http.StatusUnauthorized, "Incorrect API key provided: "+key)
		}
		return
	}
	request, err := readRequest(r)
	s.mu.Lock()
	s.requests = append(s.requests, request)
	request.input += s.stored[request.call.Previous]
	s.mu.Unlock()

	switch path := r.URL.Path; {
	case err != nil:
		fail(w, http.StatusBadRequest, err.Error())
	case request.API != "":
		s.answer(w, request)
	case strings.HasSuffix(path, "/count_tokens"), strings.HasSuffix(path, "/input_tokens"), strings.HasSuffix(path, ":countTokens"):
		fmt.Fprintf(w, `{"input_tokens":%d,"totalTokens":%[1]d}`, request.input)
	case strings.HasSuffix(path, "/models"):
		fmt.Fprint(w, `{"object":"list","data":[{"id":"scripted","type":"model","object":"model"}],"has_more":false,"models":[{"name":"models/scripted"}]}`)
	default:
		fail(w, http.StatusNotFound, "no such route")
	}
}

func fail(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error","error":{"type":"api_error","message":%s}}`, quote(message)) //nolint:gosec // It is JSON, and no page.
}

func (s *Server) answer(w http.ResponseWriter, r Request) {
	turn := s.Script(r)
	if turn.Status != 0 {
		if turn.Status/100 == 3 {
			w.Header().Set("Location", turn.Text)
		}
		w.Header().Set("Retry-After", "0")
		fail(w, turn.Status, cmp.Or(turn.Text, http.StatusText(turn.Status)))
		return
	}
	a := s.charge(r, turn)
	var whole string
	var events []string
	switch r.API {
	case "messages":
		whole, events = a.messages()
	case "chat":
		whole, events = a.chat()
	case "responses":
		whole, events = a.responses()
	default:
		whole, events = a.gemini()
	}
	if r.Stream {
		w.Header().Set("Content-Type", "text/event-stream")
	} else {
		events = []string{whole}
	}
	send(w, events, turn, strings.Contains(r.Header.Get("Accept-Encoding"), "gzip"))
}

// An answer is a turn with its figures worked out.
type answer struct {
	Turn
	request       Request
	id            string
	input, output int64
	capped        bool
}

func (s *Server) charge(r Request, turn Turn) *answer {
	a := &answer{Turn: turn, request: r, input: r.input}
	a.output = cmp.Or(turn.OutputTokens, int64(len(turn.Text)+len(turn.Shell))/4+1+turn.Reasoning)
	if r.Cap > 0 && a.output > r.Cap {
		a.output, a.capped, a.Shell = r.Cap, true, ""
	}
	a.Reasoning, a.CacheRead = min(a.Reasoning, a.output), min(a.CacheRead, a.input)
	a.CacheWrite = min(a.CacheWrite, a.input-a.CacheRead)
	if r.API != "messages" {
		a.Compaction = 0
	}
	if r.API == "gemini" {
		a.CacheWrite = 0
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.bill
	s.bill = Bill{b.Calls + 1, b.Input + a.input + a.Compaction, b.Output + a.output + a.Compaction, b.CacheRead + a.CacheRead, b.CacheWrite + a.CacheWrite}
	a.id = fmt.Sprintf("%06d", s.bill.Calls)
	if s.stored == nil {
		s.stored = map[string]int64{}
	}
	s.stored["resp_"+a.id] = a.input + a.output
	return a
}

func send(w http.ResponseWriter, events []string, turn Turn, mayCompress bool) {
	var out io.Writer = &cutter{w, turn.CutAfter}
	flush := func() {}
	if turn.Gzip && mayCompress {
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(out)
		defer func() { _ = zipped.Close() }()
		out, flush = zipped, func() { _ = zipped.Flush() }
	}
	for n, event := range events {
		if turn.BeforeEvent != nil {
			turn.BeforeEvent(n)
		}
		if _, err := io.WriteString(out, event); err != nil {
			return
		}
		flush()
	}
}

// A cutter sends each write at once, and breaks the connection when it has sent so many bytes.
type cutter struct {
	w    http.ResponseWriter
	left int // or 0, for no end
}

func (c *cutter) Write(p []byte) (int, error) {
	cut := c.left > 0 && len(p) >= c.left
	if cut {
		p = p[:c.left]
	}
	if c.left < 0 {
		return 0, io.ErrClosedPipe
	}
	_, _ = c.w.Write(p) // The flush reports a failure.
	err := http.NewResponseController(c.w).Flush()
	if c.left = max(0, c.left-len(p)); cut {
		c.left = -1
		panic(http.ErrAbortHandler)
	}
	return len(p), err
}

func quote(s string) string {
	quoted, _ := json.Marshal(strings.ToValidUTF8(s, "?"))
	return string(quoted)
}
