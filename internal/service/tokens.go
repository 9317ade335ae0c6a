package service

import (
	"cmp"
	"context"
	"encoding/hex"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handle(client.ListTokens, largest, (*Local).listTokens)
	handleWrite(client.CreateToken, oneRow, (*Local).createToken, (*Local).replayToken)
	handleWrite(client.RevokeToken, oneRow, (*Local).revokeToken, replayTokenRevoke)
}

func describeToken(k access.Token) client.Token {
	return client.Token{
		ID: record.TokenID(k.SHA256), Name: k.Name, Role: k.Role, Tenant: k.Tenant, CreatedAtMS: k.At, Revoked: k.Revoked,
	}
}

// listTokens returns every token, without its secret, which is kept nowhere.
func (l *Local) listTokens(context.Context, client.Empty) (out client.List[client.Token], err error) {
	err = l.store.View(func(tx *store.Tx) error {
		out.Items = nil
		for _, k := range access.All(tx) {
			token := describeToken(k)
			token.CreatedBy, token.RevokedBy = authorAt(tx, k.Seq), authorAt(tx, k.Ended(tx))
			out.Items = append(out.Items, token)
		}
		return nil
	})
	return out, err
}

// createToken makes a token.
func (l *Local) createToken(ctx context.Context, req client.TokenRequest) (out client.Token, err error) {
	if req.Role.HasTenant() {
		req.Tenant = cmp.Or(req.Tenant, l.store.Tenant)
	}
	err = l.update(ctx, func(tx *store.Tx) error {
		secret := l.tokenSecret(tx.Next())
		err := tx.Add(&record.Token{Name: req.Name, Role: req.Role, SHA256: chain.Sum([]byte(secret)), Tenant: req.Tenant})
		out = revealToken(tx, secret)
		return err
	})
	return out, err
}

func (l *Local) tokenSecret(seq int64) string {
	return "irin_" + hex.EncodeToString(l.newSecret("token", seq))
}

func revealToken(tx *store.Tx, secret string) client.Token {
	k, _ := access.Find(tx, chain.Sum([]byte(secret)))
	token := describeToken(k)
	token.Secret = secret
	return token
}

func (l *Local) replayToken(tx *store.Tx, _ client.TokenRequest, made access.Span) (client.Token, error) {
	return revealToken(tx, l.tokenSecret(made.First)), nil
}

// replayTokenRevoke goes by the record, since the name may be another token's by now.
func replayTokenRevoke(_ *Local, tx *store.Tx, _ client.RevokeTokenRequest, made access.Span) (client.Token, error) {
	revoked, err := read[*record.TokenRevoke](tx, made.First)
	if err != nil {
		return client.Token{}, err
	}
	k, _ := access.Find(tx, revoked.SHA256)
	return describeToken(k), nil
}

// revokeToken ends a token.
func (l *Local) revokeToken(ctx context.Context, req client.RevokeTokenRequest) (out client.Token, err error) {
	err = l.update(ctx, func(tx *store.Tx) error {
		k, err := findToken(tx, req.ID)
		out = describeToken(k)
		out.Revoked = true
		if err != nil || k.Revoked {
			return err
		}
		return tx.Add(&record.TokenRevoke{SHA256: k.SHA256})
	})
	return out, err
}

// findToken prefers a name to the start of an ID, which a name such as "db" could be by chance, and
// then a live token to a revoked one.
func findToken(tx *store.Tx, name string) (access.Token, error) {
	found := access.Named(tx, name, 2)
	if len(found) == 0 {
		found = access.WithPrefix(tx, name)
	}
	switch {
	case len(found) == 0:
		return access.Token{}, fault.Errorf(fault.NotFound, "no token has that ID or name").WithHint("`irin token list` shows them.")
	case len(found) > 1 && !found[1].Revoked:
		return found[0], fault.Errorf(fault.AmbiguousID, "%q names more than one live token", name)
	}
	return found[0], nil
}
