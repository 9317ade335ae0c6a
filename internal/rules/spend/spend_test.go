package spend_test

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/spend"
	"github.com/irin/irin/internal/testkit"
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
	refused      = ruletest.Refused
	accepted     = ruletest.Accepted
	refusedIfNew = ruletest.RefusedIfNew
	only         = ruletest.Only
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

func (w *watch) after(bodies ...body) *watch {
	w.Then(bodies...)
	return w
}

func (w *watch) later(ms int64) *watch {
	w.Now += ms
	return w
}

func (w *watch) setting(key, value string) *watch {
	return w.after(record.Config{Key: key, Value: value})
}

// challenged adds a challenge for ten seconds, under the default settings.
func (w *watch) challenged() *watch {
	prev := ruletest.LineHash(w.Seq)
	w.Then(record.Challenge{WindowMS: 10 * second})
	w.challenge = guard.Challenge{
		LogID: w.LogID.String(), Nonce: chain.Sum(slices.Concat(make([]byte, 32), prev[:])).String(), IssuedAt: w.Now, WindowMS: 10 * second,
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
	w.open = w.Then(w.reserve()).Seq
	return w
}

func (w *watch) settle() record.Settle { return record.Settle{Reserve: w.open, Cost: unit} }

// tried adds a call that came to nothing.
func (w *watch) tried() *watch { return w.after(w.reserved().settle()) }

func (w *watch) overshot() *watch {
	return w.after(record.Settle{Reserve: w.reserved().open, Cost: unit + 1, Reported: new(unit + 1), Overshoot: true})
}

func just(b body) ruletest.Setup { return watching(func(*watch) body { return b }) }

func reserving(change func(*record.Reserve)) ruletest.Setup {
	return watching(func(w *watch) body { return ruletest.Edited(w.armed().reserve(), change) })
}

func reserveAfter(b body) ruletest.Setup {
	return watching(func(w *watch) body { return w.armed().after(b).reserve() })
}

func settling(change func(*record.Settle)) ruletest.Setup {
	return watching(func(w *watch) body { return ruletest.Edited(w.armed().reserved().settle(), change) })
}

func watching(setup func(*watch) body) ruletest.Setup {
	return func(s *scene) body {
		w := &watch{scene: s, token: testkit.NewSecurityKey(s.T, ssh.KeyAlgoSKECDSA256)}
		w.escalation = s.Then(record.ArmKey{Key: w.token.Text(), Name: "token"}, record.WriterClaim{Holder: "p"}, probe, alarm).Seq
		return setup(w)
	}
}

func isArmed(want bool) func(*scene) {
	return func(s *scene) { s.Equal(want, new(spend.Load(s)).Armed(s.Now)) }
}

func spentToday(want guard.Micros) func(*scene) {
	return func(s *scene) { s.Equal(want, new(spend.Load(s)).Purse(s, "p", s.Now).Today) }
}

func whenArmed(b body) ruletest.Setup { return watching(func(w *watch) body { w.armed(); return b }) }

func TestArming(t *testing.T) {
	ruletest.Run(t,
		accepted("arm at the last moment", watching(func(w *watch) body { return w.challenged().later(2*minute - 1).arm() }), isArmed(true), func(s *scene) {
			state := spend.Load(s)
			s.False(state.Lapsed(s, s.Now+10*second-1))
			s.True(state.Lapsed(s, s.Now+10*second))
			s.True(state.Lapsed(s.StepBackFrom(10*second), s.Now))
		}),
		refusedIfNew("arm after a step back", fault.BadChallenge, "has lapsed", watching(func(w *watch) body { w.challenged().StepBackFrom(2 * minute); return w.arm() })),
		accepted("window of a second", only(record.Challenge{WindowMS: second})),
		accepted("window of a day", only(record.Challenge{WindowMS: day})),
		refused("window under a second", fault.OutOfRange, "1s to 24h", only(record.Challenge{WindowMS: second - 1})),
		accepted("disarm", whenArmed(record.Disarm{}), isArmed(false)),
		accepted("a loss", whenArmed(record.Loss{}), isArmed(false), func(s *scene) { s.Zero(spend.Load(s).Writer) }),
		accepted("a tighter setting", whenArmed(record.Config{Key: "daily_ceiling", Value: "49"}), isArmed(true), func(s *scene) { isArmed(false)(s.Set("daily_ceiling", "50")) }),
		accepted("the key revoked", watching(func(w *watch) body { return record.ArmKey{Key: w.armed().token.Text(), Name: "token", Revoked: true} }), isArmed(false), func(s *scene) { s.Empty(spend.ArmKeys(s)) }),
		refused("another key revoked", fault.NotFound, "no arming key", watching(func(w *watch) body {
			return record.ArmKey{Key: testkit.NewSecurityKey(w.T, ssh.KeyAlgoSKED25519).Text(), Name: "token", Revoked: true}
		})),
		refused("arm with no challenge", fault.BadChallenge, "no challenge", watching(func(w *watch) body { return w.arm() })),
		refused("arm with no touch", fault.NoTouch, "without a touch", watching(func(w *watch) body { w.token.Flags = 0; return w.challenged().arm() })),
		refused("arm with a signature of another text", fault.BadSignature, "does not verify", watching(func(w *watch) body {
			return ruletest.Edited(w.challenged().arm(), func(a *record.Arm) { a.Signature = w.token.Answer("other") })
		})),
		refused("arm with another key's signature", fault.BadSignature, "does not verify", watching(func(w *watch) body {
			other := testkit.NewSecurityKey(w.T, ssh.KeyAlgoSKECDSA256)
			return ruletest.Edited(w.challenged().arm(), func(a *record.Arm) { a.Signature = other.Answer(a.Challenge) })
		})),
		refused("arm by a stranger", fault.NotEnrolled, "not enrolled", watching(func(w *watch) body {
			w.token = testkit.NewSecurityKey(w.T, ssh.KeyAlgoSKED25519)
			return w.challenged().arm()
		})),
		refused("arm for another log", fault.BadChallenge, "not the present challenge", watching(func(w *watch) body {
			w.challenge = strings.Replace(w.challenged().challenge, w.LogID.String(), chain.Sum(nil).String(), 1)
			return w.arm()
		})),
		refused("arm again with the signature's twin", fault.BadChallenge, "has been used", watching(func(w *watch) body {
			arm := w.challenged().arm()
			w.Then(arm)
			arm.Signature = testkit.Malleate(w.T, arm.Signature)
			return arm
		})),
		refused("arm again under the same nonce", fault.BadChallenge, "not the present challenge", watching(func(w *watch) body {
			arm := w.challenged().arm()
			w.after(arm).challenged()
			return arm
		})),
		refused("arm too late", fault.BadChallenge, "has lapsed", watching(func(w *watch) body { return w.challenged().later(2 * minute).arm() })),
		refused("arm under other settings", fault.BadChallenge, "have changed", watching(func(w *watch) body { return w.challenged().setting("charge_unit", "6").arm() })),
		refused("arm across an overshoot", fault.BadChallenge, "no challenge", watching(func(w *watch) body { return w.armed().challenged().overshot().arm() })),
		refused("window over a day", fault.OutOfRange, "1s to 24h", just(record.Challenge{WindowMS: day + 1})),
		refused("no key", fault.BadKey, "not an OpenSSH public key", just(record.ArmKey{Key: "ssh-ed25519 AAAA", Name: "k"})),
		refused("key enrolled twice", fault.Conflict, "enrolled already", watching(func(w *watch) body { return record.ArmKey{Key: w.token.Text(), Name: "k"} })),
	)
}

func holder(want string) func(*scene) {
	return func(s *scene) { s.Equal(guard.Writer{Holder: want, RenewedAt: s.Now}, spend.Load(s).Writer) }
}

func TestWriterClaim(t *testing.T) {
	ruletest.Run(t,
		accepted("taken over", watching(func(w *watch) body { w.later(90 * second); return record.WriterClaim{Holder: "q"} }), holder("q")),
		accepted("renewed", watching(func(w *watch) body { w.later(90*second - 1); return record.WriterRenew{Holder: "p"} }), holder("p")),
		accepted("released", just(record.WriterRelease{Holder: "p"}), func(s *scene) { s.Zero(spend.Load(s).Writer) }),
		refused("no holder", fault.OutOfRange, "the holder", only(record.WriterClaim{})),
		refused("second writer", fault.WriterHeld, "holds the writer claim", watching(func(w *watch) body { w.later(90*second - 1); return record.WriterClaim{Holder: "q"} })),
		refused("renewal too late", fault.WriterLost, "live writer claim", watching(func(w *watch) body { w.later(90 * second); return record.WriterRenew{Holder: "p"} })),
		refused("renewal by another", fault.WriterLost, "live writer claim", just(record.WriterRenew{Holder: "q"})),
		refused("release by another", fault.WriterLost, "live writer claim", just(record.WriterRelease{Holder: "q"})),
	)
}

func TestMoney(t *testing.T) {
	ruletest.Run(t,
		accepted("reserve", reserving(func(*record.Reserve) {}), spentToday(unit), func(s *scene) { s.Equal(s.Seq, spend.Load(s).Open.Seq) }),
		accepted("reserve up to the ceiling", watching(func(w *watch) body { return w.armed().tried().setting("daily_ceiling", "10").reserve() }), spentToday(2*unit)),
		accepted("settle for less", settling(func(s *record.Settle) { s.Cost, s.Reported, s.EndedWell = 1, new(guard.Micros(1)), true }), spentToday(1), isArmed(true)),
		accepted("settle on the next day", watching(func(w *watch) body {
			w.armed().reserved().later(day)
			return record.Settle{Reserve: w.open, Cost: 2 * unit, Reported: new(2 * unit), Overshoot: true}
		}), spentToday(0), func(s *scene) { spentToday(2 * unit)(s.Wait(-day)) }),
		accepted("settle for the most", settling(func(s *record.Settle) { s.Cost, s.Reported, s.Overshoot = spend.MaxCost, new(spend.MaxCost), true }), isArmed(false)),
		refused("settle for more", fault.OutOfRange, "a cost is", settling(func(s *record.Settle) { s.Reported = new(spend.MaxCost + 1) })),
		accepted("acknowledge", watching(func(w *watch) body { w.armed().overshot(); return record.Acknowledge{} }), isArmed(false), func(s *scene) { s.Zero(spend.Load(s).Overshoot) }),
		refused("reserve unarmed", fault.NotArmed, "needs an active arm", watching(func(w *watch) body { return w.reserve() })),
		refused("reserve after the window", fault.NotArmed, "needs an active arm", watching(func(w *watch) body { return w.armed().later(10 * second).reserve() })),
		refused("reserve after a disarm", fault.NotArmed, "needs an active arm", reserveAfter(record.Disarm{Reason: "why"})),
		refused("reserve after loosening", fault.NotArmed, "needs an active arm", reserveAfter(record.Config{Key: "claims_per_tick", Value: "2"})),
		refused("reserve after a release", fault.WriterLost, "live writer claim", reserveAfter(record.WriterRelease{Holder: "p"})),
		refused("reserve with no sentinel", fault.GateClosed, "no sentinel", reserveAfter(record.Unload{Name: "probe"})),
		refused("reserve past the canary", fault.SingleTenant, "canary", reserveAfter(record.Config{Key: "canary_tenant", Value: "globex"})),
		refused("reserve by another", fault.WriterLost, "live writer claim", reserving(func(r *record.Reserve) { r.Holder = "q" })),
		refused("reserve too little", fault.Conflict, "misstates", reserving(func(r *record.Reserve) { r.Amount-- })),
		refused("reserve for nothing", fault.NotActionable, "is unknown", reserving(func(r *record.Reserve) { r.Escalation = 1 })),
		refused("free reserve that claims an arm", fault.Conflict, "misstates", watching(func(w *watch) body {
			return ruletest.Edited(w.setting("charge_unit", "0").reserve(), func(r *record.Reserve) { r.Amount = 0 })
		})),
		refused("reserve past the ceiling", fault.OverCeiling, "ceiling is reached", watching(func(w *watch) body { return w.armed().tried().setting("daily_ceiling", "9.999999").reserve() })),
		refused("reserve twice", fault.Conflict, "not yet settled", watching(func(w *watch) body { return w.armed().reserved().reserve() })),
		refused("reserve after an overshoot", fault.Overshoot, "more than its reserve", watching(func(w *watch) body { return w.armed().overshot().reserve() })),
		refused("reserve for a fourth try", fault.NotActionable, "is waiting", watching(func(w *watch) body { return w.armed().tried().tried().tried().reserve() })),
		refused("reserve for what is answered", fault.NotActionable, "already", watching(func(w *watch) body { return w.armed().after(w.Directive("disk")).reserve() })),
		refused("settle twice", fault.NotActionable, "not open", watching(func(w *watch) body { return w.armed().tried().settle() })),
		refused("settle another reserve", fault.NotActionable, "not open", settling(func(s *record.Settle) { s.Reserve-- })),
		refused("settle cheaply with no report", fault.Conflict, "counts for $5.00", settling(func(s *record.Settle) { s.Cost, s.EndedWell = 0, true })),
		refused("settle cheaply after a death", fault.Conflict, "counts for $5.00", settling(func(s *record.Settle) { s.Cost, s.Reported = 1, new(guard.Micros(1)) })),
		refused("settle a refund", fault.OutOfRange, "a cost is", settling(func(s *record.Settle) { s.Reported = new(-unit) })),
		refused("hide an overshoot", fault.Conflict, "counts for $10.00", settling(func(s *record.Settle) { s.Cost, s.Reported = 2*unit, new(2*unit) })),
		refused("acknowledge nothing", fault.NotActionable, "no overshoot", just(record.Acknowledge{})),
	)
}
