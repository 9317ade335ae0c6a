package irin

import (
	"cmp"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

var (
	tokenRoleFlag = &cmdline.String{Name: "role", Usage: "its `ROLE`: producer, worker, sentinel, auditor or operator; required"}
	tokenNameFlag = &cmdline.String{Name: "name", Usage: "a `NAME` to know it by"}
)

var tokenCommand = &command{
	Use:     "token",
	Summary: "manage the access tokens with which others use irind",
	Sub: []*command{{
		Use:     "create",
		Summary: "print a new token, once; the chain keeps only its hash",
		About: `A producer appends signed directives and reads them, a worker claims work and acts on its own runs, and a
sentinel only adds escalations, each for one tenant.
An auditor reads everything, and an operator may do everything.`,
		Example: "IRIN_TOKEN=$(irin token create --role worker --tenant acme)",
		Flags:   []flag{tokenRoleFlag, tokenNameFlag},
		Hints:   hints{fault.Usage: "Leave out --tenant, or use the role producer, worker or sentinel."},
		Run:     connected(runTokenCreate),
	}, {
		Use:     "list",
		Summary: "list the tokens",
		Run:     tokenColumns.all(client.ListTokens),
	}, {
		Use:     "revoke ID",
		Summary: "revoke a token at once, by its ID or name",
		Example: "irin token revoke 9a41",
		Run: connected(func(s *session) error {
			token, err := client.RevokeToken.Do(s.Ctx, s.conn, client.RevokeTokenRequest{ID: s.Arg(0)})
			if err != nil {
				return err
			}
			return s.say(token, "the %s token %s is revoked", token.Role, token.ID)
		}),
	}},
}

var tokenColumns = columns[client.Token]{"ID,NAME,ROLE,TENANT,STATUS,BY?,CREATED (UTC)?", func(t client.Token) []string {
	status := "active"
	if t.Revoked {
		status = "revoked"
	}
	return []string{t.ID, cmp.Or(t.Name, "-"), string(t.Role), cmp.Or(t.Tenant, "all"), status, briefly(cmp.Or(t.RevokedBy, t.CreatedBy)), text.Minute(t.CreatedAtMS)}
}}

func runTokenCreate(s *session) error {
	req := client.TokenRequest{Name: tokenNameFlag.Value(), Role: record.TokenRole(tokenRoleFlag.Value()), Tenant: backend.TenantFlag.Value()}
	if req.Role == "" {
		return s.Usage("a token needs --role")
	}
	// IRIN_TENANT is a default, and asks for no limit that these roles cannot have.
	if !backend.TenantFlag.IsSet() && (req.Role == record.AsAuditor || req.Role == record.AsOperator) {
		req.Tenant = ""
	}
	token, err := client.CreateToken.Do(s.Ctx, s.conn, req)
	if err != nil {
		return err
	}
	if err := s.printSecret(func() error { return s.say(token, "%s", token.Secret) }); err != nil {
		if _, failure := client.RevokeToken.Do(s.Ctx, s.conn, client.RevokeTokenRequest{ID: token.ID}); failure != nil {
			return fault.Classify(err).WithHint("The token is live, since revoking it failed (%v). Run `irin token revoke %s`.", failure, token.ID)
		}
		return fault.Classify(err).WithHint("The token could not be printed, so it was revoked.")
	}
	if !s.WantsJSON() {
		s.Notef("that is the %s token %s; it cannot be shown again", token.Role, token.ID)
	}
	return nil
}
