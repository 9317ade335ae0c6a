package hands_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

func grant(edits ...func(*record.Grant)) ruletest.Setup {
	return func(s *scene) body { return s.Grant(edits...) }
}

func TestGrant(t *testing.T) {
	as := func(hand record.Hand, edit func(*record.Grant)) ruletest.Setup {
		return func(s *scene) body { return s.Stage().Hold(func(c *record.Claim) { c.Hand = hand }).Grant(edit) }
	}
	net, bare := func(g *record.Grant) { g.Net = true }, func(g *record.Grant) { g.Level = record.NoSandbox }
	ruletest.Run(t,
		accepted("a grant", running(grant()), func(s *scene) { s.Equal(s.Seq, s.Item().Run.GrantSeq) }),
		accepted("after a heartbeat", running(func(s *scene) body { return s.Then(heartbeat(s)).Grant() })),
		accepted("with the network", as(record.Networked, net)),
		accepted("unconfined", as(record.Unconfined, bare)),
		refused("a network that the claim hides", fault.Conflict, "claim says confined", as(record.Confined, net)),
		refused("a sandbox that the claim denies", fault.Conflict, "claim says unconfined", as(record.Unconfined, net)),
		refused("of a free hand", fault.Conflict, "claim says free", as(record.Free, bare)),
		refused("twice", fault.NotActionable, "a grant already", nth(2, grant())),
		refused("after a say", fault.NotActionable, "has begun", running(func(s *scene) body { return s.Then(record.Say{Ref: s.Ref()}).Grant() })),
		refused("after the lease", fault.NotActionable, "is staged", running(func(s *scene) body { return s.Wait(minute).Grant() })),
		refused("no program", fault.OutOfRange, "program is blank", running(grant(func(g *record.Grant) { g.Program = "" }))),
		refused("an unknown level", fault.OutOfRange, "the level", running(grant(func(g *record.Grant) { g.Level = "vm" }))),
		refused("a negative limit", fault.OutOfRange, "0 to 2^53-1", running(grant(func(g *record.Grant) { g.Limits.Disk = -1 }))),
		refused("not UTF-8", fault.OutOfRange, "cannot be recorded", running(grant(func(g *record.Grant) { g.Dir = "\xff" }))),
		refused("too many entries", fault.TooLarge, "501 entries", running(grant(func(g *record.Grant) { g.Env = make([]string, 501) }))),
		refused("too large", fault.TooLarge, "16 KiB", running(grant(func(g *record.Grant) { g.Read = []string{text(record.MaxGrant)} }))),
	)
}

func heartbeat(s *scene) body { return record.Heartbeat{Ref: s.Ref(), LeaseUntilMS: s.Now + minute} }

func TestAReleaseTakesBackOnlyARunThatDidNothing(t *testing.T) {
	after := func(acts ...ruletest.Setup) ruletest.Setup {
		return running(func(s *scene) body {
			s.Then(heartbeat(s)).Then(s.Grant(ruletest.Calling))
			for _, act := range acts {
				s.Then(act(s))
			}
			return record.Release{Ref: s.Wait(ruletest.Second).Ref(), Reason: "cannot exec"}
		})
	}
	begun := func(name string, act ruletest.Setup) ruletest.Case {
		return refused(name, fault.NotActionable, "has begun", after(act))
	}
	ruletest.Run(t,
		accepted("heartbeats and a grant", after(), func(s *scene) {
			it := s.Item()
			s.Equal([]any{record.StatusStaged, int64(0), ruletest.Second}, []any{it.Status, it.Run.Attempt, it.Used(s.Now)})
			s.Hold(pooled, accepting(5)).Then(s.Grant())
		}),
		begun("a say", say(record.Say{})),
		begun("an accept", accept(1)),
		begun("a message", func(s *scene) body { return record.Notify{Ref: s.Ref(), Text: "x"} }),
		begun("an artifact", func(s *scene) body { return record.Attach{Ref: s.Ref(), Artifact: record.Artifact{Name: "a"}} }),
		begun("output", output(record.Output{Cut: 1})),
		begun("a verdict", func(s *scene) body { return record.Judged{Ref: s.Ref(), Attempt: 1} }),
		begun("a model call", func(s *scene) body { return s.Reserve("m", 1, 1) }),
	)
}

var (
	passed  = &record.Verdict{Command: "make test", Passed: true}
	failed  = &record.Verdict{Command: "make test"}
	traffic = &record.Traffic{Refused: 1, Refusals: []record.Refusal{{Host: "evil.example", Reason: "not allowed"}}}
)

func checked(g *record.Grant) { g.Check = "make test" }

// supervised returns a setup with a run whose grant names a check.
func supervised(next ruletest.Setup) ruletest.Setup {
	return running(func(s *scene) body { return next(s.Then(s.Grant(checked))) })
}

func TestCheck(t *testing.T) {
	ackAfter := func(v *record.Verdict) ruletest.Setup {
		return supervised(func(s *scene) body { return s.Then(output(record.Output{Check: v})(s)).Ack() })
	}
	ruletest.Run(t,
		accepted("an ack after it passed", ackAfter(passed)),
		refused("an ack after it failed", fault.Conflict, "not passed the check", ackAfter(failed)),
		refused("an ack without it", fault.Conflict, "not passed the check", ackAfter(nil)),
		refused("another command", fault.Conflict, "not the one", supervised(output(record.Output{Check: &record.Verdict{Command: "true", Passed: true}}))),
		refused("none was granted", fault.Conflict, "not the one", running(output(record.Output{Check: passed}))),
		refused("it is not the operator's gate", fault.Conflict, "gate.command", supervised(func(s *scene) body {
			return s.Set("gate.command", "make test").Then(output(record.Output{Check: passed})(s)).Ack()
		})),
	)
}

// statement returns an unsigned statement for the scene's run as it is, with the check and the traffic.
func statement(s *scene, edit func(*record.Statement)) *record.Statement {
	st := &record.Statement{Claim: ruletest.LineHash(s.Item().Run.ClaimSeq), Key: sig.Public(s.Worker), Log: s.LogID}
	st.Grant, _ = record.Digest(&s.Grant(checked).Grant)
	st.Check, _ = record.Digest(passed)
	st.Net, _ = record.Digest(traffic)
	edit(st)
	return st
}

func TestAStatementCoversTheGrantTheCheckAndTheTraffic(t *testing.T) {
	sign := func(s *scene, st *record.Statement, message []byte, err error) {
		require.NoError(s.T, err)
		st.Signature = sig.Sign(s.Worker, message)
	}
	onAck := func(edit func(*record.Statement)) ruletest.Setup {
		return supervised(func(s *scene) body {
			ack := s.Then(output(record.Output{Check: passed, Net: traffic})(s)).Ack()
			ack.Statement = statement(s, edit)
			message, err := ack.Statement.Message(ack.Account)
			sign(s, ack.Statement, message, err)
			return ack
		})
	}
	onOutput := func(edit func(*record.Statement)) ruletest.Setup {
		return supervised(func(s *scene) body {
			st := statement(s.Then(record.Cancel{Ref: s.Ref()}), edit)
			message, err := st.OutputMessage(nil)
			sign(s, st, message, err)
			return output(record.Output{Check: passed, Net: traffic, Statement: st})(s)
		})
	}
	for name, on := range map[string]func(func(*record.Statement)) ruletest.Setup{"ack": onAck, "output": onOutput} {
		other := func(what string, edit func(*record.Statement)) ruletest.Case {
			return refused(name+" for "+what, fault.BadSignature, "was made for another", on(edit))
		}
		ruletest.Run(t,
			accepted(name, on(func(*record.Statement) {}), func(s *scene) {
				s.Equal(record.ByWorkerKey, s.Item().Run.Voucher())
				s.Equal(name == "ack", s.Item().Run.Signed, "only a delivery is verified_exact")
			}),
			other("another grant", func(st *record.Statement) { st.Grant[0]++ }),
			other("another check", func(st *record.Statement) { st.Check[0]++ }),
			other("other traffic", func(st *record.Statement) { st.Net[0]++ }),
			other("none of them", func(st *record.Statement) { st.Covered = record.Covered{} }),
			other("another run", func(st *record.Statement) { st.Claim[0]++ }),
		)
	}
	ruletest.Run(t,
		refused("signed work does not pass for a delivery", fault.BadSignature, "did not sign", supervised(func(s *scene) body {
			ack := s.Then(output(record.Output{Check: passed, Net: traffic})(s)).Ack()
			ack.Statement = statement(s, func(*record.Statement) {})
			message, err := ack.Statement.OutputMessage(&ack.Account)
			sign(s, ack.Statement, message, err)
			return ack
		})),
		refused("traffic after the delivery", fault.NotActionable, "is delivered", running(func(s *scene) body {
			return output(record.Output{Net: traffic})(s.Then(s.Grant()).Then(s.Ack()))
		})),
		refused("traffic with no grant", fault.Conflict, "no grant", running(output(record.Output{Net: traffic}))),
		refused("more refusals than are counted", fault.OutOfRange, "than are counted", supervised(output(record.Output{Net: &record.Traffic{Refusals: traffic.Refusals}}))),
	)
}

func TestWorkSoFarOutlastsItsRun(t *testing.T) {
	old, patch := record.Artifact{Name: "changes.patch"}, record.Artifact{Name: "changes.patch", File: record.File{Size: 9}}
	work := output(record.Output{Work: &record.Account{Artifacts: []record.Artifact{patch}}})
	recovered := output(record.Output{Log: new(record.File), Recovered: true})
	attach := func(s *scene, a record.Artifact) *scene { return s.Then(record.Attach{Ref: s.Ref(), Artifact: a}) }
	ruletest.Run(t,
		accepted("artifacts after a cancel", running(func(s *scene) body {
			return work(attach(attach(s, old), record.Artifact{Name: "a"}).Then(record.Cancel{Ref: s.Ref()}))
		}), func(s *scene) { s.Equal([]record.Artifact{{Name: "a"}, patch}, s.Item().Run.Artifacts) }),
		refused("without the verb", fault.DisallowedVerb, "report", func(s *scene) body { return work(s.Stage(ruletest.Granting(fence.Read)).Hold(pooled)) }),
		refused("after the delivery", fault.NotActionable, "is delivered", running(func(s *scene) body { return work(s.Then(s.Ack())) })),
		refused("the 101st", fault.TooLarge, "100 artifacts", running(func(s *scene) body {
			for i := range record.MaxArtifacts {
				attach(s, record.Artifact{Name: strconv.Itoa(i)})
			}
			return work(s)
		})),
		accepted("in place of a recovered log", running(func(s *scene) body { return work(s.Then(recovered(s))) }), func(s *scene) { s.Error(s.Try(work(s))) }),
		refused("recovered twice", fault.NotActionable, "output already", nth(2, recovered)),
		refused("recovered work", fault.OutOfRange, "only a log", running(output(record.Output{Recovered: true, Work: new(record.Account)}))),
	)
}
