package record

import (
	"iter"

	"github.com/irin/irin/guard"
)

// Price sets what the operator pays for a model. Without rates, it takes the price away.
type Price struct {
	Model string       `json:"model"` // a name, or the start of one followed by *
	Rates *guard.Rates `json:"rates,omitzero"`
}

// PriceNames yields the names under which a model's price is looked for, in order: its own, and then each
// start of it followed by *, the longest first.
func PriceNames(model string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for n, more := len(model), yield(model); more && n >= 0; n-- {
			more = yield(model[:n] + "*")
		}
	}
}

// CallReserve sets aside what a model call may use, before the call is forwarded. Like a heartbeat it restates
// the run's totals, so that a receipt needs only the last record of a run's calls.
type CallReserve struct {
	Ref
	Input  int64  `json:"input_tokens"` // an estimate
	Model  string `json:"model"`
	Output int64  `json:"output_tokens"` // the cap that the provider is given
	Total  Usage  `json:"total"`
}

// CallSettle ends a call, and replaces its reserve by what it used.
type CallSettle struct {
	Ref
	Call  int64         `json:"call"` // the seq of its reserve
	Total Usage         `json:"total"`
	Used  *guard.Tokens `json:"used,omitzero"` // absent if the provider never said, and then the reserve stands
}

// Usage is the total of a run's model calls.
type Usage struct {
	Calls        int64        `json:"calls"`
	InputTokens  int64        `json:"input_tokens"` // cached or not
	OutputTokens int64        `json:"output_tokens"`
	Cost         guard.Micros `json:"cost_micros,omitzero"`
	// Unpriced counts the calls that are not in Cost, because their model had no price.
	Unpriced int64 `json:"unpriced,omitzero"`
	// AtReserve counts the calls that are in the totals at their reserve: those under way, and those whose
	// usage never arrived.
	AtReserve int64 `json:"at_reserve,omitzero"`
	// Overshoot is the tokens by which calls have passed their reserves.
	Overshoot int64 `json:"overshoot_tokens,omitzero"`
}

// RunUsage is a run's usage as it is shown.
type RunUsage struct {
	Usage
	Refused int64 `json:"refused"` // calls and connections; known once the run's output is recorded
}

// Tokens returns the input and the output together.
func (u Usage) Tokens() int64 { return u.InputTokens + u.OutputTokens }

// A Unit is a unit of budget that irin meters itself.
type Unit string

// The units.
const (
	InTokens Unit = "tokens"
	InCents  Unit = "cents"
)

// Cent is one cent.
const Cent = guard.Dollar / 100

// In returns the usage in a budget's unit. A part of a cent counts as a whole one.
func (u Usage) In(unit Unit) int64 {
	if unit == InCents {
		return int64((u.Cost + Cent - 1) / Cent)
	}
	return u.Tokens()
}

// Traffic is the record of all that a hand asked of its gateway.
type Traffic struct {
	List     File      `json:"list"` // a line of JSON for each call and connection
	Refused  int64     `json:"refused,omitzero"`
	Refusals []Refusal `json:"refusals,omitempty"` // the first MaxRefusals that differ
}

// How many refusals a record spells out, and how many bytes a host or a reason may have.
const (
	MaxRefusals    = 10
	MaxRefusalText = 512
)

// A Refusal is a call or a connection that the gateway did not let through.
type Refusal struct {
	Host   string `json:"host"`
	Reason string `json:"reason"`
}

func (Price) Kind() string       { return "price" }
func (CallReserve) Kind() string { return "call.reserve" }
func (CallSettle) Kind() string  { return "call.settle" }
