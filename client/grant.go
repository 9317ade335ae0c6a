package client

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"strings"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// RecordGrant says what a pool hand's run is about to start. [Hand.Grant] makes its request.
var RecordGrant = write[GrantRequest, Changed]("runs/grant", Holders, "Record a pool hand's program and rights")

// GrantRequest records a run's grant, once, before the run has done anything.
type GrantRequest struct {
	Hold
	Grant Grant `json:"grant"`
	// Args is the content of the file that the grant names. It may be left out if that is in evidence already.
	Args Quoted `json:"args,omitzero"`
}

// maxInlineArgs is the most that goes with the request, which saves an upload.
const maxInlineArgs = 16 << 10

// Grant records what the run is about to start. args are the program's arguments, with secrets masked; they go into
// evidence, and grant.Args is set to name them. Sign with this grant, not with one that a server sends back.
func (h Hand) Grant(ctx context.Context, grant *Grant, args []string) (Entry, error) {
	req := GrantRequest{Hold: h.Hold}
	if len(args) > 0 {
		valid := make([]string, len(args))
		for i, arg := range args {
			valid[i] = strings.ToValidUTF8(arg, "\ufffd")
		}
		var err error
		if req.Args, err = canon.Marshal(valid); err != nil {
			return Entry{}, err
		}
		grant.Args = &File{SHA256: chain.Sum(req.Args), Size: int64(len(req.Args))}
	}
	if len(req.Args) > maxInlineArgs {
		if _, err := PutEvidence.Do(ctx, h.Conn, Upload{Hold: h.Hold, Content: bytes.NewReader(req.Args)}); err != nil {
			return Entry{}, err
		}
		req.Args = nil
	}
	req.Grant = *grant
	changed, err := RecordGrant.Do(ctx, h.Conn, req)
	return changed.Entry, err
}

// Sign has a worker key vouch for the account, as that of the row's latest run, and for that run's grant and the
// transcript's check and traffic. The artifacts that the run declared become part of the account first, since
// nothing can be added to a signed one.
func (r *AckRequest) Sign(row *Row, key crypto.Signer) (err error) {
	if r.Statement, err = newStatement(row, &r.Transcript, key); err != nil {
		return err
	}
	r.Account = r.Account.With(row.Run.Artifacts)
	message, err := r.Statement.Message(r.Account)
	if err == nil {
		r.Statement.Signature, err = sig.SignWith(key, message)
	}
	return err
}

// Sign is [AckRequest.Sign] for a run that is not delivered. It vouches for the work so far in place of an account.
func (r *StopRequest) Sign(row *Row, key crypto.Signer) (err error) {
	if r.Statement, err = newStatement(row, &r.Transcript, key); err != nil {
		return err
	}
	message, err := r.Statement.OutputMessage(r.Transcript.Work)
	if err == nil {
		r.Statement.Signature, err = sig.SignWith(key, message)
	}
	return err
}

func newStatement(row *Row, t *Transcript, key crypto.Signer) (*Statement, error) {
	order, err := row.Order()
	if err != nil {
		return nil, err
	}
	if row.Run == nil {
		return nil, fault.Errorf(InvalidHandle, "directive %s has had no run", row.ID)
	}
	s := &Statement{Claim: row.Run.ClaimHash, Key: sig.Public(key), Log: order.Audience}
	var grantErr, checkErr, netErr error
	s.Grant, grantErr = record.Digest(row.Run.Grant)
	s.Check, checkErr = record.Digest(t.Check)
	s.Net, netErr = record.Digest(t.Net)
	return s, errors.Join(grantErr, checkErr, netErr)
}
