package server

import (
	"context"
	"net/http"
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
	Cost            Cost

	serve func(*exchange, *Route) error
}

func (r Route) costing(cost Cost) Route {
	r.Cost = cost
	return r
}

func (r Route) servedBy(serve func(*exchange, *Route) error) Route {
	r.serve = serve
	return r
}

type operation[Req, Answer any] func(api.Service, context.Context, Req) (Answer, error)

func reads[Req, Answer any](name string, roles Roles, op operation[Req, Answer], summary string) Route {
	return operate(Route{Path: "/v1/" + name, Summary: summary, Roles: roles}, op)
}

func writes[Req, Answer any](name string, roles Roles, op operation[Req, Answer], summary string) Route {
	return operate(Route{Path: "/v1/" + name, Summary: summary, Roles: roles, Writes: true}, op)
}

func operate[Req, Answer any](r Route, op operation[Req, Answer]) Route {
	r.Request, r.Answer, r.Cost = reflect.TypeFor[Req](), reflect.TypeFor[Answer](), oneRow
	return r.servedBy(func(x *exchange, r *Route) error {
		var req Req
		if err := x.request(&req); err != nil {
			return err
		}
		return perform(x, r, op, &req)
	})
}

// perform answers a request that has been read and admitted.
func perform[Req, Answer any](x *exchange, r *Route, op operation[Req, Answer], req *Req) error {
	if r.Writes {
		if err := x.once(req); err != nil {
			return err
		}
	}
	var items int
	if counted, ok := any(req).(interface{ Count() int }); ok {
		items = counted.Count()
	}
	if err := x.reserve(x.r.Context(), r.Cost, items); err != nil {
		return err
	}
	answer, err := op(x.ops, x.r.Context(), *req)
	if err != nil {
		return err
	}
	*req = *new(Req) // its memory is given up before the answer is read
	return x.reply(&answer)
}

// once has a write made only once, however often it is sent.
func (x *exchange) once(req any) (err error) {
	secret := x.r.Header.Get(api.SecretHeader)
	if len(secret) < api.MinSecret || len(secret) > api.MaxSecret {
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
		serve: func(x *exchange, _ *Route) error {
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
			file, err := x.ops.PutEvidence(x.r.Context(), req, x.body(record.MaxEvidence+1))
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
		Cost: checkedFile,
		serve: func(x *exchange, r *Route) error {
			var req api.Download
			if err := x.request(&req); err != nil {
				return err
			}
			if err := x.reserve(x.r.Context(), r.Cost, 0); err != nil {
				return err
			}
			content, err := x.ops.GetEvidence(x.r.Context(), req)
			if err != nil {
				return err
			}
			defer content.Close()
			x.w.Header().Set("Content-Length", strconv.FormatInt(req.File.Size, 10))
			if err := x.begin(http.StatusOK, "application/octet-stream"); err != nil {
				return err
			}
			return x.send(content)
		},
	}
}

// request reads a request from the body and holds it to the token.
func (x *exchange) request(req any) error {
	if err := x.decode(req, json.RejectUnknownMembers(true)); err != nil {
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
	if held, ok := req.(interface{ Shown() string }); ok {
		if held.Shown() == "" && x.token.Role == record.AsWorker {
			return api.Errorf(api.Forbidden, "a worker's token reaches only the runs whose handle it shows")
		}
		x.ops = x.ops.Showing(held.Shown())
	}
	if waiting, ok := req.(interface{ Wait() *int64 }); ok {
		return x.mayWait(waiting.Wait())
	}
	return nil
}
