package outbox_test

import (
	"crypto/ed25519"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

func ackWith(change func(*record.Ack)) func(*scene) body {
	return func(s *scene) body {
		ack := s.Stage().Hold().Ack()
		change(ack)
		return ack
	}
}

func artifacts(all ...record.Artifact) func(*scene) body {
	return ackWith(func(a *record.Ack) { a.Account.Artifacts = all })
}

// signedAck returns an ack whose statement the key signed, after the edit.
func signedAck(s *scene, key ed25519.PrivateKey, edit func(*record.Statement)) body {
	ack := s.Ack()
	ack.Statement = &record.Statement{Claim: ruletest.LineHash(s.Item().Run.ClaimSeq), Key: sig.Public(key), Log: s.LogID}
	edit(ack.Statement)
	message, err := ack.Statement.Message(ack.Account)
	require.NoError(s.T, err)
	ack.Statement.Signature = sig.Sign(key, message)
	return ack
}

func stated(change func(*record.Statement)) func(*scene) body {
	return func(s *scene) body { return signedAck(s.Stage().Hold(), s.Worker, change) }
}

func numbered(n int) (all []record.Artifact) {
	for i := range n {
		all = append(all, record.Artifact{Name: strconv.Itoa(i)})
	}
	return all
}

func attached(s *scene) *scene {
	return s.Then(record.Attach{Ref: s.Stage().Hold().Ref(), Artifact: record.Artifact{Name: "a"}})
}

func TestAck(t *testing.T) {
	ruletest.Run(t,
		accepted("at the last moment", func(s *scene) body { return s.Stage().Hold().Wait(10*second - 1).Ack() }, is(record.StatusAcked, record.Delivered), func(s *scene) {
			it := s.Item()
			s.Equal([]int64{s.Now, s.Seq, 10*second - 1}, []int64{it.AckedAt, it.AccountSeq, it.Used(s.Now + day)})
			s.Equal(record.ByClaimer, it.Run.Voucher())
		}),
		accepted("a minute before the lease", func(s *scene) body { return s.Stage().Hold().Wait(-minute).Ack() }),
		accepted("signed", stated(func(*record.Statement) {}), func(s *scene) {
			s.Equal(record.ByWorkerKey, s.Item().Run.Voucher())
			s.Equal(guard.Proof{Claimed: true, WorkerSigned: true}.Provenance(), s.Item().Provenance())
		}),
		accepted("gate passed", func(s *scene) body {
			return record.Ack{Ref: s.Set("gate.command", "true").Stage().Hold().Ref(), Gate: &record.Verdict{Command: "true", Passed: true}}
		}),
		accepted("the longest report", ackWith(func(a *record.Ack) { a.Account.Report = text(record.MaxInline) })),
		accepted("the largest report file", ackWith(func(a *record.Ack) { a.Account = record.Account{ReportFile: &record.File{Size: record.MaxEvidence}} })),
		refused("a larger report file", fault.TooLarge, "cannot be evidence", ackWith(func(a *record.Ack) {
			a.Account = record.Account{ReportFile: &record.File{Size: record.MaxEvidence + 1}}
		})),
		accepted("100 artifacts", artifacts(numbered(100)...), func(s *scene) { s.Equal(numbered(100), s.Item().Run.Artifacts) }),
		accepted("a declared artifact", func(s *scene) body { return attached(s).Ack(record.Artifact{Name: "a"}) }),
		refused("a declared artifact left out", fault.Conflict, "leaves out", func(s *scene) body { return attached(s).Ack() }),
		refused("no run", fault.NotActionable, "is staged", func(s *scene) body { return s.Stage().Ack() }),
		refused("after the lease", fault.NotActionable, "is staged", func(s *scene) body { return s.Stage().Hold().Wait(10 * second).Ack() }),
		refused("over a minute before the lease", fault.NotActionable, "is staged", func(s *scene) body { return s.Stage().Hold().Wait(-minute - 1).Ack() }),
		refused("twice", fault.NotActionable, "is acked", func(s *scene) body { return s.Then(s.Stage().Hold().Ack()).Ack() }),
		refused("after a cancel", fault.NotActionable, "is cancelled", func(s *scene) body { return s.Then(record.Cancel{Ref: s.Stage().Hold().Ref()}).Ack() }),
		refused("gate skipped", fault.Conflict, "gate.command", func(s *scene) body {
			return s.Set("gate.command", "true").Stage().Hold().Ack()
		}),
		refused("gate refused", fault.GateRefused, "the gate refused", ackWith(func(a *record.Ack) { a.Gate = &record.Verdict{} })),
		refused("long verdict", fault.TooLarge, "the gate's output", ackWith(func(a *record.Ack) { a.Gate = &record.Verdict{Output: long, Passed: true} })),
		refused("long report", fault.TooLarge, "the report", ackWith(func(a *record.Ack) { a.Account.Report = long })),
		refused("two reports", fault.OutOfRange, "both as text and as a file", ackWith(func(a *record.Ack) { a.Account.ReportFile = &record.File{Size: 1} })),
		refused("artifact without the verb", fault.DisallowedVerb, "does not grant", func(s *scene) body { return s.Stage(readOnly).Hold().Ack(record.Artifact{Name: "a"}) }),
		refused("artifact named by a path", fault.OutOfRange, "artifact's name", artifacts(record.Artifact{Name: "../a"})),
		refused("artifacts of one name", fault.OutOfRange, "two artifacts", artifacts(record.Artifact{Name: "a"}, record.Artifact{Name: "a"})),
		refused("artifact of no size", fault.TooLarge, "cannot be evidence", artifacts(record.Artifact{Name: "a", File: record.File{Size: -1}})),
		refused("too many artifacts", fault.TooLarge, "100 artifacts", artifacts(make([]record.Artifact, 101)...)),
		refused("statement for another log", fault.BadSignature, "another log", stated(func(w *record.Statement) { w.Log[0]++ })),
		refused("statement for another run", fault.BadSignature, "another run", stated(func(w *record.Statement) { w.Claim[0]++ })),
		refused("statement by another key", fault.BadSignature, "did not sign", stated(func(w *record.Statement) { w.Key = sig.Public(stranger) })),
		refused("statement by a signer", fault.UnknownKey, "not enrolled as a worker", func(s *scene) body {
			return signedAck(s.Stage().Hold(), s.Signer, func(*record.Statement) {})
		}),
	)
}

func TestVerdict(t *testing.T) {
	ruletest.Run(t,
		accepted("on an earlier run", func(s *scene) body {
			return record.Judged{Ref: s.Then(s.Stage().Hold().Nack(0)).Hold().Ref(), Attempt: 1}
		}, func(s *scene) {
			first, _ := s.Item().Attempt(s, 1)
			s.Equal(s.Seq, first.VerdictSeq)
			s.Zero(s.Item().Run.VerdictSeq)
		}),
		accepted("on the latest run", func(s *scene) body { return record.Judged{Ref: s.Stage().Hold().Ref(), Attempt: 1} }, func(s *scene) { s.Equal(s.Seq, s.Item().Run.VerdictSeq) }),
		refused("verdict on no run", fault.NotFound, "has no attempt 1", func(s *scene) body { return record.Judged{Ref: s.Stage().Ref(), Attempt: 1} }),
		refused("verdict before a lapse", fault.NotActionable, "no record says so", func(s *scene) body {
			return record.Judged{Ref: s.Stage().Hold().Wait(minute).Ref(), Attempt: 1}
		}),
		refused("long late verdict", fault.TooLarge, "the gate's output", func(s *scene) body {
			return record.Judged{Ref: s.Stage().Hold().Ref(), Attempt: 1, Gate: record.Verdict{Output: long}}
		}),
	)
}
