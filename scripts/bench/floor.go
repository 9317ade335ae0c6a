package main

import (
	"bufio"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"runtime"
	"sync"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/sig"
)

// A floor is a part of irin's work that no tuning of the rest could remove, timed as one more side.

// signatures checks n signatures of a message on all cores, as irin does, and does nothing else.
func signatures(n int, message []byte) side {
	key := sig.NewKey(make([]byte, ed25519.SeedSize))
	// Many, since the work branches on a signature's bits, which a processor would learn.
	messages, values := make([][]byte, 4096), make([][]byte, 4096)
	for i := range messages {
		messages[i] = fmt.Appendf(nil, "%s%d", message, i)
		values[i] = sig.Sign(key, messages[i])
	}
	return func() (time.Duration, error) {
		return timed(func() error {
			return share(runtime.NumCPU(), n, func(i int) error {
				if i %= len(messages); !sig.Verify(sig.Public(key), messages[i], values[i]) {
					return errors.New("a sound signature was refused")
				}
				return nil
			})
		})
	}
}

// parrotOf is the variable that makes the harness a parrot of the server at a URL.
const parrotOf = "BENCH_PARROT_OF"

// parrot starts a process that serves HTTP and does nothing else: it asks the server for one answer
// to each route, and then repeats that.
func (b *bench) parrot(server string) (url string, stop func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return "", nil, err
	}
	cmd := b.command(self)
	cmd.Env = append(cmd.Env, parrotOf+"="+server)
	return listening(cmd)
}

func runParrot(server string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	defer runtime.KeepAlive(make([]byte, 32<<20)) // as irind has, to space out its collections
	var answers sync.Map
	return (&http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A batch is told from another by the operation that its body begins with.
		body := bufio.NewReaderSize(r.Body, 64)
		route := r.URL.Path
		if start, _ := body.Peek(len(`{"calls":[{"op":"outbox/ack`)); route == client.SendBatch.Path {
			route += string(start)
		}
		r.Body = io.NopCloser(body)
		first, _ := answers.LoadOrStore(route, sync.OnceValues(func() ([]byte, error) { return forward(server, r) }))
		answer, err := first.(func() ([]byte, error))() //nolint:forcetypeassert // Nothing else is stored.
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer)
	})}).Serve(listener)
}

func forward(server string, r *http.Request) ([]byte, error) {
	req, err := http.NewRequestWithContext(r.Context(), r.Method, server+path.Join("/", r.URL.Path), r.Body) //nolint:gosec // The host is the harness's own server.
	if err != nil {
		return nil, err
	}
	req.Header = r.Header
	_, answer, err := send(req)
	return answer, err
}
