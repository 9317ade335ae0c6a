package client

import (
	"cmp"

	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// An Access says whose tokens may use an operation, besides the operator's, which may use any.
type Access uint8

// The parts of an Access.
const (
	Auditors  Access = 1 << iota
	Producers        // of the tenant that the request is about
	Workers          // likewise
	Holders          // workers who also show the handle of a run
	// AnyTenant marks an operation that is about no tenant, and that every tenant's token may use.
	AnyTenant

	OperatorOnly Access = 0
)

// Allows reports whether a token of the role can use the operation at all.
func (a Access) Allows(role record.TokenRole) bool {
	switch role {
	case record.AsAuditor:
		return a&Auditors != 0
	case record.AsProducer:
		return a&Producers != 0
	case record.AsWorker:
		return a&(Workers|Holders) != 0
	default:
		return role == record.AsOperator
	}
}

// CheckRole refuses a token that the access does not allow.
func (a Access) CheckRole(token Token) error {
	if !a.Allows(token.Role) {
		return fault.Errorf(Forbidden, "a token with the role %s may not do that", token.Role)
	}
	return nil
}

// Authorize holds a request to a token, and fills in the token's tenant. It fails closed: a request
// that has no place for a tenant, or for a handle that is needed, is refused.
func (a Access) Authorize(token Token, request any) error {
	if err := a.CheckRole(token); err != nil {
		return err
	}
	if token.Tenant != "" && a&AnyTenant == 0 {
		scoped, ok := request.(interface{ scope() *Scope })
		if !ok {
			return fault.Errorf(Forbidden, "a tenant's token cannot be held to its tenant there")
		}
		if err := scoped.scope().LimitTo(token); err != nil {
			return err
		}
	}
	if token.Role == record.AsWorker && a&Workers == 0 && Inspect(request).Handle == "" {
		return fault.Errorf(Forbidden, "a worker's token reaches only the runs whose handle it shows")
	}
	return nil
}

// LimitTo holds a scope to the token's tenant, if it has one.
func (s *Scope) LimitTo(token Token) error {
	if token.Tenant != "" && s.Tenant != "" && s.Tenant != token.Tenant {
		return fault.Errorf(TenantScopeMismatch, "the token is for the tenant %q", token.Tenant)
	}
	s.Tenant = cmp.Or(token.Tenant, s.Tenant)
	return nil
}

// Traits are what a server must know of a request, whatever its type.
type Traits struct {
	Handle string // that it shows
	WaitMS *int64 // how long it may wait, for the server to cut short; nil if it cannot wait
	Items  int    // how many its answer may hold
}

// Inspect returns the traits of the request that is pointed to.
func Inspect(request any) Traits {
	if r, ok := request.(interface{ traits() Traits }); ok {
		return r.traits()
	}
	return Traits{}
}

func (s *Scope) scope() *Scope { return s }

func (h *Hold) traits() Traits          { return Traits{Handle: h.Handle} }
func (p *Page) traits() Traits          { return Traits{Items: p.Limit} }
func (r *ShowRequest) traits() Traits   { return Traits{Handle: r.Handle, WaitMS: &r.WaitMS} }
func (r *RunRequest) traits() Traits    { return Traits{Handle: r.Handle} }
func (r *Download) traits() Traits      { return Traits{Handle: r.Handle} }
func (r *DocRequest) traits() Traits    { return Traits{Handle: r.Handle} }
func (r *ClaimRequest) traits() Traits  { return Traits{WaitMS: &r.WaitMS, Items: r.Limit} }
func (r *EventsRequest) traits() Traits { return Traits{WaitMS: &r.WaitMS} }
func (r *AppendRequest) traits() Traits { return Traits{Items: len(r.Items)} }
