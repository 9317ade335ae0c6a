package serve

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
)

// A body or an answer is cut when it stands still for stallTime, falls that far behind leastRate,
// or lasts longestTransfer.
const (
	stallTime       = 20 * time.Second
	leastRate       = 16 << 10 // bytes a second
	longestTransfer = 10 * time.Minute
	// lingerTime is how long the rest of a refused body is read, so that its client gets to see the refusal.
	lingerTime = time.Second
)

// A transfer is a body or an answer on its way.
type transfer struct {
	x     *exchange
	began time.Time
	moved int64
}

// step sets the deadline for the next read or write.
func (t *transfer) step(setDeadline func(time.Time) error) error {
	now := time.Now()
	if t.began.IsZero() {
		t.began = now
	}
	earned := min(stallTime+time.Duration(t.moved)*time.Second/leastRate, longestTransfer)
	_ = setDeadline(now.Add(min(stallTime, earned-now.Sub(t.began))))
	// Asked only now, since that deadline may have replaced the one that a revocation set.
	if t.x.revoked() {
		return client.ErrUnauthorized
	}
	return nil
}

type bodyReader struct {
	transfer
	r io.Reader
}

// body returns the request's body, which fails with an [*fault.Error] past a size or if it is too slow.
func (x *exchange) body(limit int64) io.Reader {
	return &bodyReader{transfer{x: x}, http.MaxBytesReader(x.w, x.r.Body, limit)}
}

func (b *bodyReader) Read(p []byte) (int, error) {
	if b.x.bodyRead {
		return 0, io.EOF
	}
	control := http.NewResponseController(b.x.w)
	if err := b.step(control.SetReadDeadline); err != nil {
		return 0, err
	}
	n, err := b.r.Read(p)
	b.moved += int64(n)
	if errors.Is(err, io.EOF) {
		b.x.bodyRead = true
		_ = control.SetReadDeadline(time.Time{}) // left on, it would end a long poll
	} else if err != nil {
		err = bodyError(err)
	}
	return n, err
}

func bodyError(err error) error {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fault.Errorf(fault.TooLarge, "the request's body is over the limit of %d MiB", tooLarge.Limit>>20)
	}
	return fault.Errorf(fault.Usage, "the request's body could not be read: %v", err)
}

type answerWriter struct{ transfer }

func (a *answerWriter) Write(p []byte) (written int, err error) {
	const piece = 64 << 10
	for written < len(p) && err == nil {
		if err = a.step(http.NewResponseController(a.x.w).SetWriteDeadline); err == nil {
			var n int
			n, err = a.x.w.Write(p[written:min(len(p), written+piece)])
			written, a.moved = written+n, a.moved+int64(n)
		}
	}
	return written, err
}

// send gives up the request's memory, and writes its answer at the client's pace.
func (x *exchange) send(content io.Reader) error {
	x.leaveRooms()
	_, err := io.Copy(&answerWriter{transfer{x: x}}, content)
	return err
}
