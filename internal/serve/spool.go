package serve

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"os"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/durable"
)

// A spool keeps so many bytes in memory always, and so many while the server has buffers to spare.
const (
	alwaysBuffered = 4 << 10
	mostBuffered   = 512 << 10
)

// A spool holds a body or an answer while it waits for its client. What does not fit in memory is
// in a file with no name, of which nothing is left however the request or the server ends.
type spool struct {
	x *exchange
	// refusable says that a write fails past the token's share of the disk.
	refusable bool

	size     int64
	data     []byte
	buffered int64 // of the server's buffers
	file     *os.File
	disk     share
}

func (s *spool) Write(p []byte) (int, error) {
	n := int64(len(p))
	if s.size += n; s.file == nil && (s.size <= alwaysBuffered || s.borrow()) {
		s.data = append(s.data, p...)
		return len(p), nil
	}
	if s.file == nil {
		if err := s.spill(); err != nil {
			return 0, err
		}
	}
	if more := s.size - s.disk.n; !s.refusable {
		s.disk.add(s.x.server.spooled, s.x.holder, more)
	} else if !s.disk.take(s.x.server.spooled, s.x.holder, more) {
		return 0, errBusy
	}
	return s.file.Write(p)
}

func (s *spool) borrow() bool {
	if s.size > mostBuffered || !s.x.server.buffered.TryAcquire(s.size-s.buffered) {
		return false
	}
	s.buffered = s.size
	return true
}

func (s *spool) spill() (err error) {
	if s.file, err = durable.Nameless(); err == nil {
		_, err = s.file.Write(s.data)
	}
	s.dropBuffer()
	return err
}

func (s *spool) dropBuffer() {
	if s.buffered > 0 {
		s.x.server.buffered.Release(s.buffered)
	}
	s.data, s.buffered = nil, 0
}

func (s *spool) reader() io.Reader {
	if s.file == nil {
		return bytes.NewReader(s.data)
	}
	return io.NewSectionReader(s.file, 0, s.size)
}

func (s *spool) bytes() ([]byte, error) {
	if s.file == nil {
		return s.data, nil
	}
	data := make([]byte, s.size)
	_, err := s.file.ReadAt(data, 0)
	return data, err
}

func (s *spool) discard() {
	s.dropBuffer()
	s.disk.release()
	if s.file != nil {
		_ = s.file.Close()
	}
}

// relay gives what another library's handler writes the spool, the time limits and the log line of any answer.
func (x *exchange) relay(handle func(http.ResponseWriter)) error {
	w := &relayed{spool: spool{x: x}}
	defer w.discard()
	if handle(w); w.err != nil {
		return w.err
	}
	if x.revoked() {
		return client.ErrUnauthorized
	}
	x.start(cmp.Or(w.status, http.StatusOK), "")
	return x.send(w.reader())
}

type relayed struct {
	spool
	status int
	err    error
}

func (w *relayed) Header() http.Header { return w.x.w.Header() }

func (w *relayed) WriteHeader(status int) { w.status = cmp.Or(w.status, status) }

func (w *relayed) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	n, err := w.spool.Write(p)
	w.err = cmp.Or(w.err, err)
	return n, err
}
