package tamper_test

import (
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

var (
	probe = record.Sentinel{Name: "probe", Tenant: "acme", Command: []string{"true"}, EveryMS: second, TimeoutMS: second}
	alarm = record.Escalation{Alarm: record.Alarm{ID: "disk", Reason: "full", Urgency: "low"}, Sentinel: "probe", Tenant: "acme"}
)

// escalated seals a producer named p, a sentinel and an escalation, and returns the escalation's seq.
func (s *scene) escalated() int64 { return s.Seal(record.WriterClaim{Holder: "p"}, probe, alarm).Seq }

// armedTwice seals an arm and a second challenge with the same nonce, and returns the first arm again.
func armedTwice(s *scene) body {
	token, challenge := testkit.NewSecurityKey(s.T, ssh.KeyAlgoSKECDSA256), record.Challenge{WindowMS: 10 * second}
	e := s.Seal(record.ArmKey{Key: token.Text(), Name: "token"}, challenge)
	text := guard.Challenge{
		LogID: s.LogID.String(), Nonce: chain.Sum(slices.Concat(make([]byte, 32), e.Prev[:])).String(), IssuedAt: e.At, WindowMS: 10 * second,
		Limits: guard.Limits{ChargeUnit: 5 * guard.Dollar, DailyCeiling: 50 * guard.Dollar, ClaimsPerTick: 1},
	}.Text()
	arm := record.Arm{Challenge: text, Key: token.Text(), Signature: token.Answer(text)}
	s.Seal(arm, challenge)
	return arm
}

var spendBreaches = []breach{
	{"arm again under the same nonce", "not the present challenge", armedTwice},
	{"window over a day", "1s to 24h", only(record.Challenge{WindowMS: day + 1})},
	{"no arming key", "not an OpenSSH public key", only(record.ArmKey{Key: "ssh-ed25519 AAAA", Name: "k"})},
	{"disarm with a long reason", "the reason", only(record.Disarm{Reason: strings.Repeat("x", record.MaxReason+1)})},

	{"second writer", "holds the writer claim", func(s *scene) body { s.escalated(); return record.WriterClaim{Holder: "q"} }},
	{"renewal with no claim", "live writer claim", only(record.WriterRenew{Holder: "q"})},
	{"release with no claim", "live writer claim", only(record.WriterRelease{Holder: "q"})},

	{"reserve unarmed", "needs an active arm", func(s *scene) body {
		return record.Reserve{Amount: 5 * guard.Dollar, Armed: true, Escalation: s.escalated(), Holder: "p"}
	}},
	{"settle no reserve", "not open", only(record.Settle{Reserve: 1})},
	{"acknowledge nothing", "no overshoot", only(record.Acknowledge{})},

	{"sentinel twice", "already", func(s *scene) body { s.escalated(); return probe }},
	{"removal of no sentinel", "no sentinel", only(record.Unload{Name: "other"})},
	{"well sentinel well again", "has not changed", func(s *scene) body { s.escalated(); return record.Health{Sentinel: "probe"} }},
	{"item cleared before it comes", "no item", only(record.Done{Items: []int64{1 << 20}})},
	{"firing of no sentinel", "no sentinel", only(record.Firing{Sentinel: "other"})},
	{"escalation twice", "already", func(s *scene) body { s.escalated(); return alarm }},
	{"retry with tries left", "is pending", func(s *scene) body { return record.Retry{Escalation: s.escalated()} }},
	{"escalation cancelled twice", "is cancelled", func(s *scene) body {
		cancel := record.CancelEscalation{Escalation: s.escalated()}
		s.Seal(cancel)
		return cancel
	}},
	{"answered by nothing", "no directive", func(s *scene) body { return record.Answered{Escalation: s.escalated()} }},
}
