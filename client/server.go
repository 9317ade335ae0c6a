package client

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// This file is what irind and irin's own commands share with the client: who may use each operation,
// and the protocol's headers. A program that only calls operations needs none of it.

// An Access says whose tokens may use an operation, besides the operator's, which may use any.
// Only a server needs its methods.
type Access uint8

// The parts of an Access.
const (
	Auditors  Access = 1 << iota
	Producers        // of the tenant that the request is about
	Workers          // likewise
	Holders          // workers who also show the handle of a run
	// AnyTenant marks an operation that is about no tenant, and that every tenant's token may use.
	AnyTenant
	Sentinels // of the tenant that the request is about

	OperatorOnly Access = 0
)

// Allows reports whether a token of the role can use the operation at all.
func (a Access) Allows(role TokenRole) bool {
	switch role {
	case AsAuditor:
		return a&Auditors != 0
	case AsProducer:
		return a&Producers != 0
	case AsWorker:
		return a&(Workers|Holders) != 0
	case AsSentinel:
		return a&Sentinels != 0
	default:
		return role == AsOperator
	}
}

// CheckRole refuses a token that the access does not allow.
func (a Access) CheckRole(token Token) error {
	if !a.Allows(token.Role) {
		return fault.Errorf(Forbidden, "a token with the role %s may not do that", token.Role)
	}
	return nil
}

// Authorize refuses a request that the token may not make, and fills in the token's tenant. It fails closed: a request
// that has no place for a tenant, or for a handle that is needed, is refused.
func (a Access) Authorize(token Token, request any) error {
	if err := a.CheckRole(token); err != nil {
		return err
	}
	if scoped, ok := request.(interface{ scope() *Scope }); ok {
		if err := scoped.scope().LimitTo(token); err != nil {
			return err
		}
	} else if token.Tenant != "" && a&AnyTenant == 0 {
		return fault.Errorf(Forbidden, "a tenant's token cannot be held to its tenant there")
	}
	if token.Role == AsWorker && a&Workers == 0 && Inspect(request).Hold.Handle == "" {
		return fault.Errorf(Forbidden, "a worker's token reaches only the runs whose handle it shows")
	}
	return nil
}

// LimitTo is for servers. It restricts a scope to the token's tenant, if it has one.
func (s *Scope) LimitTo(token Token) error {
	if token.Tenant != "" && s.Tenant != "" && s.Tenant != token.Tenant {
		return fault.Errorf(TenantScopeMismatch, "the token is for the tenant %q", token.Tenant)
	}
	s.Tenant = cmp.Or(token.Tenant, s.Tenant)
	return nil
}

// Traits are what a server must know of a request, whatever its type.
type Traits struct {
	Hold   Hold   // the run that it shows a handle for, if it does
	WaitMS *int64 // how long it may wait, for the server to cut short; nil if it cannot wait
	Items  int    // how many its answer may hold
}

// Inspect is for servers. It returns the traits of the request that is pointed to.
func Inspect(request any) Traits {
	if r, ok := request.(interface{ traits() Traits }); ok {
		return r.traits()
	}
	return Traits{}
}

func (s *Scope) scope() *Scope { return s }

func (h *Hold) traits() Traits { return Traits{Hold: *h} }
func (p *Page) traits() Traits { return Traits{Items: p.Limit} }
func (r *ShowRequest) traits() Traits {
	traits := Traits{Hold: Hold{r.Target, r.Handle}, WaitMS: &r.WaitMS}
	if r.History {
		traits.Items = MaxHistory
	}
	return traits
}
func (r *RunRequest) traits() Traits         { return Traits{Hold: Hold{r.Target, r.Handle}} }
func (r *Download) traits() Traits           { return Traits{Hold: Hold{r.Target, r.Handle}} }
func (r *DocRequest) traits() Traits         { return Traits{Hold: Hold{Target{r.Scope, r.ID}, r.Handle}} }
func (r *ClaimRequest) traits() Traits       { return Traits{WaitMS: &r.WaitMS, Items: r.Limit} }
func (r *ReserveCallRequest) traits() Traits { return Traits{Hold: r.Hold, WaitMS: &r.WaitMS} }
func (r *InboxNewsRequest) traits() Traits   { return Traits{WaitMS: &r.WaitMS, Items: r.Limit} }
func (r *EventsRequest) traits() Traits      { return Traits{WaitMS: &r.WaitMS} }
func (r *AppendRequest) traits() Traits      { return Traits{Items: len(r.Items)} }

// The headers of the /v1 routes.
const (
	// SecretHeader carries the idempotency key: 32 to 128 random characters, new for each write
	// and the same for its repeats. The chain records their hash, and a repeat gives the first result.
	SecretHeader = "Irin-Secret"
	// RequestHeader carries the JSON request of a route whose body is a file.
	RequestHeader = "Irin-Request"
	// PreferHeader is that of RFC 7240. With [PreferMinimal] in it, a write answers as for [WriteOp.DoMinimal].
	PreferHeader  = "Prefer"
	PreferMinimal = "return=minimal"
)

// The shortest and the longest value of [SecretHeader].
const (
	MinSecret = 32
	MaxSecret = 128
)

// MaxWait is the longest that a server lets one request wait for a change.
const MaxWait = time.Minute

// A Problem is an [Error] as a server sends it, in the form of RFC 9457.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"` // the code, with hyphens
	Status int    `json:"status"`
	Detail string `json:"detail"`
	Code   Code   `json:"error"`
	Hint   string `json:"hint,omitzero"`
}

func (p *Problem) asError() error { return &Error{Code: p.Code, Message: p.Detail, Hint: p.Hint} }

// ErrUnauthorized is a server's one answer to every bad token, so that a stranger cannot tell them apart.
var ErrUnauthorized = fault.Errorf(Unauthorized, "the token is missing, unknown or revoked")

// IsLoopback reports whether a host is this machine, by its spelling alone.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// Record is for servers. It returns the body of the say's record, given what the run had spent before.
func (s *Say) Record(before int64) (record.Say, error) {
	say := record.Say{Text: s.Text, Spent: s.Spent, QuietForMS: s.QuietForMS}
	switch {
	case s.AddSpent == 0:
	case s.Spent != 0:
		return say, fault.Errorf(Usage, "a say has a total spent or an amount to add, not both")
	case s.AddSpent < 0 || s.AddSpent > canon.MaxInt-before:
		return say, fault.Errorf(OutOfRange, "the amount to add is %d, but must be 0 to %d", s.AddSpent, canon.MaxInt-before)
	default:
		say.Spent = before + s.AddSpent
	}
	return say, nil
}
