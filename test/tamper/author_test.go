package tamper_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/rules/record"
)

// The audit and the script must agree on each.
func TestAuthors(t *testing.T) {
	t.Parallel()
	hash := chain.Sum([]byte("a token"))
	var (
		token  = "token:" + record.TokenID(hash)
		create = record.Token{Role: record.AsOperator, SHA256: hash}
		revoke = record.TokenRevoke{SHA256: hash}
		change = record.Config{Key: "lane.external", Value: "1"}
	)
	for _, c := range []struct {
		name   string
		before []body // by nobody
		by     string
		bodies []body
		cause  string // of the refusal, if there is one
	}{
		{"a user under sudo", nil, "user:0:root,login:1000:ops", []body{change}, ""},
		{"a live token", []body{create}, token, []body{change}, ""},
		{"a token that revokes itself", []body{create}, token, []body{revoke, record.Request{First: 5}}, ""},
		{"no such form", nil, "admin", []body{change}, "names no user or token"},
		{"a uid with a leading zero", nil, "user:01", []body{change}, "names no user or token"},
		{"a uid that is too large", nil, "user:4294967296", []body{change}, "names no user or token"},
		{"a login of the same user", nil, "user:1:a,login:1:b", []body{change}, "names no user or token"},
		{"a token that never was", nil, token, []body{change}, "not live"},
		{"a token that makes itself", nil, token, []body{create}, "not live"},
		{"a revoked token", []body{create, revoke}, token, []body{change}, "not live"},
		{"a request after its token's end", []body{create, revoke, change}, token, []body{record.Request{First: 6}}, "not live"},
		{"a token from before a loss", []body{create, record.Loss{Cause: "a disk failed"}}, token, []body{change}, "not live"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			if c.before != nil {
				s.Seal(c.before...)
			}
			s.By = c.by
			s.Seal(c.bodies...)
			report := s.audit(s.bytes())
			assert.Equal(t, c.cause == "", report.OK, report.Message)
			assert.Contains(t, report.Message, c.cause)
			if !testing.Short() {
				result := script(t, s.bytes(), s.first)
				assert.Equal(t, report.OK, result.Status == 0, result.Stderr)
			}
		})
	}
}
