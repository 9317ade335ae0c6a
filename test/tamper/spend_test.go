package tamper_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

const unit = 5 * guard.Dollar

// A watch is a scene with a sentinel, an escalation, an arming key and a producer named p.
type watch struct {
	*scene
	token            *testkit.SecurityKey
	challenge        string
	escalation, open int64
}

var (
	probe = record.Sentinel{Name: "probe", Tenant: "acme", Command: []string{"true"}, EveryMS: second, TimeoutMS: second}
	alarm = record.Escalation{Alarm: record.Alarm{ID: "disk", Reason: "full", Urgency: "low"}, Sentinel: "probe", Tenant: "acme"}
)

func newWatch(t *testing.T) *watch {
	t.Helper()
	w := &watch{scene: newScene(t), token: testkit.NewSecurityKey(t, ssh.KeyAlgoSKECDSA256)}
	w.escalation = w.Seal(record.ArmKey{Key: w.token.Text(), Name: "token"}, record.WriterClaim{Holder: "p"}, probe, alarm).Seq
	return w
}

func (w *watch) after(bodies ...body) *watch {
	w.Seal(bodies...)
	return w
}

func (w *watch) later(ms int64) *watch {
	w.Now += ms
	return w
}

func (w *watch) setting(key, value string) *watch {
	return w.after(record.Config{Key: key, Value: value})
}

// challenged seals a challenge for ten seconds, under the default settings.
func (w *watch) challenged() *watch {
	e := w.Seal(record.Challenge{WindowMS: 10 * second})
	w.challenge = guard.Challenge{
		LogID: w.LogID.String(), Nonce: chain.Sum(slices.Concat(make([]byte, 32), e.Prev[:])).String(), IssuedAt: e.At, WindowMS: 10 * second,
		Limits: guard.Limits{ChargeUnit: unit, DailyCeiling: 50 * guard.Dollar, ClaimsPerTick: 1},
	}.Text()
	return w
}

func (w *watch) arm() record.Arm {
	return record.Arm{Challenge: w.challenge, Key: w.token.Text(), Signature: w.token.Answer(w.challenge)}
}

func (w *watch) armed() *watch { return w.after(w.challenged().arm()) }

func (w *watch) reserve() record.Reserve {
	return record.Reserve{Amount: unit, Armed: true, Escalation: w.escalation, Holder: "p"}
}

func (w *watch) reserved() *watch {
	w.open = w.Seal(w.reserve()).Seq
	return w
}

func (w *watch) settle() record.Settle { return record.Settle{Reserve: w.open, Cost: unit} }

// tried seals a call that came to nothing.
func (w *watch) tried() *watch { return w.after(w.reserved().settle()) }

func (w *watch) overshot() *watch {
	return w.after(record.Settle{Reserve: w.reserved().open, Cost: unit + 1, Reported: new(unit + 1), Overshoot: true})
}

// edited returns a copy of a body, changed.
func edited[B body](b B, change func(*B)) B {
	change(&b)
	return b
}

func just(b body) func(*watch) body { return func(*watch) body { return b } }

func reserving(change func(*record.Reserve)) func(*watch) body {
	return func(w *watch) body { return edited(w.armed().reserve(), change) }
}

func reserveAfter(b body) func(*watch) body {
	return func(w *watch) body { return w.armed().after(b).reserve() }
}

func settling(change func(*record.Settle)) func(*watch) body {
	return func(w *watch) body { return edited(w.armed().reserved().settle(), change) }
}

var spendBreaches = []struct {
	name, cause string
	make        func(*watch) body
}{
	{"arm with no challenge", "no challenge", func(w *watch) body { return w.arm() }},
	{"arm with no touch", "without a touch", func(w *watch) body { w.token.Flags = 0; return w.challenged().arm() }},
	{"arm with a signature of another text", "does not verify", func(w *watch) body {
		return edited(w.challenged().arm(), func(a *record.Arm) { a.Signature = w.token.Answer("other") })
	}},
	{"arm with another key's signature", "does not verify", func(w *watch) body {
		other := testkit.NewSecurityKey(w.T, ssh.KeyAlgoSKECDSA256)
		return edited(w.challenged().arm(), func(a *record.Arm) { a.Signature = other.Answer(a.Challenge) })
	}},
	{"arm by a stranger", "not enrolled", func(w *watch) body {
		w.token = testkit.NewSecurityKey(w.T, ssh.KeyAlgoSKED25519)
		return w.challenged().arm()
	}},
	{"arm for another log", "not the present challenge", func(w *watch) body {
		w.challenge = strings.Replace(w.challenged().challenge, w.LogID.String(), chain.Sum(nil).String(), 1)
		return w.arm()
	}},
	{"arm again with the signature's twin", "has been used", func(w *watch) body {
		arm := w.challenged().arm()
		w.Seal(arm)
		arm.Signature = testkit.Malleate(w.T, arm.Signature)
		return arm
	}},
	{"arm again under the same nonce", "not the present challenge", func(w *watch) body {
		arm := w.challenged().arm()
		w.after(arm).challenged()
		return arm
	}},
	{"arm too late", "has lapsed", func(w *watch) body { return w.challenged().later(2 * minute).arm() }},
	{"arm under other settings", "have changed", func(w *watch) body { return w.challenged().setting("charge_unit", "6").arm() }},
	{"arm across an overshoot", "no challenge", func(w *watch) body { return w.armed().challenged().overshot().arm() }},
	{"window over a day", "1s to 24h", just(record.Challenge{WindowMS: day + 1})},
	{"no key", "not an OpenSSH public key", just(record.ArmKey{Key: "ssh-ed25519 AAAA", Name: "k"})},
	{"key enrolled twice", "enrolled already", func(w *watch) body { return record.ArmKey{Key: w.token.Text(), Name: "k"} }},
	{"raised ceiling", "$50.00 or less", just(record.Config{Key: "daily_ceiling", Value: "51"})},
	{"negative charge", "an amount of dollars", just(record.Config{Key: "charge_unit", Value: "-5"})},

	{"second writer", "holds the writer claim", func(w *watch) body { w.later(90*second - 1); return record.WriterClaim{Holder: "q"} }},
	{"renewal too late", "live writer claim", func(w *watch) body { w.later(90 * second); return record.WriterRenew{Holder: "p"} }},
	{"renewal by another", "live writer claim", just(record.WriterRenew{Holder: "q"})},
	{"release by another", "live writer claim", just(record.WriterRelease{Holder: "q"})},

	{"reserve unarmed", "needs an active arm", func(w *watch) body { return w.reserve() }},
	{"reserve after the window", "needs an active arm", func(w *watch) body { return w.armed().later(10 * second).reserve() }},
	{"reserve after a disarm", "needs an active arm", reserveAfter(record.Disarm{Reason: "why"})},
	{"reserve after loosening", "needs an active arm", reserveAfter(record.Config{Key: "claims_per_tick", Value: "2"})},
	{"reserve after a release", "live writer claim", reserveAfter(record.WriterRelease{Holder: "p"})},
	{"reserve with no sentinel", "no sentinel", reserveAfter(record.Unload{Name: "probe"})},
	{"reserve past the canary", "canary", reserveAfter(record.Config{Key: "canary_tenant", Value: "globex"})},
	{"reserve by another", "live writer claim", reserving(func(r *record.Reserve) { r.Holder = "q" })},
	{"reserve too little", "misstates", reserving(func(r *record.Reserve) { r.Amount-- })},
	{"reserve for nothing", "is unknown", reserving(func(r *record.Reserve) { r.Escalation = 1 })},
	{"free reserve that claims an arm", "misstates", func(w *watch) body {
		return edited(w.setting("charge_unit", "0").reserve(), func(r *record.Reserve) { r.Amount = 0 })
	}},
	{"reserve past the ceiling", "ceiling is reached", func(w *watch) body { return w.armed().tried().setting("daily_ceiling", "9.999999").reserve() }},
	{"reserve twice", "not yet settled", func(w *watch) body { return w.armed().reserved().reserve() }},
	{"reserve after an overshoot", "more than its reserve", func(w *watch) body { return w.armed().overshot().reserve() }},
	{"reserve for a fourth try", "is waiting", func(w *watch) body { return w.armed().tried().tried().tried().reserve() }},
	{"reserve for what is answered", "already", func(w *watch) body { return w.armed().after(w.Directive("disk")).reserve() }},

	{"settle twice", "not open", func(w *watch) body { return w.armed().tried().settle() }},
	{"settle another reserve", "not open", settling(func(s *record.Settle) { s.Reserve-- })},
	{"settle cheaply with no report", "counts for $5.00", settling(func(s *record.Settle) { s.Cost, s.EndedWell = 0, true })},
	{"settle cheaply after a death", "counts for $5.00", settling(func(s *record.Settle) { s.Cost, s.Reported = 1, new(guard.Micros(1)) })},
	{"settle a refund", "a cost is", settling(func(s *record.Settle) { s.Reported = new(-unit) })},
	{"hide an overshoot", "counts for $10.00", settling(func(s *record.Settle) { s.Cost, s.Reported = 2*unit, new(2*unit) })},
	{"acknowledge nothing", "no overshoot", just(record.Acknowledge{})},

	{"sentinel twice", "already", just(probe)},
	{"sentinel with no pause", "interval", just(edited(probe, func(s *record.Sentinel) { s.EveryMS = 0 }))},
	{"firing of no sentinel", "no sentinel", just(record.Firing{Sentinel: "other"})},
	{"escalation twice", "already", just(alarm)},
	{"escalation for another tenant", "has no sentinel", just(edited(alarm, func(e *record.Escalation) { e.Tenant = "globex" }))},
	{"retry with tries left", "is pending", func(w *watch) body { return record.Retry{Escalation: w.escalation} }},
	{"answered by nothing", "no directive", func(w *watch) body { return record.Answered{Escalation: w.escalation} }},
}

func TestSealedBreachesOfSpendAreRefusedAtTheirLine(t *testing.T) {
	t.Parallel()
	for _, b := range spendBreaches {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			w := newWatch(t)
			line := w.Seal(b.make(w)).Seq + 1
			report := w.audit(w.bytes())
			require.False(t, report.OK)
			assert.Equal(t, line, report.Line, report.Message)
			assert.Contains(t, report.Message, b.cause)
		})
	}
}
