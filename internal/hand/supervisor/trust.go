package supervisor

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"slices"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/fault"
)

// ClaimOne makes a claim whose limit is 1, and refuses any answer but one open run.
func ClaimOne(ctx context.Context, service client.Conn, req client.ClaimRequest) (client.Entry, error) {
	claimed, err := client.Claim.Do(ctx, service, req)
	if err != nil {
		return client.Entry{}, err
	}
	if len(claimed.Entries) != 1 || claimed.Entries[0].Row.Run == nil {
		return client.Entry{}, errors.New("the claim was answered with no one open run")
	}
	return claimed.Entries[0], nil
}

// TrustedOrder returns what a row orders, having checked its signature if there are signers to trust.
func TrustedOrder(row *client.Row, signers []ed25519.PublicKey, claim client.ClaimRequest) (directive.Envelope, error) {
	if len(signers) == 0 {
		return row.Order()
	}
	i := slices.IndexFunc(signers, func(key ed25519.PublicKey) bool { return directive.KeyID(key) == row.Signature.KeyID })
	if i < 0 {
		return directive.Envelope{}, fault.Errorf(fault.UnknownKey,
			"directive %s is signed by %+.40q, which --key does not name",
			row.ID, row.Signature.KeyID).
			WithHint("Nothing was started. If that signer is to be trusted, add its public key with --key.")
	}
	order, err := row.Signed().Verify(signers[i])
	if err == nil {
		err = errors.Join(row.Agrees(order), claim.Admits(order.Tenant), askedFor(claim, order))
	}
	return order, err
}

// askedFor refuses a sound directive that no honest server gives for this claim.
func askedFor(claim client.ClaimRequest, order directive.Envelope) error {
	asked := order.Terms.Topic == cmp.Or(claim.Topic, directive.DefaultTopic)
	if claim.ID != "" {
		asked = strings.HasPrefix(order.ID.String(), strings.ToLower(claim.ID))
	}
	if !asked || order.Verdict != fence.Act {
		return fault.Errorf(fault.BadEnvelope, "directive %s is not work that was asked for", order.ID).
			WithHint("Nothing was started. The server is faulty, or not to be trusted.")
	}
	return nil
}
