package guard

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// The limits of the spend settings.
const (
	MaxDailyCeiling  = 50 * Dollar
	MaxClaimsPerTick = 100
)

// Limits are the spend settings.
type Limits struct {
	ChargeUnit    Micros `json:"charge_unit_micros"`   // reserved before each council call
	ClaimsPerTick int64  `json:"claims_per_tick"`      // the most escalations in one round
	DailyCeiling  Micros `json:"daily_ceiling_micros"` // for each UTC day
}

// Within reports whether l is no looser than the limits that were armed. Any change of the charge
// unit is looser: a higher one raises the loss bound, and a lower one fits more calls under the ceiling.
func (l Limits) Within(armed Limits) bool {
	return l.ChargeUnit == armed.ChargeUnit && l.DailyCeiling <= armed.DailyCeiling && l.ClaimsPerTick <= armed.ClaimsPerTick
}

// LossBound returns the most that can still be spent after a disarm, given what is reserved and not
// yet settled. It holds while no call costs more than its reserve, which only its provider can enforce.
// Lowering the ceiling calls back no call that is under way, so the bound is never below inFlight.
func (l Limits) LossBound(inFlight Micros) Micros {
	return max(inFlight, min(l.DailyCeiling, l.ChargeUnit*Micros(l.ClaimsPerTick)+inFlight))
}

// MaySpend reports whether a council call gets the means to spend: the network and the operator's
// secrets. No ceiling limits the number of calls that reserve nothing, so those never do, armed or not.
func MaySpend(armed bool, reserved Micros) bool { return armed && reserved > 0 }

// Day returns the number of the UTC day that a Unix millisecond falls in.
func Day(ms int64) int64 { return ms / (24 * time.Hour).Milliseconds() }

// A Purse is all on which a reserve depends.
type Purse struct {
	Limits
	Armed     bool
	HasWriter bool   // whoever asks holds the live writer claim
	Overshot  bool   // a call cost more than its reserve, and the operator has yet to look
	Today     Micros // reserved or settled in this UTC day
}

// The reasons for which a reserve is refused.
var (
	ErrNoWriterClaim = errors.New("the producer does not hold the live writer claim")
	ErrOvershot      = errors.New("a call cost more than its reserve")
	ErrNotArmed      = errors.New("a reserve above zero needs an active arm")
	ErrOverCeiling   = errors.New("the daily ceiling is reached")
)

// Reserve returns nil if one charge unit may be reserved.
func (p Purse) Reserve() error {
	switch ceiling := min(p.DailyCeiling, MaxDailyCeiling); {
	case !p.HasWriter:
		return ErrNoWriterClaim
	case p.Overshot:
		return ErrOvershot
	case p.ChargeUnit != 0 && !p.Armed:
		return ErrNotArmed
	case min(p.ChargeUnit, p.Today, ceiling) < 0 || p.ChargeUnit > ceiling-p.Today:
		return fmt.Errorf("%w: %v of %v is used today, and a call reserves %v", ErrOverCeiling, p.Today, ceiling, p.ChargeUnit)
	}
	return nil
}

// Charge returns what a call counts for: the cost that it reported, or its whole reserve if it
// reported none. One that did not end well may have spent more than it lived to report.
func Charge(reserved Micros, reported *Micros, endedWell bool) Micros {
	switch {
	case reported == nil || *reported < 0:
		return reserved
	case !endedWell:
		return max(reserved, *reported)
	}
	return *reported
}

// Micros is money in whole millionths of a dollar.
type Micros int64

// Dollar is one dollar.
const Dollar Micros = 1_000_000

// ParseDollars reads an amount such as "5", "0.25" or "$1.50". It takes no sign, exponent or
// separator, and rounds nothing.
func ParseDollars(text string) (Micros, error) {
	whole, fraction, dotted := strings.Cut(strings.TrimPrefix(text, "$"), ".")
	if whole == "" || len(whole) > 9 || len(fraction) > 6 || dotted && fraction == "" {
		return 0, errDollars
	}
	n, err := strconv.ParseUint(whole+fraction+"000000"[len(fraction):], 10, 63)
	if err != nil {
		return 0, errDollars
	}
	return Micros(n), nil
}

var errDollars = errors.New("an amount of dollars such as 5 or 0.25, with at most six decimals")

// String shows the amount in dollars, exactly.
func (m Micros) String() string {
	sign, whole, part := "", m/Dollar, m%Dollar
	if m < 0 {
		sign, whole, part = "-", -whole, -part
	}
	fraction := fmt.Sprintf("%06d", part)
	return fmt.Sprintf("%s$%d.%s%s", sign, whole, fraction[:2], strings.TrimRight(fraction[2:], "0"))
}
