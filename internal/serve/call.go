package serve

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/sshagent"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/serve/admission"
	"github.com/irin/irin/internal/service"
)

const (
	// statusGone is logged and counted, as proxies do, when a client left before its answer.
	statusGone = 499
	// methodNotAllowed is a code that only HTTP has.
	methodNotAllowed fault.Code = "method_not_allowed"
	// maxDetail keeps a refusal small, whatever it quotes: it is written outside any budget.
	maxDetail = 8 << 10
)

// A call is one request and its answer.
type call struct {
	server    *server
	w         http.ResponseWriter
	r         *http.Request
	deadlines *http.ResponseController
	connected context.Context //nolint:containedctx // Unlike that of r, it ends only with the connection.
	bodyRead  bool
	minimal   bool // the client prefers a minimal answer

	token   client.Token
	service *service.Local // acting as the token; nil until that is known
	ticket  *admission.Ticket

	status int
	code   fault.Code
	cause  error // for the log alone

	callFailed bool // in a batch, with that code
}

func (c *call) lookup(use func() error) error { return c.server.admission.Lookup(c.connected, use) }

// The raw JSON in an answer is from the chain, where no name repeats.
var (
	answerOptions  = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	minimalOptions = json.JoinOptions(answerOptions, json.OmitZeroStructFields(true))
)

// reply answers with JSON.
func (c *call) reply(v any) error {
	options := answerOptions
	if c.minimal {
		options = minimalOptions
		c.w.Header().Set("Preference-Applied", client.PreferMinimal)
	}
	answer := admission.Spool{Ticket: c.ticket}
	defer answer.Discard()
	if json.MarshalWrite(&answer, v, options) == nil {
		return c.send(http.StatusOK, "application/json", answer.Reader(), answer.Size())
	}
	// The disk is full, but the work is done. So this answer keeps its memory until it is read.
	if err := c.begin(http.StatusOK, "application/json"); err != nil {
		return err
	}
	return json.MarshalWrite(&transfer{call: c}, v, options)
}

// relay answers with what another library's handler writes.
func (c *call) relay(handle func(http.ResponseWriter)) error {
	w := &spooledResponse{ResponseWriter: c.w, spool: admission.Spool{Ticket: c.ticket}}
	defer w.spool.Discard()
	if handle(w); w.err != nil {
		return w.err
	}
	return c.send(cmp.Or(w.status, http.StatusOK), "", w.spool.Reader(), w.spool.Size())
}

type spooledResponse struct {
	http.ResponseWriter // for its header alone
	spool               admission.Spool
	status              int
	err                 error
}

func (w *spooledResponse) WriteHeader(status int) { w.status = cmp.Or(w.status, status) }

func (w *spooledResponse) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	n, err := w.spool.Write(p)
	w.err = cmp.Or(w.err, err)
	return n, err
}

// send gives up the request's memory, and writes its answer as fast as the client reads.
func (c *call) send(status int, contentType string, content io.Reader, size int64) error {
	c.w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	if err := c.begin(status, contentType); err != nil {
		return err
	}
	c.ticket.ReleaseBody()
	c.ticket.Release()
	_, err := io.Copy(&transfer{call: c}, io.LimitReader(content, size)) // in pieces, each with a new deadline
	return err
}

// begin starts an answer that is not a failure, unless the token is revoked.
func (c *call) begin(status int, contentType string) error {
	if c.ticket.Revoked() {
		return client.ErrUnauthorized
	}
	if c.service != nil {
		if err := c.service.Admitted(); err != nil {
			return err
		}
	}
	c.writeHeader(status, contentType)
	return nil
}

func (c *call) writeHeader(status int, contentType string) {
	if c.status = status; contentType != "" {
		c.w.Header().Set("Content-Type", contentType)
	}
	// Otherwise the answer would wait for a body that nobody wants, or a stranger would keep its connection.
	// The rest of a body is read for a second more, so that its client gets to see the refusal.
	if !c.bodyRead || c.service == nil {
		c.w.Header().Set("Connection", "close")
		_ = c.deadlines.SetReadDeadline(time.Now().Add(time.Second))
	}
	_ = c.deadlines.SetWriteDeadline(time.Now().Add(stallTime))
	c.w.WriteHeader(status)
}

// fail answers with an RFC 9457 problem. A revoked token learns nothing but that it is revoked.
func (c *call) fail(err error) {
	if c.status != 0 {
		c.cause = err // the answer was under way
		return
	}
	c.w.Header().Del("Content-Length")
	c.w.Header().Del("Content-Encoding")
	switch {
	case c.ticket.Revoked():
		err = client.ErrUnauthorized
	case errors.Is(err, context.Canceled):
		c.writeHeader(statusGone, "")
		return
	case c.service != nil && !errors.Is(err, admission.ErrBusy): // turning a request away must cost the store nothing
		if refused := c.lookup(c.service.Admitted); fault.Is(refused, fault.Unauthorized) || errors.Is(refused, admission.ErrBusy) {
			err = refused
		}
	}
	failure, status := c.classify(err)
	switch status {
	case http.StatusUnauthorized:
		c.w.Header().Set("WWW-Authenticate", "Bearer")
		c.w.Header().Set("Connection", "close")
	case http.StatusServiceUnavailable:
		c.w.Header().Set("Retry-After", "1")
		c.cause = cmp.Or(c.cause, err)
	}
	c.writeHeader(status, "application/problem+json")
	_ = json.MarshalWrite(c.w, problemOf(failure, status), jsontext.AllowInvalidUTF8(true))
}

func problemOf(failure *fault.Error, status int) *client.Problem {
	return &client.Problem{
		Type: "about:blank", Title: strings.ReplaceAll(string(failure.Code), "_", "-"), Status: status,
		Detail: text.Clip(failure.Message, maxDetail), Code: failure.Code, Hint: failure.Hint,
	}
}

// classify returns what the client is told of an error, and notes it for the log.
func (c *call) classify(err error) (failure *fault.Error, status int) {
	failure = fault.Classify(err)
	// Whatever filled the disk may soon be gone, and a worker keeps a finished report only if it is told to try again.
	if durable.Full(err) {
		failure, c.cause = fault.Errorf(fault.Unavailable, "the server's disk is full"), cmp.Or(c.cause, err)
	}
	c.code, status = failure.Code, statusOf(failure.Code)
	switch {
	case sshagent.Failed(err): // The hint names the server's socket.
		failure.Message, failure.Hint = "the server "+failure.Message, "Nothing was written. Try again when its operator has mended its ssh-agent."
	case c.code == fault.BadKey && c.ownKeyIsBad():
		status = http.StatusInternalServerError
		failure.Message, failure.Hint = "the server cannot use its own log key", "Its operator finds the cause in irind's log."
	case c.service == nil && status >= http.StatusInternalServerError && c.code != fault.Unavailable:
		// What went wrong in the machine may name its paths, and is no stranger's business.
		failure.Message, failure.Hint = "the store cannot be served", ""
	}
	if status == http.StatusInternalServerError {
		c.cause = cmp.Or(c.cause, err)
	}
	return failure, status
}

// ownKeyIsBad tells the store's bad key from one in a request, which has the same code, by trying to sign.
func (c *call) ownKeyIsBad() bool {
	err := c.lookup(func() error {
		_, err := client.SignCheckpoint.Do(c.connected, c.server.service, client.Empty{})
		return err
	})
	return err != nil && !sshagent.Failed(err)
}

func statusOf(code fault.Code) int {
	switch code {
	case fault.Unauthorized:
		return http.StatusUnauthorized
	case fault.Forbidden, fault.TenantScopeMismatch, fault.SingleTenant:
		return http.StatusForbidden
	case fault.InvalidHandle, fault.Code(fence.MalformedJSON):
		return http.StatusBadRequest
	case fault.NotFound, fault.NothingToClaim:
		return http.StatusNotFound
	case methodNotAllowed:
		return http.StatusMethodNotAllowed
	case fault.NotActionable, fault.Conflict:
		return http.StatusConflict
	case fault.Dropped:
		return http.StatusGone
	case fault.TooLarge:
		return http.StatusRequestEntityTooLarge
	case fault.Unavailable, fault.LockTimeout:
		return http.StatusServiceUnavailable
	case fault.IO, fault.NoStore, fault.UnsafeKey, fault.BadChain:
		return http.StatusInternalServerError
	default:
		if code.Exit() == fault.Usage.Exit() {
			return http.StatusBadRequest
		}
		return http.StatusUnprocessableEntity
	}
}

// log logs the route's pattern and the token's ID, never a path, a header or a body. What went
// well is on the chain, and is logged only when debugging.
func (c *call) log(route string, took time.Duration) {
	level := slog.LevelDebug
	switch {
	case c.cause != nil:
		level = slog.LevelError
	case (c.status >= http.StatusBadRequest || c.callFailed) && c.status != statusGone && c.code != fault.NothingToClaim:
		level = slog.LevelInfo
	}
	if !c.server.Log.Enabled(c.r.Context(), level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("route", route), slog.Int("status", c.status), slog.String("code", string(c.code)),
		slog.String("token", c.token.ID), slog.String("remote", c.r.RemoteAddr), slog.Duration("took", took),
	}
	if c.cause != nil {
		attrs = append(attrs, slog.String("cause", c.cause.Error()))
	}
	c.server.Log.LogAttrs(c.r.Context(), level, "request", attrs...)
}
