package tamper_test

import (
	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/rules/record"
)

var (
	token   = record.Token{Role: record.AsAuditor, SHA256: chain.Hash{1}}
	revoked = record.TokenRevoke{SHA256: token.SHA256}
)

var accessBreaches = []breach{
	{"unknown role", "the role is", only(record.Token{Role: "root"})},
	{"worker for every tenant", "the tenant is", only(record.Token{Role: record.AsWorker})},
	{"producer with a bad tenant", "the tenant is", only(record.Token{Role: record.AsProducer, Tenant: "*"})},
	{"operator for one tenant", "every tenant", only(record.Token{Role: record.AsOperator, Tenant: "acme"})},
	{"bad name", "the name is", only(record.Token{Role: record.AsAuditor, Name: "a b"})},
	{"role changed", "on the chain already", func(s *scene) body {
		s.Seal(token)
		return record.Token{Role: record.AsOperator, SHA256: token.SHA256}
	}},
	{"revived", "on the chain already", func(s *scene) body { s.Seal(token, revoked); return token }},
	{"unknown token revoked", "no such live token", only(revoked)},
	{"revoked twice", "no such live token", func(s *scene) body { s.Seal(token, revoked); return revoked }},
	{"live after a loss", "no such live token", func(s *scene) body { s.Seal(token, record.Loss{Cause: "a disk failed"}); return revoked }},
	{"request that made the log", "come before it", only(record.Request{First: 1})},
	{"request that made nothing", "come before it", func(s *scene) body { return record.Request{First: s.Seal(token).Seq + 1} }},
}
