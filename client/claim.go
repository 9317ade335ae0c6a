package client

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"slices"
	"strings"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
)

// ClaimOne makes a claim whose limit is 1, and refuses any answer but one open run.
func ClaimOne(ctx context.Context, conn Conn, req ClaimRequest) (Entry, error) {
	claimed, err := Claim.Do(ctx, conn, req)
	if err != nil {
		return Entry{}, err
	}
	if len(claimed.Entries) != 1 || claimed.Entries[0].Row.Run == nil {
		return Entry{}, errors.New("the claim was answered with no one open run")
	}
	return claimed.Entries[0], nil
}

// Verify returns what a claimed row orders, without trusting the server that sent it. One of the
// signers must have signed it, and it must be work of the tenant, topic or ID that the claim asked for.
func (r *Row) Verify(signers []ed25519.PublicKey, claim ClaimRequest) (directive.Envelope, error) {
	i := slices.IndexFunc(signers, func(key ed25519.PublicKey) bool { return directive.KeyID(key) == r.Signature.KeyID })
	if i < 0 {
		return directive.Envelope{}, fault.Errorf(UnknownKey, "it is signed by %+.40q, which is not a trusted signer", r.Signature.KeyID)
	}
	order, err := r.Signed().Verify(signers[i])
	if err == nil {
		err = errors.Join(r.Agrees(order), claim.Admits(order.Tenant), askedFor(claim, order))
	}
	return order, err
}

// askedFor refuses a well-signed directive that no honest server gives for this claim.
func askedFor(claim ClaimRequest, order directive.Envelope) error {
	asked := order.Terms.Topic == cmp.Or(claim.Topic, directive.DefaultTopic)
	if claim.ID != "" {
		asked = strings.HasPrefix(order.ID.String(), strings.ToLower(claim.ID))
	}
	if !asked || order.Verdict != fence.Act {
		return fault.Errorf(BadEnvelope, "directive %s is not work that was asked for", order.ID).
			WithHint("Nothing was started. The server is faulty, or not to be trusted.")
	}
	return nil
}

// Hold names the run that a claim's answer opened.
func (r *Row) Hold() Hold {
	return Hold{Target: Target{ID: r.ID.String()}, Handle: r.WorkerProvenance.OpaqueHandle}
}

// ReleaseAll takes back claims that could not be handed on, even if ctx has ended.
func ReleaseAll(ctx context.Context, conn Conn, claimed []Entry, reason string) (err error) {
	for _, entry := range claimed {
		_, failure := Release.Do(context.WithoutCancel(ctx), conn, ReleaseRequest{Hold: entry.Row.Hold(), Reason: reason})
		err = errors.Join(err, failure)
	}
	return err
}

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
	r.Statement = &Statement{Claim: row.Run.ClaimHash, Key: sig.Public(key), Log: order.Audience}
	message, err := r.Statement.Message(r.Account)
	r.Statement.Signature = sig.Sign(key, message)
	return err
}
