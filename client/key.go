package client

import (
	"crypto/ed25519"
	"slices"

	"github.com/irin/irin/internal/rules/record"
)

// The operations on keys.
var (
	ListKeys  = read[Empty, List[Key]]("keys/list", Auditors|Producers|Workers|AnyTenant, "List the public keys")
	EnrollKey = write[record.Enroll, Key]("keys/enroll", OperatorOnly, "Enrol a key")
	RevokeKey = write[record.Revoke, Revoked]("keys/revoke", OperatorOnly, "Revoke a key")
)

// A Key is a public key that the chain has named.
type Key struct {
	KeyID   string            `json:"kid"`
	Name    string            `json:"name"`
	Role    record.KeyRole    `json:"role"`
	Status  string            `json:"status"` // active, revoked, or for a log key retired
	Tenants []string          `json:"tenants"`
	Public  ed25519.PublicKey `json:"pubkey_b64"`
}

// Covers reports whether the key was enrolled for a tenant.
func (k *Key) Covers(tenant string) bool {
	return len(k.Tenants) == 0 || slices.Contains(k.Tenants, tenant)
}

// The statuses of a key.
const (
	KeyActive  = "active"
	KeyRevoked = "revoked"
	KeyRetired = "retired"
)

// Revoked answers a revocation.
type Revoked struct {
	Key
	Cancelled int64 `json:"cancelled"` // directives
}
