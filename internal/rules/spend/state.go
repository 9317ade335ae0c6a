// Package spend holds the rules for whether the producer may pay for a council call. That takes the
// writer claim (state.go), an arm signed with a hardware key (arm.go), and room under the daily ceiling
// (money.go). All three are kept in one [State]. The arithmetic is in package guard.
package spend

import (
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/chaintime"
	"github.com/irin/irin/internal/rules/inbox"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(checkWriterClaim, onState(applyWriterClaim))
	kind.Define(nil, onState(applyWriterRenew))
	kind.Define(nil, onState(applyWriterRelease))
	kind.After("spend", onState(afterConfig))
	kind.After("spend", onState(afterLoss))
}

const (
	producer table.Name = "pp" // State
	days     table.Name = "pd" // UTC day → reserved or settled
)

// State is the spending state of a store's one producer.
type State struct {
	Writer    guard.Writer
	Challenge guard.Challenge // has no nonce if there is none
	Arm       Arm             // has no key if there is none
	Open      Reserve         // has no seq if there is none
	Overshoot int64           // the seq of a settlement that the operator has yet to look at

	challengeSeq int64
}

// An Arm is the permission to spend.
type Arm struct {
	guard.Window
	Seq    int64
	Key    string
	Limits guard.Limits
}

// A Reserve is money that is set aside for a council call, and not yet settled. At most one is open.
type Reserve struct {
	Seq, At, Escalation int64
	Amount              guard.Micros
	Holder              string
}

// Code implements [table.Value].
func (s *State) Code(c *table.Codec) {
	table.Texts(c, &s.Writer.Holder, &s.Challenge.LogID, &s.Challenge.Nonce, &s.Arm.Key, &s.Open.Holder)
	c.Ints(&s.Writer.RenewedAt, &s.Challenge.WindowMS, &s.Challenge.IssuedAt, &s.Arm.From, &s.Arm.Until,
		&s.Open.Seq, &s.Open.At, &s.Open.Escalation, (*int64)(&s.Open.Amount), &s.Overshoot, &s.Arm.Seq, &s.challengeSeq)
	for _, l := range []*guard.Limits{&s.Challenge.Limits, &s.Arm.Limits} {
		c.Ints((*int64)(&l.ChargeUnit), (*int64)(&l.DailyCeiling), &l.ClaimsPerTick)
	}
}

// Load returns the producer's state.
func Load(t table.Tables) (s State) {
	table.Load(t, producer.Key(), &s)
	return s
}

// onState makes a kind's apply from a rule that changes the [State].
func onState[B any](rule func(table.Tables, record.Step, B, *State) error) kind.Apply[B] {
	return func(t table.Tables, step record.Step, body B) error {
		s := Load(t)
		overshoot := s.Overshoot
		if err := rule(t, step, body, &s); err != nil {
			return err
		}
		if s.Overshoot != overshoot {
			inbox.Close(t, overshoot)
		}
		table.Save(t, producer.Key(), &s)
		return nil
	}
}

// Armed reports whether there is an active arm.
func (s *State) Armed(now int64) bool { return s.Arm.Key != "" && s.Arm.Open(now) }

// WindowOver is the reason in the disarm that records a lapse.
const WindowOver = "the arm's window is over"

// Lapsed reports whether the arm has run out and no disarm record says so yet. It has run out if its
// window is over now, or was over at the time of any later record.
func (s *State) Lapsed(t table.Tables, now int64) bool {
	return s.Arm.Key != "" && (!s.Arm.Open(now) || chaintime.Passed(t, s.Arm.Seq, s.Arm.Until))
}

// Purse returns what a reserve by holder would depend on.
func (s *State) Purse(t table.Tables, holder string, now int64) guard.Purse {
	return guard.Purse{
		Limits: settings.Limits(t), Armed: s.Armed(now), HasWriter: s.Writer.HeldBy(holder, now),
		Overshot: s.Overshoot != 0, Today: guard.Micros(table.LoadInt(t, days.Key().Int(guard.Day(now)))),
	}
}

func addToDay(t table.Tables, day int64, amount guard.Micros) {
	table.SaveInt(t, days.Key().Int(day), table.LoadInt(t, days.Key().Int(day))+int64(amount))
}

// afterConfig ends the arm if a spend setting was loosened. If one was tightened, the arm takes the new
// limits, so that setting it back counts as loosening.
func afterConfig(t table.Tables, _ record.Step, _ *record.Config, s *State) error {
	if limits := settings.Limits(t); limits.Within(s.Arm.Limits) {
		s.Arm.Limits = limits
	} else {
		s.Arm = Arm{}
	}
	return nil
}

// afterLoss disarms, since a disarm or a reserve may be among the records that were lost.
func afterLoss(_ table.Tables, _ record.Step, _ *record.Loss, s *State) error {
	s.Arm, s.Challenge, s.Writer = Arm{}, guard.Challenge{}, guard.Writer{}
	return nil
}

func checkWriterClaim(w *record.WriterClaim) error { return fault.CheckName("holder", w.Holder) }

// applyWriterClaim takes the claim, unless another producer's is live.
func applyWriterClaim(_ table.Tables, step record.Step, w *record.WriterClaim, s *State) error {
	if s.Writer.Live(step.At) {
		return fault.Errorf(fault.WriterHeld, "the producer %s holds the writer claim, until %s unless it renews it",
			s.Writer.Holder, text.Time(s.Writer.RenewedAt+guard.WriterLife.Milliseconds()))
	}
	s.Writer = guard.Writer{Holder: w.Holder, RenewedAt: step.At}
	return nil
}

// HeldBy refuses unless holder has the live writer claim.
func (s *State) HeldBy(holder string, now int64) error {
	if !s.Writer.HeldBy(holder, now) {
		return fault.Errorf(fault.WriterLost, "%v", guard.ErrNoWriterClaim)
	}
	return nil
}

// applyWriterRenew renews a claim that is live.
func applyWriterRenew(_ table.Tables, step record.Step, w *record.WriterRenew, s *State) error {
	err := s.HeldBy(w.Holder, step.At)
	s.Writer.RenewedAt = step.At
	return err
}

// applyWriterRelease gives up a claim that is live.
func applyWriterRelease(_ table.Tables, step record.Step, w *record.WriterRelease, s *State) error {
	err := s.HeldBy(w.Holder, step.At)
	s.Writer = guard.Writer{}
	return err
}
