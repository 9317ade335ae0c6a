package client

import (
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// The operations on tokens.
var (
	ListTokens  = read[Empty, List[Token]]("tokens/list", Auditors, "List the tokens")
	CreateToken = write[TokenRequest, Token]("tokens/create", OperatorOnly, "Make a token")
	RevokeToken = write[RevokeTokenRequest, Token]("tokens/revoke", OperatorOnly, "Revoke a token")
)

// ErrUnauthorized is the one answer to every bad token, so that a stranger cannot tell them apart.
var ErrUnauthorized = fault.Errorf(Unauthorized, "the token is missing, unknown or revoked")

// A Token is a token, as the operator sees it.
type Token struct {
	ID          string           `json:"id"` // the start of its hash
	Name        string           `json:"name,omitzero"`
	Role        record.TokenRole `json:"role"`
	Tenant      string           `json:"tenant,omitzero"`
	CreatedAtMS int64            `json:"created_at_ms"`
	Revoked     bool             `json:"revoked"`
	Secret      string           `json:"token,omitzero"` // only in the answer that makes it
}

// TokenRequest makes a token. A producer's or a worker's is for the default tenant unless one is named.
type TokenRequest struct {
	Name   string           `json:"name,omitzero"`
	Role   record.TokenRole `json:"role"`
	Tenant string           `json:"tenant,omitzero"`
}

// RevokeTokenRequest names a token by its name, its ID or a unique prefix of that.
type RevokeTokenRequest struct {
	ID string `json:"id"`
}
