package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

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

	mu    sync.Mutex
	calls map[jsonrpc.ID]bool // those under way; false once cancelled
}

func newLines(in io.Reader, out io.Writer) *lines {
	l := &lines{in: bufio.NewReaderSize(in, 64<<10), out: out, incoming: make(chan jsonrpc.Message), calls: map[jsonrpc.ID]bool{}}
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

func (l *lines) Write(_ context.Context, message jsonrpc.Message) error {
	if response, ok := message.(*jsonrpc.Response); ok && !l.finish(response.ID) {
		return nil
	}
	return l.writeLine(jsonrpc.EncodeMessage(message))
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
