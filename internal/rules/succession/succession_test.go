package succession_test

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/meter"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/spend"
	"github.com/irin/irin/internal/rules/succession"
	"github.com/irin/irin/internal/testkit/ruletest"
)

type (
	scene = ruletest.Scene
	body  = record.Body
)

func closing(prepare func(*scene)) ruletest.Setup {
	return func(s *scene) body {
		prepare(s)
		return record.Close{}
	}
}

func cancel(s *scene) *scene { return s.Then(record.Cancel{Ref: s.Ref()}) }

// escalate loads a sentinel, and adds a pending escalation that a producer may take at no charge.
func escalate(s *scene) (seq int64) {
	s.Set("charge_unit", "0").Then(record.WriterClaim{Holder: "p"},
		record.Sentinel{Name: "probe", Tenant: "acme", Command: []string{"true"}, EveryMS: 1000, TimeoutMS: 1000},
		record.Escalation{Alarm: record.Alarm{ID: "disk", Reason: "full", Urgency: "low"}, Tenant: "acme"})
	return s.Seq
}

// try adds a council call that costs so much.
func try(s *scene, seq int64, cost guard.Micros) {
	s.Then(record.Reserve{Escalation: seq, Holder: "p"})
	s.Then(record.Settle{Reserve: s.Seq, Reported: &cost, Cost: cost, Overshoot: cost > 0})
}

func TestWhatKeepsALogOpen(t *testing.T) {
	const no = fault.NotActionable
	once := ruletest.Terms(func(t *directive.Terms) { t.MaxAttempts = 1 })
	ruletest.Run(t,
		ruletest.Accepted("nothing", closing(func(*scene) {})),
		ruletest.Accepted("acked", closing(func(s *scene) { s.Stage().Hold().Then(s.Ack()) })),
		ruletest.Accepted("expired", closing(func(s *scene) { s.Stage().Wait(ruletest.Day) })),
		ruletest.Refused("staged", no, "2 staged directives", closing(func(s *scene) { s.Stage().Stage().Wait(ruletest.Day - 1) })),
		ruletest.Refused("claimed", no, "1 claimed directive", closing(func(s *scene) { s.Stage().Hold() })),
		ruletest.Refused("lapsed with no record", no, "1 claimed directive", closing(func(s *scene) { s.Stage().Hold().Wait(2 * ruletest.Day) })),
		ruletest.Refused("returned", no, "1 returned directive", closing(func(s *scene) { s.Stage(once).Hold().Then(s.Nack(0)) })),
		ruletest.Refused("output to come", no, "output", closing(func(s *scene) { cancel(s.Stage().Hold(ruletest.Pooled)).Wait(ruletest.Minute - 1) })),
		ruletest.Refused("an earlier run's output", no, "output", closing(func(s *scene) {
			s.Stage().Hold(ruletest.Pooled).Then(s.Nack(0)).Hold().Then(s.Ack())
		})),
		ruletest.Accepted("output that never came", closing(func(s *scene) { cancel(s.Stage().Hold(ruletest.Pooled)).Wait(ruletest.Minute) })),
		ruletest.Accepted("output that came", closing(func(s *scene) {
			cancel(s.Stage().Hold(ruletest.Pooled)).Then(record.Output{Ref: s.Ref(), Attempt: 1})
		})),
		ruletest.Refused("pending", no, "1 escalation pending", closing(func(s *scene) { escalate(s) })),
		ruletest.Refused("in council", no, "open reserve", closing(func(s *scene) { s.Then(record.Reserve{Escalation: escalate(s), Holder: "p"}) })),
		ruletest.Refused("cancelled in council", no, "not settled", closing(func(s *scene) {
			seq := escalate(s)
			s.Then(record.Reserve{Escalation: seq, Holder: "p"}, record.CancelEscalation{Escalation: seq})
		})),
		ruletest.Refused("waiting", no, "1 escalation waiting", closing(func(s *scene) {
			for seq, n := escalate(s), 0; n < 3; n++ {
				try(s, seq, 0)
			}
		})),
		ruletest.Refused("a request", no, "1 pending request", closing(func(s *scene) {
			cancel(s.Stage().Hold().Then(record.Remember{Ref: s.Ref(), Shelf: "recall"}))
		})),
		ruletest.RefusedIfNew("a message", no, "1 item in the inbox", closing(func(s *scene) {
			cancel(s.Stage(ruletest.Granting("escalate")).Hold().Then(record.Escalate{Ref: s.Ref(), Text: "look"}))
		})),
		ruletest.Refused("after the end", no, "is closed", func(s *scene) body { s.Then(record.Close{}); return record.Assume{} }),
	)
}

// succeed closes a scene's log, and returns the next one.
func succeed(s *scene) *scene {
	carried := succession.Carried(s.Then(record.Close{}))
	next := ruletest.Empty(s.T, s.Now)
	next.Then(chain.Genesis{Key: sig.Public(s.LogKey)}, record.Init{Tenant: "acme"},
		record.Follow{Carried: int64(len(carried)), Checkpoint: "old\n9\n", Number: 2}).Then(carried...)
	for _, body := range carried {
		encoded, err := chain.NewBody(body.Kind(), body)
		require.NoError(s.T, err)
		assert.Less(s.T, len(encoded.Bytes()), chain.MaxLine-1000)
	}
	assert.Equal(s.T, carried, succession.Carried(next), "what is carried twice is the same")
	return next
}

func TestSuccessionIsNoWayRoundACap(t *testing.T) {
	s := ruletest.New(t).Set("hands.daily_tokens", "1000")
	call := func(s *scene, name string, tokens int64) error {
		d := s.Directive(name)
		s.ID = d.Order.ID
		s.Then(d).Hold(ruletest.Pooled).Then(s.Grant(ruletest.Calling))
		if err := s.Try(s.Reserve("m", tokens, 0)); err != nil {
			return err
		}
		s.Then(record.Output{Ref: s.Ref(), Attempt: 1}).Then(s.Ack())
		return nil
	}
	for _, name := range []string{"two days ago", "yesterday", "today"} {
		require.NoError(t, call(s.Wait(ruletest.Day), name, 900))
	}
	seq := escalate(s)
	try(s, seq, 7*guard.Dollar)
	answer := s.Directive("disk")
	s.ID = answer.Order.ID
	cancel(s.Then(answer, record.Answered{Escalation: seq}))

	next := succeed(succeed(s))
	for age, want := range []int64{900, 900, 0} {
		assert.Equal(t, want, meter.LoadDay(next, guard.Day(next.Now)-int64(age)).Tokens)
	}
	purse := new(spend.Load(next)).Purse(next, "p", next.Now)
	assert.Equal(t, guard.Purse{Limits: purse.Limits, HasWriter: true, Overshot: true, Today: 7 * guard.Dollar}, purse)
	assert.True(t, escalation.Used(next, "acme", "disk"))
	require.NoError(t, call(next, "fits", 100))
	assert.ErrorContains(t, call(next, "does not", 1), "the daily cap")
}

func TestOnlyTheLatestIDsAreCarried(t *testing.T) {
	s := ruletest.Empty(t, ruletest.Start).Then(chain.Genesis{Key: sig.Public(ruletest.Key("log"))}, record.Init{Tenant: "acme"},
		record.Follow{Carried: 1, Checkpoint: "old\n9\n", Number: 2})
	old := make([]directive.ID, 25_000)
	for i := range old {
		binary.LittleEndian.PutUint64(old[i][:], uint64(i))
	}
	s.Then(record.CarriedDirectives{IDs: old}, record.Enroll{Key: sig.Public(s.Signer), Name: "signer", Role: record.Signer})
	cancel(s.Stage())
	assert.Empty(t, outbox.Matching(s, "", old[1].String()[:30], s.Seq, s.Now), "an earlier log's directive is not one of this log")

	next := succeed(s)
	assert.Equal(t, []bool{false, true, true}, []bool{outbox.Earlier(next, old[0]), outbox.Earlier(next, old[1]), outbox.Earlier(next, s.ID)})
}

func TestOrigins(t *testing.T) {
	for _, first := range []string{"example.com/ops", "ops/2", ruletest.Text(255)} {
		p, had := lineage.Predecessor{Origin: first, Number: 1}, []string{first}
		for range 11 {
			next := p.NextOrigin()
			require.NoError(t, chain.CheckOrigin(next))
			assert.False(t, p.Had(next), next)
			for _, origin := range had {
				assert.True(t, p.Had(origin), origin)
			}
			p, had = lineage.Predecessor{Origin: next, Number: p.Number + 1}, append(had, next)
		}
		assert.False(t, p.Had("another"))
	}
}
