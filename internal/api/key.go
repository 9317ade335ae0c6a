package api

import (
	"crypto/ed25519"

	"github.com/irin/irin/internal/record"
)

// A Key is a public key that the chain has named.
type Key struct {
	KeyID   string            `json:"kid"`
	Name    string            `json:"name"`
	Role    record.Role       `json:"role"`
	Status  string            `json:"status"` // active, revoked, or for a log key retired
	Tenants []string          `json:"tenants"`
	Public  ed25519.PublicKey `json:"pubkey_b64"`
}

// The statuses of a key.
const (
	KeyActive  = "active"
	KeyRevoked = "revoked"
	KeyRetired = "retired"
)
