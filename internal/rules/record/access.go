package record

import "github.com/irin/irin/chain"

// A TokenRole is what a token lets its holder do over the network.
type TokenRole string

// The roles of a token.
const (
	AsProducer TokenRole = "producer" // append, read and wait, for its tenant
	AsWorker   TokenRole = "worker"   // claim, and act on the runs whose handle it holds, for its tenant
	AsSentinel TokenRole = "sentinel" // add escalations for its tenant, and read nothing
	AsAuditor  TokenRole = "auditor"  // read everything
	AsOperator TokenRole = "operator" // all of it
)

// HasTenant reports whether a token of the role is for one tenant.
func (r TokenRole) HasTenant() bool { return r == AsProducer || r == AsWorker || r == AsSentinel }

// Token lets whoever knows a secret use the server.
type Token struct {
	Name   string     `json:"name,omitzero"`
	Role   TokenRole  `json:"role"`
	SHA256 chain.Hash `json:"sha256"`
	Tenant string     `json:"tenant,omitzero"` // if its role has one
}

// TokenRevoke ends a token.
type TokenRevoke struct {
	SHA256 chain.Hash `json:"sha256"`
}

// Request follows the records that one remote write made, so that a repeat of it makes no more.
type Request struct {
	Digest chain.Hash `json:"digest"` // of what it asked, keyed with the secret
	First  int64      `json:"first"`  // the seq of the first of them
	SHA256 chain.Hash `json:"sha256"` // of the client's secret for this request
}

func (Token) Kind() string       { return "token" }
func (TokenRevoke) Kind() string { return "token.revoke" }
func (Request) Kind() string     { return "request" }
