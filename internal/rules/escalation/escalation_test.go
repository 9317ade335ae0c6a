package escalation_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

type (
	scene = ruletest.Scene
	body  = record.Body
)

const (
	second = ruletest.Second
	minute = ruletest.Minute
	day    = ruletest.Day
)

var (
	refused  = ruletest.Refused
	accepted = ruletest.Accepted
	only     = ruletest.Only
)

var (
	probe = record.Sentinel{Name: "probe", Tenant: "acme", Command: []string{"true"}, EveryMS: second, TimeoutMS: second}
	alarm = record.Escalation{Alarm: record.Alarm{ID: "disk", Reason: "full", Urgency: "low"}, Sentinel: "probe", Tenant: "acme"}
)

// last returns a setup that adds all the records but the last, which is the one to test.
func last(bodies ...body) ruletest.Setup {
	return func(s *scene) body {
		s.Then(bodies[:len(bodies)-1]...)
		return bodies[len(bodies)-1]
	}
}

func probeWith(change func(*record.Sentinel)) ruletest.Setup {
	return only(ruletest.Edited(probe, change))
}

func firing(n int) body { return record.Firing{Sentinel: "probe", Alarms: make([]chain.Hash, n)} }

func TestSentinels(t *testing.T) {
	ruletest.Run(t,
		accepted("the shortest times", only(probe), func(s *scene) { s.Equal([]escalation.Sentinel{{Sentinel: probe}}, escalation.Sentinels(s)) }),
		accepted("the longest times", probeWith(func(p *record.Sentinel) { p.EveryMS, p.TimeoutMS = day, 10*minute })),
		refused("no pause", fault.OutOfRange, "interval", probeWith(func(p *record.Sentinel) { p.EveryMS = 0 })),
		refused("a shorter interval", fault.OutOfRange, "interval", probeWith(func(p *record.Sentinel) { p.EveryMS-- })),
		refused("a longer interval", fault.OutOfRange, "interval", probeWith(func(p *record.Sentinel) { p.EveryMS = day + 1 })),
		refused("a shorter time limit", fault.OutOfRange, "time limit", probeWith(func(p *record.Sentinel) { p.TimeoutMS-- })),
		refused("a longer time limit", fault.OutOfRange, "time limit", probeWith(func(p *record.Sentinel) { p.TimeoutMS = 10*minute + 1 })),
		refused("no command", fault.OutOfRange, "needs a command", probeWith(func(p *record.Sentinel) { p.Command = nil })),
		refused("twice", fault.Conflict, "already", last(probe, probe)),
		refused("not the canary", fault.SingleTenant, "canary", last(record.Config{Key: "canary_tenant", Value: "c"}, probe)),

		accepted("removed", last(probe, record.Unload{Name: "probe"}), func(s *scene) {
			s.Empty(escalation.Sentinels(s))
			s.Equal(s.HasViews(), escalation.Unloaded(s, "probe").Name == "probe")
		}),
		refused("removed when absent", fault.NotFound, "no sentinel", only(record.Unload{Name: "probe"})),
		accepted("100 alarms", last(probe, firing(100)), func(s *scene) { s.Len(escalation.Sentinels(s)[0].Firing, 100) }),
		refused("101 alarms", fault.TooLarge, "100 alarms", last(probe, firing(101))),
		refused("firing of no sentinel", fault.NotFound, "no sentinel", only(firing(0))),
	)
}

func alarmWith(change func(*record.Escalation)) ruletest.Setup {
	return last(probe, ruletest.Edited(alarm, change))
}

func payload(size int) ruletest.Setup {
	return alarmWith(func(e *record.Escalation) { e.Payload = []byte(`"` + ruletest.Text(size-2) + `"`) })
}

// tried adds an escalation and n council calls for it that came to nothing, and returns its seq.
func tried(s *scene, n int) int64 {
	seq := s.Set("charge_unit", "0").Then(record.WriterClaim{Holder: "p"}, probe, alarm).Seq
	for range n {
		s.Then(record.Reserve{Escalation: seq, Holder: "p"}, record.Settle{Reserve: s.Seq + 1, Refusal: "no JSON"})
	}
	return seq
}

func is(status string, tries int64) func(*scene) {
	return func(s *scene) {
		e := escalation.Load(s, escalation.Find(s, "acme", "disk"))
		s.Equal(status, e.Status)
		s.Equal(tries, e.Tries)
	}
}

func TestEscalations(t *testing.T) {
	ruletest.Run(t,
		accepted("the largest payload", payload(16<<10), is(record.StatusPending, 0)),
		refused("a larger payload", fault.TooLarge, "16 KiB", payload(16<<10+1)),
		refused("a payload that is not JSON", fault.OutOfRange, "in the payload", alarmWith(func(e *record.Escalation) { e.Payload = []byte("{") })),
		refused("no reason", fault.OutOfRange, "needs a reason", alarmWith(func(e *record.Escalation) { e.Reason = " " })),
		refused("no id", fault.OutOfRange, "id is blank", alarmWith(func(e *record.Escalation) { e.ID = "" })),
		refused("unknown urgency", fault.OutOfRange, "the urgency", alarmWith(func(e *record.Escalation) { e.Urgency = "now" })),
		refused("twice", fault.Conflict, "already", last(probe, alarm, alarm)),
		refused("for another tenant", fault.NotFound, "has no sentinel", alarmWith(func(e *record.Escalation) { e.Tenant = "globex" })),

		accepted("the third try", func(s *scene) body { return record.Reserve{Escalation: tried(s, 2), Holder: "p"} }, is(record.StatusInCouncil, 3)),
		accepted("retry", func(s *scene) body { return record.Retry{Escalation: tried(s, 3)} }, is(record.StatusPending, 0)),
		refused("retry with tries left", fault.NotActionable, "is pending", func(s *scene) body { return record.Retry{Escalation: tried(s, 2)} }),
		accepted("answered", func(s *scene) body { return record.Answered{Escalation: tried(s.Then(s.Directive("disk")), 0)} }, is(record.StatusAnswered, 0)),
		refused("answered by nothing", fault.NotFound, "no directive", func(s *scene) body { return record.Answered{Escalation: tried(s, 0)} }),
	)
}

func TestCancelling(t *testing.T) {
	cancel := func(seq int64) body { return record.CancelEscalation{Escalation: seq} }
	// cancelled adds an escalation that was tried so often and then cancelled, and returns its seq.
	cancelled := func(s *scene, tries int) int64 {
		seq := tried(s, tries)
		s.Then(cancel(seq))
		return seq
	}
	inCouncil := func(s *scene) (seq, reserve int64) {
		seq = tried(s, 2)
		return seq, s.Then(record.Reserve{Escalation: seq, Holder: "p"}).Seq
	}
	notInLine := func(s *scene) { s.Empty(slices.Collect(escalation.Pending(s, ""))) }
	ruletest.Run(t,
		accepted("pending", func(s *scene) body { return cancel(tried(s, 0)) }, is(record.EscalationCancelled, 0), notInLine),
		accepted("waiting", func(s *scene) body { return cancel(tried(s, 3)) }, is(record.EscalationCancelled, 3)),
		accepted("the last try ends after it", func(s *scene) body {
			seq, reserve := inCouncil(s)
			s.Then(cancel(seq))
			return record.Settle{Reserve: reserve, Refusal: "cancelled"}
		}, is(record.EscalationCancelled, 3), notInLine),
		refused("the log closes before that", fault.NotActionable, "not settled", func(s *scene) body {
			seq, _ := inCouncil(s)
			s.Then(cancel(seq))
			return record.Close{}
		}),
		refused("twice", fault.NotActionable, "is cancelled", func(s *scene) body { return cancel(cancelled(s, 0)) }),
		refused("what is not there", fault.NotActionable, "is unknown", only(cancel(2))),
		refused("answered", fault.NotActionable, "is answered", func(s *scene) body {
			seq := tried(s.Then(s.Directive("disk")), 0)
			s.Then(record.Answered{Escalation: seq})
			return cancel(seq)
		}),
		refused("with a long reason", fault.TooLarge, "the reason", only(record.CancelEscalation{Reason: ruletest.Text(record.MaxReason + 1)})),
		refused("a reserve after it", fault.NotActionable, "is cancelled", func(s *scene) body { return record.Reserve{Escalation: cancelled(s, 0), Holder: "p"} }),
		refused("a retry after it", fault.NotActionable, "is cancelled", func(s *scene) body { return record.Retry{Escalation: cancelled(s, 3)} }),
	)
}

func TestASentinelsTokenCountsAsLoaded(t *testing.T) {
	token := record.Token{Role: record.AsSentinel, Tenant: "acme"}
	reserveAfter := func(bodies ...body) ruletest.Setup {
		return func(s *scene) body {
			seq := tried(s, 0)
			s.Then(record.Unload{Name: "probe"}).Then(bodies...)
			return record.Reserve{Escalation: seq, Holder: "p"}
		}
	}
	ruletest.Run(t,
		accepted("live", reserveAfter(token), is(record.StatusInCouncil, 1)),
		refused("revoked", fault.GateClosed, "no sentinel", reserveAfter(token, record.TokenRevoke{})),
		refused("void after a loss", fault.GateClosed, "no sentinel", reserveAfter(token, record.Loss{Cause: "c"}, record.WriterClaim{Holder: "p"})),
		refused("of another role", fault.GateClosed, "no sentinel", reserveAfter(record.Token{Role: record.AsWorker, Tenant: "acme"})),
		refused("for no tenant", fault.OutOfRange, "tenant", only(record.Token{Role: record.AsSentinel})),
	)
}

func TestTheMostUrgentAndThenTheOldestIsFirstInLine(t *testing.T) {
	s := ruletest.New(t).Then(probe)
	base := s.Seq
	for i, urgency := range []string{"low", "high", "low"} {
		s.Then(ruletest.Edited(alarm, func(e *record.Escalation) { e.ID, e.Urgency = strconv.Itoa(i), urgency }))
	}
	var order []int64
	for e := range escalation.Pending(s, "") {
		order = append(order, e.Seq-base)
	}
	s.Equal([]int64{2, 1, 3}, order)
	s.Equal([]int64{base + 2, base + 1}, escalation.List(s, "acme", []string{record.StatusPending}, base+3, 9))
}
