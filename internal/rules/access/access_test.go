package access_test

import (
	"testing"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

type (
	scene = ruletest.Scene
	body  = record.Body
)

var (
	refused  = ruletest.Refused
	accepted = ruletest.Accepted
	only     = ruletest.Only
)

var (
	token   = record.Token{Role: record.AsAuditor, SHA256: chain.Hash{1}}
	revoked = record.TokenRevoke{SHA256: token.SHA256}
)

func isRevoked(s *scene) {
	k, _ := access.Find(s, token.SHA256)
	s.True(k.Revoked)
}

func TestTokensAndRequests(t *testing.T) {
	ruletest.Run(t,
		accepted("added", only(token), func(s *scene) { s.Equal([]access.Token{{Token: token, Seq: s.Seq, At: s.Now}}, access.All(s)) }),
		accepted("a worker's", only(record.Token{Role: record.AsWorker, Tenant: "acme", Name: "w"})),
		accepted("revoked", func(s *scene) body { s.Then(token); return revoked }, isRevoked),
		accepted("a loss", func(s *scene) body { s.Then(token); return record.Loss{} }, isRevoked),
		accepted("request that made the record before it", func(s *scene) body { return record.Request{First: s.Then(token).Seq} }),
		accepted("request that made record 2", only(record.Request{First: 2})),
		refused("unknown role", fault.OutOfRange, "the role is", only(record.Token{Role: "root"})),
		refused("worker for every tenant", fault.OutOfRange, "the tenant is", only(record.Token{Role: record.AsWorker})),
		refused("producer with a bad tenant", fault.OutOfRange, "the tenant is", only(record.Token{Role: record.AsProducer, Tenant: "*"})),
		refused("operator for one tenant", fault.Usage, "every tenant", only(record.Token{Role: record.AsOperator, Tenant: "acme"})),
		refused("bad name", fault.OutOfRange, "the name is", only(record.Token{Role: record.AsAuditor, Name: "a b"})),
		refused("role changed", fault.Conflict, "on the chain already", func(s *scene) body {
			s.Then(token)
			return record.Token{Role: record.AsOperator, SHA256: token.SHA256}
		}),
		refused("revived", fault.Conflict, "on the chain already", func(s *scene) body { s.Then(token, revoked); return token }),
		refused("unknown token revoked", fault.NotFound, "no such live token", only(revoked)),
		refused("revoked twice", fault.NotFound, "no such live token", func(s *scene) body { s.Then(token, revoked); return revoked }),
		refused("live after a loss", fault.NotFound, "no such live token", func(s *scene) body { s.Then(token, record.Loss{Cause: "a disk failed"}); return revoked }),
		refused("request that made the log", fault.OutOfRange, "come before it", only(record.Request{First: 1})),
		refused("request that made nothing", fault.OutOfRange, "come before it", func(s *scene) body { return record.Request{First: s.Then(token).Seq + 1} }),
	)
}

func TestARequestRemembersItsRecords(t *testing.T) {
	s := ruletest.New(t).Then(token)
	s.Then(record.Request{First: s.Seq, SHA256: chain.Hash{7}})
	s.Equal(access.Span{First: s.Seq - 1, End: s.Seq}, access.RecordsOf(s, chain.Hash{7}))
	s.Zero(access.RecordsOf(s, chain.Hash{8}))
}

func TestLiveTokensComeFirstAndThenTheNewest(t *testing.T) {
	s := ruletest.New(t)
	for _, first := range []byte{0x13, 0x11, 0x12, 0x20} {
		s.Then(record.Token{Role: record.AsAuditor, Name: "n", SHA256: chain.Hash{first}})
	}
	s.Then(record.TokenRevoke{SHA256: chain.Hash{0x12}})
	firsts := func(tokens []access.Token) (found []byte) {
		for _, k := range tokens {
			found = append(found, k.SHA256[0])
		}
		return found
	}
	s.Equal([]byte{0x20, 0x11, 0x13, 0x12}, firsts(access.Named(s, "n", 9)))
	s.Equal([]byte{0x20}, firsts(access.Named(s, "n", 1)))
	s.Equal([]byte{0x11, 0x13, 0x12}, firsts(access.WithPrefix(s, "1")))
	s.Empty(access.Named(s, "no name", 9))
	s.Empty(access.WithPrefix(s, ""))
}
