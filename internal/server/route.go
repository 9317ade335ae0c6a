package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"reflect"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/canon"
	"github.com/irin/irin/internal/evidence"
	"github.com/irin/irin/internal/record"
)

// A Route is one operation under /v1.
type Route struct {
	Path    string
	Summary string
	Roles   Roles
	// Writes says that it may add records, and so takes [api.SecretHeader].
	Writes bool
	// Request is in the body, or for an Upload in [api.RequestHeader]. A nil Answer is a file.
	Request, Answer reflect.Type
	Upload          bool

	serve func(*exchange) error
}

type operation[Req, Answer any] func(api.Service, context.Context, Req) (Answer, error)

func reads[Req, Answer any](name string, roles Roles, op operation[Req, Answer], summary string) Route {
	return operate(Route{Path: "/v1/" + name, Summary: summary, Roles: roles}, op)
}

func writes[Req, Answer any](name string, roles Roles, op operation[Req, Answer], summary string) Route {
	return operate(Route{Path: "/v1/" + name, Summary: summary, Roles: roles, Writes: true}, op)
}

func operate[Req, Answer any](r Route, op operation[Req, Answer]) Route {
	r.Request, r.Answer = reflect.TypeFor[Req](), reflect.TypeFor[Answer]()
	r.serve = func(x *exchange) error {
		var req Req
		err := x.request(&req)
		if err == nil && r.Writes {
			err = x.once(&req)
		}
		if err != nil {
			return err
		}
		answer, err := op(x.ops, x.r.Context(), req)
		if err != nil {
			return err
		}
		return x.reply(&answer)
	}
	return r
}

// once has a write made only once, however often it is sent.
func (x *exchange) once(req any) (err error) {
	secret := x.r.Header.Get(api.SecretHeader)
	if len(secret) < 32 || len(secret) > 128 {
		return api.Errorf(api.Usage, "a write needs 32 to 128 random characters in its %s header", api.SecretHeader).
			WithHint("Make them anew for each request, as `openssl rand -hex 16` does, and send the same with a repeat.")
	}
	x.ops, err = x.ops.Once(x.route, secret, req)
	return err
}

func upload(name string, roles Roles, summary string) Route {
	return Route{
		Path: "/v1/" + name, Summary: summary, Roles: roles, Upload: true,
		Request: reflect.TypeFor[api.Upload](), Answer: reflect.TypeFor[record.File](),
		serve: func(x *exchange) error {
			var req api.Upload
			if err := canon.Unmarshal([]byte(x.r.Header.Get(api.RequestHeader)), &req); err != nil {
				return malformed(err)
			}
			if err := x.admit(&req); err != nil {
				return err
			}
			if x.r.ContentLength > record.MaxEvidence {
				return evidence.ErrTooLarge
			}
			file, err := x.ops.PutEvidence(x.r.Context(), req, x.body(record.MaxEvidence+1, bulkTime))
			if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, os.ErrDeadlineExceeded) {
				return bodyError(err)
			}
			if err != nil {
				return err
			}
			return x.reply(file)
		},
	}
}

func download(name string, roles Roles, summary string) Route {
	return Route{
		Path: "/v1/" + name, Summary: summary, Roles: roles, Request: reflect.TypeFor[api.Download](),
		serve: func(x *exchange) error {
			var req api.Download
			if err := x.request(&req); err != nil {
				return err
			}
			content, err := x.ops.GetEvidence(x.r.Context(), req)
			if err != nil {
				return err
			}
			defer content.Close()
			x.w.Header().Set("Content-Length", strconv.FormatInt(req.File.Size, 10))
			if err = x.begin(http.StatusOK, "application/octet-stream", bulkTime); err == nil {
				_, err = io.Copy(x.w, content)
			}
			return err
		},
	}
}

// request reads a request from the body and holds it to the token.
func (x *exchange) request(req any) error {
	limit := int64(maxBody)
	if _, batch := req.(*api.AppendRequest); batch && (x.r.ContentLength < 0 || x.r.ContentLength > maxBody) {
		if err := x.ops.Admitted(); err != nil {
			return err
		}
		if err := x.take(x.server.batches); err != nil {
			return err
		}
		limit = maxBatchBody
	}
	if err := x.decode(req, limit, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	return x.admit(req)
}

// admit holds a request to its token's tenant, a worker to its own runs, and a wait to the longest.
func (x *exchange) admit(req any) error {
	if scoped, ok := req.(interface{ TenantScope() *api.Scope }); ok {
		if err := x.confine(scoped.TenantScope()); err != nil {
			return err
		}
	}
	if held, ok := req.(interface{ Shown() string }); ok && held.Shown() == "" && x.token.Role == record.AsWorker {
		return api.Errorf(api.Forbidden, "a worker's token reaches only the runs whose handle it shows")
	}
	switch req := req.(type) {
	case *api.ClaimRequest:
		return x.mayWait(&req.WaitMS)
	case *api.ShowRequest:
		return x.mayWait(&req.WaitMS)
	case *api.EventsRequest:
		return x.mayWait(&req.WaitMS)
	}
	return nil
}

func (x *exchange) mayWait(ms *int64) error {
	if *ms = min(*ms, api.MaxWait.Milliseconds()); *ms <= 0 {
		return nil
	}
	return x.take(x.server.waits)
}
