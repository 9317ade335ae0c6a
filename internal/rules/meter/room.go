package meter

import (
	"fmt"
	"slices"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

// Room is how much output a call may ask for, under the tightest of its limits.
type Room struct {
	Output int64 // negative if not even its input fits
	fresh  int64 // the same if none of that limit were used
	input  int64
	limit  limit
}

// A limit is a run's budget or a daily cap, in tokens or in micro-dollars.
type limit struct {
	daily, money bool
	size, used   int64
}

func (l limit) String() string {
	name := "its budget"
	if l.daily {
		name = "the daily cap"
	}
	if l.money {
		return fmt.Sprintf("%s of %v, of which %v is used", name, guard.Micros(l.size), guard.Micros(l.used))
	}
	return fmt.Sprintf("%s of %d tokens, of which %d are used", name, l.size, l.used)
}

func limits(t table.Tables, run *outbox.Run, now int64) (all []limit) {
	switch {
	case run.Accepted == 0:
	case run.MeteredIn == record.InTokens:
		all = append(all, limit{size: run.Accepted, used: run.Usage.Tokens()})
	case run.MeteredIn == record.InCents:
		const cent = int64(record.Cent)
		all = append(all, limit{money: true, size: min(run.Accepted, canon.MaxInt/cent) * cent, used: int64(run.Usage.Cost)})
	}
	return append(all, dailyCaps(t, now)...)
}

func dailyCaps(t table.Tables, now int64) (all []limit) {
	today := LoadDay(t, guard.Day(now))
	if most, set := settings.DailyTokens(t); set {
		all = append(all, limit{daily: true, size: most, used: today.Tokens})
	}
	if most, set := settings.DailyCost(t); set {
		all = append(all, limit{daily: true, money: true, size: int64(most), used: int64(today.Cost)})
	}
	return all
}

// DaySpent reports whether a tenth or less is left of a daily cap. Calls seldom fill one exactly.
func DaySpent(t table.Tables, now int64) bool {
	return slices.ContainsFunc(dailyCaps(t, now), func(l limit) bool { return l.size-l.used <= l.size/10 })
}

// RoomFor returns the room for the next call of an item's open run, given its model and its estimated input.
func RoomFor(t table.Tables, it *outbox.Item, now int64, model string, input int64) (Room, error) {
	switch run := &it.Run; {
	case !run.HasAPI:
		return Room{}, errNoAPI
	case run.Usage.Calls == maxCalls:
		return Room{}, fault.Errorf(fault.OverBudget, "a run may make %d model calls", maxCalls)
	}
	room := Room{Output: guard.MaxTokens, input: input}
	for _, l := range limits(t, &it.Run, now) {
		output, fresh := l.size-l.used-input, l.size-input
		if l.money {
			price := RatesOf(t, model)
			if price == nil {
				return Room{}, fault.Errorf(fault.Unpriced, "the model %q has no price, so its calls cannot be held to %v", model, l).
					WithHint("Give it one, in dollars for a million tokens: irin price set %s --input N --output N", text.ShellWord(model))
			}
			output, fresh = price.Affords(guard.Micros(l.size-l.used), input), price.Affords(guard.Micros(l.size), input)
		}
		if output < room.Output {
			room.Output, room.fresh, room.limit = output, fresh, l
		}
	}
	return room, nil
}

// Fit refuses an output cap for which there is no room.
func (r Room) Fit(output int64) error {
	if output <= r.Output {
		return nil
	}
	refusal := fault.Errorf(fault.OverBudget, "a call with about %d tokens of input and %d of output does not fit in %v", r.input, output, r.limit)
	// A call that no day has room for is its own run's trouble, and must not put off the others.
	if r.limit.daily && (output <= r.fresh || r.limit.used >= r.limit.size) {
		refusal.Code, refusal.Hint = fault.OverCeiling, "The next UTC day starts afresh. `irin status` shows the figures, and `irin config` sets the cap."
	}
	return refusal
}

// GrowsTomorrow reports whether the tightest limit is a daily cap, some of which is used.
func (r Room) GrowsTomorrow() bool { return r.limit.daily && r.Output < r.fresh }

// MayGrow reports whether calls are under way that can give back some of the room when they are settled.
func (r Room) MayGrow(t table.Tables, it *outbox.Item, now int64) bool {
	if !r.limit.daily {
		return calling(t, it)
	}
	for _, lane := range directive.Lanes() {
		for other := range outbox.Running(t, lane, now) {
			if calling(t, &other) {
				return true
			}
		}
	}
	return false
}

func calling(t table.Tables, it *outbox.Item) bool {
	return len(table.First(t, calls.Key().Int(it.Run.ClaimSeq), nil, 1)) > 0
}
