package api

import "github.com/irin/irin/internal/record"

// A Token is a token, as the operator sees it.
type Token struct {
	ID          string        `json:"id"` // the start of its hash
	Name        string        `json:"name,omitzero"`
	Role        record.Access `json:"role"`
	Tenant      string        `json:"tenant,omitzero"`
	CreatedAtMS int64         `json:"created_at_ms"`
	Revoked     bool          `json:"revoked"`
	Secret      string        `json:"token,omitzero"` // only in the answer that makes it
}

// TokenRequest makes a token. A producer's or a worker's is for the default tenant unless one is named.
type TokenRequest struct {
	Name   string        `json:"name,omitzero"`
	Role   record.Access `json:"role"`
	Tenant string        `json:"tenant,omitzero"`
}

// RevokeTokenRequest names a token by its name, its ID or a unique prefix of that.
type RevokeTokenRequest struct {
	ID string `json:"id"`
}

// The parts of a request that a server holds to its token.

// TenantScope returns the scope of any request that embeds one.
func (s *Scope) TenantScope() *Scope { return s }

// Shown returns the handle that the request shows.
func (h *Hold) Shown() string { return h.Handle }

// Shown returns the handle that the request shows.
func (r *ShowRequest) Shown() string { return r.Handle }

// Shown returns the handle that the request shows.
func (r *RunRequest) Shown() string { return r.Handle }

// Shown returns the handle that the request shows.
func (r *Download) Shown() string { return r.Handle }

// Shown returns the handle that the request shows.
func (r *DocRequest) Shown() string { return r.Handle }
