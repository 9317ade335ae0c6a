package main

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/sig"
)

const (
	// parrotOf is the variable that makes the harness a parrot of the server at a URL.
	parrotOf = "BENCH_PARROT_OF"
	// parrotJournal names the file of a parrot that has a [journal].
	parrotJournal = "BENCH_PARROT_JOURNAL"
)

// parrot starts a process that asks the server for one answer to each route, and then repeats that. Unless it
// is given the file for a journal, it does nothing else.
func (b *bench) parrot(server, journalFile string) (url string, stop func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return "", nil, err
	}
	cmd := b.command(self)
	cmd.Env = append(cmd.Env, parrotOf+"="+server, parrotJournal+"="+journalFile)
	return listening(cmd)
}

func runParrot(server string) error {
	take := func(request io.Reader) error {
		_, err := io.Copy(io.Discard, request)
		return err
	}
	if name := os.Getenv(parrotJournal); name != "" {
		file, err := os.Create(name)
		if err != nil {
			return err
		}
		// A file that need not grow is the quickest to flush.
		if _, err := file.WriteAt(make([]byte, 32<<20), 0); err != nil {
			return err
		}
		settle()
		take = journal(file)
	}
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
		if err = cmp.Or(err, take(r.Body)); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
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

// journal returns what any server that keeps irin's promises must do with a request: check a signature for each
// directive in it, and have it sealed and flushed. Requests that wait together share the seal and the flush.
func journal(file *os.File) func(request io.Reader) error {
	type write struct {
		data []byte
		done chan error
	}
	writes := make(chan write, workers)
	go func() {
		for first := range writes {
			runtime.Gosched() // as irind does, so that more requests join
			group, data := []write{first}, first.data
			for len(writes) > 0 {
				group = append(group, <-writes)
				data = append(data, group[len(group)-1].data...)
			}
			sum := sha256.Sum256(data)
			_, err := file.Write(append(data, sig.Sign(floorKey, sum[:])...))
			err = cmp.Or(err, syscall.Fdatasync(int(file.Fd())))
			for _, w := range group {
				w.done <- err
			}
		}
	}()
	var checked atomic.Int32
	check := signatureCheck(make([]byte, 700)) // about an envelope
	return func(request io.Reader) error {
		data, err := io.ReadAll(request)
		for range bytes.Count(data, []byte(directive.Schema)) {
			err = cmp.Or(err, check(int(checked.Add(1))))
		}
		done := make(chan error, 1)
		writes <- write{data, done}
		return cmp.Or(err, <-done)
	}
}
