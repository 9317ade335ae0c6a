package client

import (
	"crypto/ed25519"

	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// Sign has a worker key vouch for the account, as that of the row's latest run. The artifacts that
// the run declared become part of it first, since nothing can be added to a signed account.
func (r *AckRequest) Sign(row *Row, key ed25519.PrivateKey) error {
	order, err := row.Order()
	if err != nil {
		return err
	}
	if row.Run == nil {
		return fault.Errorf(InvalidHandle, "directive %s has had no run", row.ID)
	}
	r.Account = r.Account.With(row.Run.Artifacts)
	r.Statement = &record.Statement{Claim: row.Run.ClaimHash, Key: sig.Public(key), Log: order.Audience}
	message, err := r.Statement.Message(r.Account)
	r.Statement.Signature = sig.Sign(key, message)
	return err
}
