// Package spend holds the rules for the producer: sentinels, escalations, arming, the writer claim
// and the money. The decisions themselves are guard's; here they meet the chain's state.
package spend

import (
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/rules/chaintime"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

const (
	producer table.Name = "pp" // State
	days     table.Name = "pd" // UTC day → reserved or settled
)

// State is the producer's, of which a store has one.
type State struct {
	Writer    guard.Writer
	Challenge guard.Challenge // has no nonce if there is none
	Arm       Arm             // has no key if there is none
	Open      Open            // has no seq if there is none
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

// Open is the reserve that is not yet settled. There is at most one.
type Open struct {
	Seq, Day, Escalation int64
	Amount               guard.Micros
	Holder               string
}

// Code implements [table.Value].
func (s *State) Code(c *table.Codec) {
	table.Texts(c, &s.Writer.Holder, &s.Challenge.LogID, &s.Challenge.Nonce, &s.Arm.Key, &s.Open.Holder)
	c.Ints(&s.Writer.RenewedAt, &s.Challenge.WindowMS, &s.Challenge.IssuedAt, &s.Arm.From, &s.Arm.Until,
		&s.Open.Seq, &s.Open.Day, &s.Open.Escalation, (*int64)(&s.Open.Amount), &s.Overshoot, &s.Arm.Seq, &s.challengeSeq)
	for _, l := range []*guard.Limits{&s.Challenge.Limits, &s.Arm.Limits} {
		c.Ints((*int64)(&l.ChargeUnit), (*int64)(&l.DailyCeiling), &l.ClaimsPerTick)
	}
}

// Load returns the producer's state.
func Load(t table.Tables) (s State) {
	table.Load(t, producer.Key(), &s)
	return s
}

func change(t table.Tables, rule func(*State) error) error {
	s := Load(t)
	if err := rule(&s); err != nil {
		return err
	}
	table.Save(t, producer.Key(), &s)
	return nil
}

// Armed reports whether there is an active arm.
func (s *State) Armed(now int64) bool { return s.Arm.Key != "" && s.Arm.Open(now) }

// WindowOver is the reason in the disarm that records a lapse.
const WindowOver = "the arm's window is over"

// Lapsed reports whether the arm's window is over, now or by the time of any record, with no disarm to say so.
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

func book(t table.Tables, day int64, amount guard.Micros) {
	table.SaveInt(t, days.Key().Int(day), table.LoadInt(t, days.Key().Int(day))+int64(amount))
}

// AfterConfig ends an arm whose settings have been loosened, for good. One that was tightened cannot
// be set back either.
func AfterConfig(t table.Tables, _ record.Step, _ *record.Config) error {
	return change(t, func(s *State) error {
		if limits := settings.Limits(t); limits.Within(s.Arm.Limits) {
			s.Arm.Limits = limits
		} else {
			s.Arm = Arm{}
		}
		return nil
	})
}

// AfterLoss disarms, since a disarm or a reserve may be among the records that were lost.
func AfterLoss(t table.Tables, _ record.Step, _ *record.Loss) error {
	return change(t, func(s *State) error {
		s.Arm, s.Challenge, s.Writer = Arm{}, guard.Challenge{}, guard.Writer{}
		return nil
	})
}
