package client

import (
	"context"
	"reflect"
	"slices"
)

// A Conn carries out operations. A [Client] is one, and so is a local store inside irin itself.
type Conn interface {
	// Do takes pointers to the operation's request and answer. Callers use [Op.Do], which has their types.
	Do(ctx context.Context, op *Spec, request, answer any) error
}

// An Effect says whether an operation changes anything, and so what a repeat of it takes.
type Effect int

// The effects.
const (
	// Reads changes nothing.
	Reads Effect = iota
	// Idempotent may change something, but a repeat changes no more.
	Idempotent
	// Writes adds records. It is sent with an idempotency key, and a repeat gets the first result.
	Writes
)

// A Spec is all that a client, a server and the OpenAPI document need to know of an operation.
type Spec struct {
	Path    string // of its POST
	Summary string
	Access  Access
	Effect  Effect
	// Request and Answer are sent as JSON, except for the content of an [Upload] and an [io.ReadCloser].
	Request, Answer reflect.Type
}

// An Op is an operation, with the types of its request and its answer.
type Op[Request, Answer any] struct{ *Spec }

// A WriteOp is an operation that adds records. It has a type of its own so that no server can
// implement it without saying how a repeat is answered.
type WriteOp[Request, Answer any] struct{ Op[Request, Answer] }

// Do carries the operation out.
func (op Op[Request, Answer]) Do(ctx context.Context, conn Conn, request Request) (answer Answer, err error) {
	err = conn.Do(ctx, op.Spec, &request, &answer)
	return answer, err
}

var specs []*Spec

// Specs returns every operation.
func Specs() []*Spec { return slices.Clone(specs) }

// Named returns the operation that has a [Spec.Name], or nil.
func Named(name string) *Spec {
	for _, spec := range specs {
		if spec.Name() == name {
			return spec
		}
	}
	return nil
}

func declare[Request, Answer any](effect Effect, path string, access Access, summary string) Op[Request, Answer] {
	spec := &Spec{
		Path: "/v1/" + path, Summary: summary, Access: access, Effect: effect,
		Request: reflect.TypeFor[Request](), Answer: reflect.TypeFor[Answer](),
	}
	specs = append(specs, spec)
	return Op[Request, Answer]{spec}
}

func read[Request, Answer any](path string, access Access, summary string) Op[Request, Answer] {
	return declare[Request, Answer](Reads, path, access, summary)
}

func idempotent[Request, Answer any](path string, access Access, summary string) Op[Request, Answer] {
	return declare[Request, Answer](Idempotent, path, access, summary)
}

func write[Request, Answer any](path string, access Access, summary string) WriteOp[Request, Answer] {
	return WriteOp[Request, Answer]{declare[Request, Answer](Writes, path, access, summary)}
}
