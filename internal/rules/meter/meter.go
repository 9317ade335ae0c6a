// Package meter holds the rules for the model calls that hands make through the gateway: the operator's prices
// (price.go), what a call may reserve under its run's budget and the daily caps (room.go), and the records
// that reserve and settle it (this file). The arithmetic is in package guard.
//
// A call is in its run's totals, and in its day's, from the moment of its reserve. So nothing need be done
// when irin is killed during a call: the reserve stands.
package meter

import (
	"cmp"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/ledger"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(CheckReserve, outbox.OnItemUnlisted(applyReserve))
	kind.Define(CheckSettle, outbox.OnItemUnlisted(applySettle))
}

const (
	calls table.Name = "mc" // the seq of its run's claim, that of its reserve → call, until it is settled
	days  table.Name = "md" // UTC day → Day
)

// maxCalls is how many calls a run may make. It keeps a hand from flooding the chain, and every total exact.
const maxCalls = 20_000

// A call is a reserve that is not yet settled.
type call struct {
	model             string
	at, input, output int64
	priced            bool
	rates             guard.Rates // zero if it is not priced
}

func (c *call) Code(codec *table.Codec) {
	table.Texts(codec, &c.model)
	codec.Ints(&c.at, &c.input, &c.output)
	codec.Bools(&c.priced)
	(*rates)(&c.rates).Code(codec)
}

func callKey(run *outbox.Run, seq int64) table.Key { return calls.Key().Int(run.ClaimSeq).Int(seq) }

func newCall(t table.Tables, r *record.CallReserve, now int64) call {
	c := call{model: r.Model, at: now, input: r.Input, output: r.Output}
	if found := RatesOf(t, r.Model); found != nil {
		c.priced, c.rates = true, *found
	}
	return c
}

// reserved returns the totals with the call added at its reserve.
func (c *call) reserved(u record.Usage) record.Usage {
	u.Calls, u.AtReserve = u.Calls+1, u.AtReserve+1
	u.InputTokens, u.OutputTokens = u.InputTokens+c.input, u.OutputTokens+c.output
	u.Cost += c.rates.Reserve(c.input, c.output)
	if !c.priced {
		u.Unpriced++
	}
	return u
}

// settled returns the totals with the call's reserve replaced by what it used, if that is known.
func (c *call) settled(u record.Usage, used *guard.Tokens) record.Usage {
	if used == nil {
		return u
	}
	input, output := used.AllInput()-c.input, used.Output-c.output
	u.InputTokens, u.OutputTokens, u.AtReserve = u.InputTokens+input, u.OutputTokens+output, u.AtReserve-1
	u.Cost += c.rates.Cost(*used) - c.rates.Reserve(c.input, c.output)
	u.Overshoot += max(0, input+output)
	return u
}

// CheckReserve is the stateless rule of a call's reserve.
func CheckReserve(r *record.CallReserve) error {
	return cmp.Or(checkModel(r.Model), checkTokens(guard.Tokens{Input: r.Input, Output: r.Output}))
}

// CheckSettle is the stateless rule of a call's settlement.
func CheckSettle(s *record.CallSettle) error { return checkTokens(*cmp.Or(s.Used, new(guard.Tokens))) }

func checkTokens(tokens guard.Tokens) error {
	if !tokens.Valid() {
		return fault.Errorf(fault.OutOfRange, "a call has 0 to %d tokens of each sort", guard.MaxTokens)
	}
	return nil
}

// Reserve returns the record that reserves a call for the item's run.
func Reserve(t table.Tables, it *outbox.Item, now int64, model string, input, output int64) *record.CallReserve {
	r := &record.CallReserve{Ref: it.Ref(), Model: model, Input: input, Output: output}
	c := newCall(t, r, now)
	r.Total = c.reserved(it.Run.Usage)
	return r
}

// applyReserve lets a call be made, if it fits.
func applyReserve(t table.Tables, step record.Step, r *record.CallReserve, it *outbox.Item) error {
	if step.Excerpt {
		return restate(step, r.Total, it)
	}
	if err := it.Held(t, step.At); err != nil {
		return err
	}
	room, err := RoomFor(t, it, step.At, r.Model, r.Input)
	if err = cmp.Or(err, room.Fit(r.Output)); err != nil {
		return err
	}
	c := newCall(t, r, step.At)
	table.Save(t, callKey(&it.Run, step.Seq), &c)
	return book(t, step, it, &c, c.reserved(it.Run.Usage), r.Total)
}

// Settle returns the record that settles a call of the item's run, or nil if that call is not under way.
func Settle(t table.Tables, it *outbox.Item, seq int64, used *guard.Tokens) *record.CallSettle {
	var c call
	if !table.Load(t, callKey(&it.Run, seq), &c) {
		return nil
	}
	return &record.CallSettle{Ref: it.Ref(), Call: seq, Used: used, Total: c.settled(it.Run.Usage, used)}
}

// applySettle books what a call used, on the day of its reserve. No budget can refuse what has been spent.
func applySettle(t table.Tables, step record.Step, s *record.CallSettle, it *outbox.Item) error {
	if step.Excerpt {
		return restate(step, s.Total, it)
	}
	if err := it.Held(t, step.At); err != nil {
		return err
	}
	var c call
	if !table.Load(t, callKey(&it.Run, s.Call), &c) {
		return fault.Errorf(fault.NotActionable, "the run has no call at seq %d that is under way", s.Call)
	}
	t.Delete(callKey(&it.Run, s.Call))
	return book(t, step, it, &c, c.settled(it.Run.Usage, s.Used), s.Total)
}

// book moves a run's totals, and with them those of the call's day.
func book(t table.Tables, step record.Step, it *outbox.Item, c *call, total, stated record.Usage) error {
	if total != stated {
		return fault.Errorf(fault.Conflict, "the record misstates the run's totals")
	}
	day, change := guard.Day(c.at), total.Minus(it.Run.Usage)
	d := LoadDay(t, day)
	d.Tokens, d.Cost = d.Tokens+change.Tokens(), d.Cost+change.Cost
	table.Save(t, days.Key().Int(day), &d)
	ledger.Book(t, c.at, record.Spending{Tenant: it.Tenant, Source: record.ByHands, Model: c.model, Usage: change})
	return restate(step, total, it)
}

// restate sets a run's totals. A receipt shows neither the prices nor the earlier calls, so there it is the whole rule.
func restate(step record.Step, total record.Usage, it *outbox.Item) error {
	run := &it.Run
	if it.Status != record.StatusClaimed || !run.HasAPI {
		return errNoAPI
	}
	run.Usage, run.LastCall = total, step.Seq
	if run.MeteredIn != "" {
		run.Spent = total.In(run.MeteredIn)
	}
	return nil
}

var errNoAPI = fault.Errorf(fault.NotActionable, "only an open run whose grant names an API makes metered calls")

// A Day is what all hands' calls come to in one UTC day, reserved or settled.
type Day struct {
	Tokens int64
	Cost   guard.Micros
}

// Code implements [table.Value].
func (d *Day) Code(c *table.Codec) { c.Ints(&d.Tokens, (*int64)(&d.Cost)) }

// LoadDay returns the totals of a day from [guard.Day].
func LoadDay(t table.Tables, day int64) (d Day) {
	table.Load(t, days.Key().Int(day), &d)
	return d
}
