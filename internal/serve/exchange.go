package serve

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/service"
)

// statusGone is logged and counted, as proxies do, when a client left before its answer.
const statusGone = 499

// methodNotAllowed is a code that only HTTP has.
const methodNotAllowed fault.Code = "method_not_allowed"

// maxDetail keeps a refusal small, whatever it quotes: it is written outside any budget.
const maxDetail = 8 << 10

// An exchange is one request and its answer.
type exchange struct {
	server *Server
	w      http.ResponseWriter
	r      *http.Request
	route  string
	ops    *service.Local // as the token's holder; nil until that is known
	token  client.Token
	holdings
	connected context.Context //nolint:containedctx // Unlike that of r, it ends only with the connection.
	bodyRead  bool

	status int
	code   fault.Code
	cause  error // for the log alone
}

// begin starts an answer that is not a failure.
func (x *exchange) begin(status int, contentType string) error {
	if x.ops != nil {
		if err := x.ops.Admitted(); err != nil {
			return err
		}
	}
	x.start(status, contentType)
	return nil
}

func (x *exchange) start(status int, contentType string) {
	if x.status = status; contentType != "" {
		x.w.Header().Set("Content-Type", contentType)
	}
	control, now := http.NewResponseController(x.w), time.Now()
	// Otherwise the answer would wait for a body that nobody wants, or a stranger would keep its connection.
	if !x.bodyRead || x.ops == nil {
		x.w.Header().Set("Connection", "close")
		_ = control.SetReadDeadline(now.Add(lingerTime))
	}
	_ = control.SetWriteDeadline(now.Add(stallTime))
	x.w.WriteHeader(status)
}

// The raw JSON in an answer is from the chain, where no name repeats.
var answerOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func (x *exchange) reply(v any) error {
	answer := spool{x: x}
	defer answer.discard()
	spooled := json.MarshalWrite(&answer, v, answerOptions) == nil
	if spooled {
		x.w.Header().Set("Content-Length", strconv.FormatInt(answer.size, 10))
	}
	if err := x.begin(http.StatusOK, "application/json"); err != nil {
		return err
	}
	if spooled {
		return x.send(answer.reader())
	}
	// The disk is full, but the work is done. So this answer keeps its memory until it is read.
	return json.MarshalWrite(&answerWriter{transfer{x: x}}, v, answerOptions)
}

func (x *exchange) fail(err error) {
	if x.status != 0 {
		x.cause = err // the answer was under way
		return
	}
	x.w.Header().Del("Content-Length")
	if errors.Is(err, context.Canceled) && !x.revoked() {
		x.start(statusGone, "")
		return
	}
	if x.revoked() {
		err = client.ErrUnauthorized
	} else if x.ops != nil && !errors.Is(err, errBusy) { // turning a request away must cost the store nothing
		if refused := x.lookUp(x.ops.Admitted); fault.Is(refused, fault.Unauthorized) || errors.Is(refused, errBusy) {
			err = refused
		}
	}
	failure := fault.Classify(err)
	status := statusOf(failure.Code)
	if x.code = failure.Code; status >= http.StatusInternalServerError {
		x.cause = cmp.Or(x.cause, err)
		// What went wrong in the machine may name its paths, and is no stranger's business.
		if x.ops == nil && failure.Code != fault.Unavailable {
			failure.Message, failure.Hint = "the store cannot be served", ""
		}
	}
	switch status {
	case http.StatusUnauthorized:
		x.w.Header().Set("WWW-Authenticate", "Bearer")
		x.w.Header().Set("Connection", "close")
	case http.StatusServiceUnavailable:
		x.w.Header().Set("Retry-After", "1")
	}
	x.start(status, "application/problem+json")
	_ = json.MarshalWrite(x.w, client.Problem{
		Type: "about:blank", Title: strings.ReplaceAll(string(failure.Code), "_", "-"), Status: status,
		Detail: text.Clip(failure.Message, maxDetail), Code: failure.Code, Hint: failure.Hint,
	}, jsontext.AllowInvalidUTF8(true))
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

// record logs the route's pattern and the token's ID, never a path, a header or a body. What went
// well is on the chain, and is logged only when debugging.
func (x *exchange) record(took time.Duration) {
	level := slog.LevelDebug
	switch {
	case x.cause != nil:
		level = slog.LevelError
	case x.status >= http.StatusBadRequest && x.status != statusGone && x.code != fault.NothingToClaim:
		level = slog.LevelInfo
	}
	if !x.server.Log.Enabled(x.r.Context(), level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("route", x.route), slog.Int("status", x.status), slog.String("code", string(x.code)),
		slog.String("token", x.token.ID), slog.String("remote", x.r.RemoteAddr), slog.Duration("took", took),
	}
	if x.cause != nil {
		attrs = append(attrs, slog.String("cause", x.cause.Error()))
	}
	x.server.Log.LogAttrs(x.r.Context(), level, "request", attrs...)
}
