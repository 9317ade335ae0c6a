package client

import (
	"crypto"
	"crypto/ed25519"
	"slices"

	"github.com/irin/irin/internal/base/keyfile"
)

// The operations on keys.
var (
	ListKeys  = read[Empty, List[Key]]("keys/list", Auditors|Producers|Workers|AnyTenant, "List the public keys")
	EnrollKey = write[EnrollKeyRequest, Key]("keys/enroll", OperatorOnly, "Enrol a key")
	RevokeKey = write[RevokeKeyRequest, Revoked]("keys/revoke", OperatorOnly, "Revoke a key")
)

// A Key is a public key that the chain has named.
type Key struct {
	KeyID   string            `json:"kid"`
	Name    string            `json:"name"`
	Role    KeyRole           `json:"role"`
	Status  string            `json:"status"` // active, revoked, or for a log key retired
	Tenants []string          `json:"tenants"`
	Public  ed25519.PublicKey `json:"pubkey_b64"`
	// These say who last enrolled it, or rotated to it, and who revoked it. Only [ListKeys] gives them, and not to a tenant.
	EnrolledBy *Author `json:"enrolled_by,omitzero"`
	RevokedBy  *Author `json:"revoked_by,omitzero"`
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

// ReadPublicKey reads an Ed25519 public key from a PEM or OpenSSH file, such as a store's keys/signer.pub.
func ReadPublicKey(path string) (ed25519.PublicKey, error) { return keyfile.ReadPublic(path) }

// ReadPrivateKey reads an Ed25519 private key from a PEM file, which only its owner may be able to read.
func ReadPrivateKey(path string) (ed25519.PrivateKey, error) { return keyfile.ReadPrivate(path) }

// ReadSigningKey is [ReadPrivateKey], but also takes a public key's file. That key then signs through
// the ssh-agent at SSH_AUTH_SOCK, whose failures are [Temporary].
func ReadSigningKey(path string) (crypto.Signer, error) { return keyfile.ReadSigner(path) }

// The operations on tokens.
var (
	ListTokens  = read[Empty, List[Token]]("tokens/list", Auditors, "List the tokens")
	CreateToken = write[TokenRequest, Token]("tokens/create", OperatorOnly, "Make a token")
	RevokeToken = write[RevokeTokenRequest, Token]("tokens/revoke", OperatorOnly, "Revoke a token")
)

// A Token is a token, as the operator sees it.
type Token struct {
	ID          string    `json:"id"` // the start of its hash
	Name        string    `json:"name,omitzero"`
	Role        TokenRole `json:"role"`
	Tenant      string    `json:"tenant,omitzero"`
	CreatedAtMS int64     `json:"created_at_ms"`
	Revoked     bool      `json:"revoked"`
	Secret      string    `json:"token,omitzero"` // only in the answer that makes it
	// Only [ListTokens] gives these.
	CreatedBy *Author `json:"created_by,omitzero"`
	RevokedBy *Author `json:"revoked_by,omitzero"`
}

// TokenRequest makes a token. If its role has a tenant, that is the default one unless one is named.
type TokenRequest struct {
	Name   string    `json:"name,omitzero"`
	Role   TokenRole `json:"role"`
	Tenant string    `json:"tenant,omitzero"`
}

// RevokeTokenRequest names a token by its name, its ID or a unique prefix of that.
type RevokeTokenRequest struct {
	ID string `json:"id"`
}
