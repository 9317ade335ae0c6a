package serve

import (
	"io"
	"net/http"
	"reflect"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
)

// addOperations gives each declared operation its route under /v1.
func (s *Server) addOperations() {
	for _, op := range client.Specs() {
		s.handle("POST "+op.Path, op.Access, service.CostOf(op).Budget, func(x *exchange) error { return x.serveOperation(op) })
	}
}

func (x *exchange) serveOperation(op *client.Spec) error {
	request, answer := reflect.New(op.Request), reflect.New(op.Answer).Interface()
	if err := x.readRequest(request.Interface()); err != nil {
		return err
	}
	if op.Effect == client.Writes {
		key := x.r.Header.Get(client.SecretHeader)
		if len(key) < client.MinSecret || len(key) > client.MaxSecret {
			return fault.Errorf(fault.Usage, "a write needs 32 to 128 random characters in its %s header", client.SecretHeader).
				WithHint("Make them anew for each request, as `openssl rand -hex 16` does, and send the same with a repeat.")
		}
		x.ops = x.ops.WithIdempotencyKey(key)
	}
	if err := x.ops.Do(x.r.Context(), op, request.Interface(), answer); err != nil {
		return err
	}
	if download, ok := request.Interface().(*client.Download); ok {
		return x.sendFile(*answer.(*io.ReadCloser), download.File.Size) //nolint:forcetypeassert // The operation's types say so.
	}
	request.Elem().SetZero() // its memory is given up before the answer is read
	return x.reply(answer)
}

// readRequest reads a JSON body. Only a file and a batch are streamed.
func (x *exchange) readRequest(request any) error {
	switch request := request.(type) {
	case *client.Upload:
		if err := canon.Unmarshal([]byte(x.r.Header.Get(client.RequestHeader)), request); err != nil {
			return malformed(err)
		}
		if x.r.ContentLength > record.MaxEvidence {
			return record.ErrFileTooLarge
		}
		request.Content = x.body(record.MaxEvidence + 1)
		return nil
	case *client.AppendRequest:
		if x.r.ContentLength < 0 || x.r.ContentLength > smallBatch {
			return x.readBatch(request)
		}
	}
	return x.decode(request, json.RejectUnknownMembers(true))
}

func (x *exchange) sendFile(content io.ReadCloser, size int64) error {
	defer content.Close()
	x.w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	if err := x.begin(http.StatusOK, "application/octet-stream"); err != nil {
		return err
	}
	return x.send(content)
}
