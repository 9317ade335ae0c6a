package server

import (
	"bytes"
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

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/ops"
	"github.com/irin/irin/internal/text"
)

// statusGone is logged and counted, as proxies do, when a client left before its answer.
const statusGone = 499

// An exchange is one request and its answer.
type exchange struct {
	server *Server
	w      http.ResponseWriter
	r      *http.Request
	route  string
	ops    *ops.Local // as the token's holder; nil until that is known
	token  api.Token
	held   []places

	status int
	code   api.Code
	cause  error // for the log alone
}

// body returns the request's body, which fails past a size or a time.
func (x *exchange) body(limit int64, within time.Duration) io.Reader {
	_ = http.NewResponseController(x.w).SetReadDeadline(time.Now().Add(within))
	return http.MaxBytesReader(x.w, x.r.Body, limit)
}

// decode reads a JSON body. An empty one is an empty object.
func (x *exchange) decode(v any, limit int64, options ...json.Options) error {
	if x.r.ContentLength > limit {
		return bodyError(&http.MaxBytesError{Limit: limit})
	}
	within := BodyTime
	if limit > maxBody {
		within = bulkTime
	}
	body, data := x.body(limit, within), new(bytes.Buffer)
	_, err := data.ReadFrom(io.LimitReader(body, smallBody+1))
	if err == nil && data.Len() > smallBody {
		if err := x.take(x.server.large); err != nil {
			return err
		}
		options = append(options, shortArrays)
		_, err = data.ReadFrom(body)
	}
	if err != nil {
		return bodyError(err)
	}
	// The deadline was for the body. Left on, it would end a long poll.
	_ = http.NewResponseController(x.w).SetReadDeadline(time.Time{})
	if data.Len() == 0 {
		return nil
	}
	if err := json.Unmarshal(data.Bytes(), v, options...); err != nil {
		return malformed(err)
	}
	return nil
}

func bodyError(err error) error {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return api.Errorf(api.TooLarge, "the request's body is over the limit of %d MiB", tooLarge.Limit>>20)
	}
	return api.Errorf(api.Usage, "the request's body could not be read: %v", err)
}

// malformed says where a request is wrong, and never quotes a value, which may be a handle.
func malformed(err error) error {
	if errors.Is(err, errLongArray) {
		return errLongArray
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return api.Errorf(api.Code(fence.MalformedJSON), "the request is not valid JSON, at byte %d", syntax.ByteOffset)
	}
	where := "as a whole"
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.JSONPointer != "" {
		where = "at " + strconv.QuoteToASCII(text.Clip(string(semantic.JSONPointer), 80))
	}
	return api.Errorf(api.Usage, "the request has an unknown member, or one of the wrong type, %s", where)
}

// confine holds a scope to the token's tenant, if it has one.
func (x *exchange) confine(scope *api.Scope) error {
	if x.token.Tenant != "" && scope.Tenant != "" && scope.Tenant != x.token.Tenant {
		return api.Errorf(api.TenantScopeMismatch, "the token is for the tenant %q", x.token.Tenant)
	}
	scope.Tenant = cmp.Or(x.token.Tenant, scope.Tenant)
	return nil
}

// begin starts an answer that is not a failure.
func (x *exchange) begin(status int, contentType string, within time.Duration) error {
	if x.ops != nil {
		if err := x.ops.Admitted(); err != nil {
			return err
		}
	}
	x.start(status, contentType, within)
	return nil
}

func (x *exchange) start(status int, contentType string, within time.Duration) {
	if x.status = status; contentType != "" {
		x.w.Header().Set("Content-Type", contentType)
	}
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(within))
	x.w.WriteHeader(status)
}

func (x *exchange) reply(v any) error {
	if err := x.begin(http.StatusOK, "application/json", bulkTime); err != nil {
		return err
	}
	// The raw JSON in an answer is from the chain, where no name repeats.
	return json.MarshalWrite(x.w, v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

func (x *exchange) fail(err error) {
	if x.status != 0 {
		x.cause = err // the answer was under way
		return
	}
	if errors.Is(err, context.Canceled) {
		x.start(statusGone, "", BodyTime)
		return
	}
	if x.ops != nil {
		if refused := x.ops.Admitted(); api.Is(refused, api.Unauthorized) {
			err = refused
		}
	}
	failure := api.Classify(err)
	status := statusOf(failure.Code)
	if x.code = failure.Code; status >= http.StatusInternalServerError {
		x.cause = cmp.Or(x.cause, err)
		// What went wrong in the machine may name its paths, and is no stranger's business.
		if x.ops == nil && failure.Code != api.Unavailable {
			failure.Message, failure.Hint = "the store cannot be served", ""
		}
	}
	switch status {
	case http.StatusUnauthorized:
		x.w.Header().Set("WWW-Authenticate", "Bearer")
		x.w.Header().Set("Connection", "close") // or the answer would wait for a stranger's body
	case http.StatusServiceUnavailable:
		x.w.Header().Set("Retry-After", "1")
	}
	x.start(status, "application/problem+json", BodyTime)
	_ = json.MarshalWrite(x.w, api.Problem{
		Type: "about:blank", Title: strings.ReplaceAll(string(failure.Code), "_", "-"), Status: status,
		Detail: failure.Message, Code: failure.Code, Hint: failure.Hint,
	}, jsontext.AllowInvalidUTF8(true))
}

func statusOf(code api.Code) int {
	switch code {
	case api.Unauthorized:
		return http.StatusUnauthorized
	case api.Forbidden, api.TenantScopeMismatch, api.SingleTenant:
		return http.StatusForbidden
	case api.InvalidHandle, api.Code(fence.MalformedJSON):
		return http.StatusBadRequest
	case api.NotFound, api.NothingToClaim:
		return http.StatusNotFound
	case api.NotActionable, api.Conflict:
		return http.StatusConflict
	case api.TooLarge:
		return http.StatusRequestEntityTooLarge
	case api.Unavailable, api.LockTimeout:
		return http.StatusServiceUnavailable
	case api.IO, api.NoStore, api.UnsafeKey, api.BadChain:
		return http.StatusInternalServerError
	default:
		if code.Exit() == api.Usage.Exit() {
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
	case x.status >= http.StatusBadRequest && x.status != statusGone && x.code != api.NothingToClaim:
		level = slog.LevelInfo
	}
	if !x.server.log.Enabled(x.r.Context(), level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("route", x.route), slog.Int("status", x.status), slog.String("code", string(x.code)),
		slog.String("token", x.token.ID), slog.String("remote", x.r.RemoteAddr), slog.Duration("took", took),
	}
	if x.cause != nil {
		attrs = append(attrs, slog.String("cause", x.cause.Error()))
	}
	x.server.log.LogAttrs(x.r.Context(), level, "request", attrs...)
}
