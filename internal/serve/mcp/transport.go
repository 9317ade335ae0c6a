package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/fault"
)

// HTTP serves the tools over Streamable HTTP, with no sessions: each request stands alone. Who may
// ask, from where and with how large a body is for its caller to decide.
type HTTP struct {
	handler http.Handler

	// With no sessions, the SDK cannot find the call that a cancellation names.
	takes sync.Map // a set of *waitingTake
}

// A waitingTake is known by its client and its ID. Agents that share a token and a URL may use the same ID.
type waitingTake struct {
	client string
	id     jsonrpc.ID
	cancel context.CancelCauseFunc
}

// NewHTTP returns an [HTTP] that tells its clients the given version of irind.
func NewHTTP(version string) *HTTP {
	server := newServer(version)
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: -1,
		DisableLocalhostProtection: true, // it would refuse a proxy on the same machine
	})
	return &HTTP{handler: handler}
}

var errCancelled = fault.Errorf(fault.Unavailable, "the call was cancelled")

// Serve answers an agent's request, whose body has been read as m, with what it writes inside respond.
// A client can cancel only the calls that were made under the same name.
func (h *HTTP) Serve(r *http.Request, m *Message, agent Agent, client string, respond func(func(http.ResponseWriter)) error) error {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	switch {
	case m.tool == "take":
		take := &waitingTake{client, m.id, cancel}
		h.takes.Store(take, nil)
		defer h.takes.Delete(take)
	case m.cancels.IsValid():
		for key := range h.takes.Range {
			if take, _ := key.(*waitingTake); take.id == m.cancels && take.client == client {
				take.cancel(errCancelled)
			}
		}
	}
	runs := trackRuns(&agent)
	r = r.WithContext(withAgent(ctx, &agent))
	r.Body = io.NopCloser(bytes.NewReader(m.data))
	var ended error // looked at before the answer is sent, since a client may hang up once it has that
	err := respond(func(w http.ResponseWriter) {
		h.handler.ServeHTTP(w, r)
		ended = context.Cause(ctx)
	})
	if err != nil || errors.Is(ended, errCancelled) || errors.Is(ended, context.Canceled) {
		err = errors.Join(err, runs.giveBack(ctx))
	}
	return err
}

// ServeStdio serves one agent on stdin and stdout, until stdin or ctx ends. It keeps the agent's
// handles, and as they end with it, it then gives back the runs that are still open.
func ServeStdio(ctx context.Context, agent Agent, version string) error {
	runs := trackRuns(&agent)
	agent.Handle = func(id directive.ID, attempt int64) (handle string) {
		runs.find(runName{id, attempt}.String(), func(run *trackedRun) { handle = run.Handle })
		return handle
	}
	session, err := newServer(version).Connect(withAgent(ctx, &agent), newLines(os.Stdin, os.Stdout, runs), nil)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = session.Close() })() // Wait has its error
	broke := session.Wait()
	left := errors.Is(broke, io.EOF) || errors.Is(broke, syscall.EPIPE)
	if broke != nil && !left && ctx.Err() == nil {
		err = fault.Errorf(fault.IO, "the talk with the client broke off: %v", broke).
			WithHint("This is for an MCP client to start: it speaks JSON-RPC, one message a line.")
	}
	return errors.Join(err, runs.giveBack(ctx))
}

// maxCalls is how many calls a client on stdio may have under way.
const maxCalls = 64

// lines is the stdio transport, of one message a line. The SDK's own ends the session at the first
// line that it cannot read, and answers calls that were cancelled.
type lines struct {
	in       *bufio.Reader
	incoming chan jsonrpc.Message
	closed   context.Context //nolint:containedctx // Its cause is why the input ended.
	end      context.CancelCauseFunc

	writing sync.Mutex
	out     io.Writer
	runs    *runTracker

	mu    sync.Mutex
	calls map[jsonrpc.ID]bool // those under way; false once cancelled
}

func newLines(in io.Reader, out io.Writer, runs *runTracker) *lines {
	l := &lines{in: bufio.NewReaderSize(in, 64<<10), out: out, runs: runs, incoming: make(chan jsonrpc.Message), calls: map[jsonrpc.ID]bool{}}
	l.closed, l.end = context.WithCancelCause(context.Background())
	return l
}

// Connect reads on a goroutine of its own, since nothing can interrupt a read of stdin.
func (l *lines) Connect(context.Context) (sdk.Connection, error) {
	go func() {
		for l.closed.Err() == nil {
			if err := l.next(); err != nil {
				l.end(err)
			}
		}
	}()
	return l, nil
}

// next hands on the message of the next line, or answers that it is none.
func (l *lines) next() error {
	line, fits, err := l.readLine()
	if fits && len(bytes.TrimSpace(line)) == 0 {
		return err
	}
	var m *Message
	rejection := tooLarge(nil, "the message is over the limit of 8 MiB")
	if fits {
		m, rejection = Parse(line)
	}
	if rejection == nil {
		rejection = l.track(m)
	}
	if rejection != nil {
		return errors.Join(err, l.writeLine(json.Marshal(rejection)))
	}
	select {
	case l.incoming <- m.decoded:
	case <-l.closed.Done():
	}
	return err
}

// readLine passes over a line that does not fit, and keeps none of it.
func (l *lines) readLine() (line []byte, fits bool, err error) {
	for fits = true; ; {
		piece, err := l.in.ReadSlice('\n')
		if fits = fits && len(line)+len(piece) <= maxMessage+len("\r\n"); fits {
			line = append(line, piece...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, fits, err
		}
	}
}

func (l *lines) track(m *Message) *Rejection {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.calls[m.cancels] {
		l.calls[m.cancels] = false
	}
	switch _, taken := l.calls[m.id]; {
	case !m.id.IsValid():
	case taken:
		return reject(nil, jsonrpc.CodeInvalidRequest, "the ID is that of a call still under way")
	case len(l.calls) == maxCalls:
		return reject(m.data, jsonrpc.CodeInvalidRequest, "too many calls are under way")
	default:
		l.calls[m.id] = true
	}
	return nil
}

func (l *lines) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-l.incoming:
		return message, nil
	case <-l.closed.Done():
		return nil, context.Cause(l.closed)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Write leaves out the answer to a cancelled call. If that was a take, it gives the run back.
func (l *lines) Write(ctx context.Context, message jsonrpc.Message) error {
	var result struct {
		Content taken `json:"structuredContent"`
	}
	wanted := true
	if response, ok := message.(*jsonrpc.Response); ok {
		wanted = l.finish(response.ID)
		_ = json.Unmarshal(response.Result, &result) // any other answer has no standing
	}
	run := cmp.Or(result.Content.Standing, new(standing)).Run
	if !wanted {
		_ = l.runs.giveBack(ctx, run) // it is tried again at the end
		return nil
	}
	err := l.writeLine(jsonrpc.EncodeMessage(message))
	l.runs.find(run, func(run *trackedRun) { run.told = err == nil })
	return err
}

// finish forgets a call, and reports whether its answer is still wanted.
func (l *lines) finish(id jsonrpc.ID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	wanted, known := l.calls[id]
	delete(l.calls, id)
	return wanted || !known
}

func (l *lines) writeLine(data []byte, err error) error {
	if err == nil {
		l.writing.Lock()
		defer l.writing.Unlock()
		_, err = l.out.Write(append(data, '\n'))
	}
	return err
}

func (l *lines) Close() error {
	l.end(io.EOF)
	return nil
}

func (*lines) SessionID() string { return "" }
