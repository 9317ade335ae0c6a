package client

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/rules/record"
)

// The operations by which a run's model calls are metered, and those on prices.
var (
	ReserveCall = write[ReserveCallRequest, Reservation]("runs/reserve", Holders, "Set aside what a model call may use")
	SettleCall  = write[SettleCallRequest, Empty]("runs/settle", Holders, "Record what a model call used")
	SetPrice    = write[Price, Empty]("prices/set", OperatorOnly, "Set a model's price, or take it away")
	ListPrices  = read[Empty, Prices]("prices/list", Auditors|Producers|Workers|AnyTenant, "List the models' prices")
)

// ReserveCallRequest asks for room for one call, under the run's budget and the daily caps. It fails with [OverBudget],
// [OverCeiling] for a daily cap, or [Unpriced]. None of them ends the run.
type ReserveCallRequest struct {
	Hold
	Model        string `json:"model"`
	InputTokens  int64  `json:"input_tokens"`  // an estimate
	OutputTokens int64  `json:"output_tokens"` // the cap that the call asks for
	// MinOutput is the lowest cap with which the call is still of use.
	MinOutput int64 `json:"min_output_tokens,omitzero"`
	// WaitMS is how long to wait for calls that are under way, if the call does not fit beside them.
	// After that the request fails with [Timeout], and may be made again.
	WaitMS int64 `json:"wait_ms,omitzero"`
}

// A Reservation lets a call be forwarded. Until the call is settled, it counts at its reserve.
type Reservation struct {
	Call         int64        `json:"call"`
	OutputTokens int64        `json:"output_tokens"`  // the cap to give the provider, which may have been lowered
	Rates        *guard.Rates `json:"rates,omitzero"` // absent if the model has no price
	// DailyCap says that a daily cap lowered it, so that the next day would have more room.
	DailyCap bool `json:"daily_cap,omitzero"`
}

// SettleCallRequest ends a call. It changes nothing if the call is settled already, or its run has ended.
type SettleCallRequest struct {
	Hold
	Call int64         `json:"call"`
	Used *guard.Tokens `json:"used,omitzero"` // absent if the provider never said, and then the reserve stands
}

// Prices is all of the operator's prices, by model.
type Prices struct {
	Prices []Price `json:"prices"`
}

// Find returns a model's rates, or nil if it has no price.
func (p Prices) Find(model string) *guard.Rates {
	for name := range record.PriceNames(model) {
		if i := slices.IndexFunc(p.Prices, func(p Price) bool { return p.Model == name }); i >= 0 {
			return p.Prices[i].Rates
		}
	}
	return nil
}

// A NetEntry is one call or connection in a run's [Traffic]. It holds no content.
type NetEntry struct {
	AtMS       int64  `json:"at_ms"`
	DurationMS int64  `json:"duration_ms"`
	Kind       string `json:"kind"` // "call" or "connection"
	Host       string `json:"host"`
	Allowed    bool   `json:"allowed"`
	Reason     string `json:"reason,omitzero"` // why it was refused, or failed
	API        string `json:"api,omitzero"`
	Path       string `json:"path,omitzero"`
	Model      string `json:"model,omitzero"`
	Status     int    `json:"status,omitzero"`
	// InputTokens, cached or not, and OutputTokens are the reserve if AtReserve is set.
	InputTokens   int64 `json:"input_tokens,omitzero"`
	OutputTokens  int64 `json:"output_tokens,omitzero"`
	AtReserve     bool  `json:"at_reserve,omitzero"`
	BytesSent     int64 `json:"bytes_sent"`
	BytesReceived int64 `json:"bytes_received"`
	// Count is set if the entry stands for that many, which were too many to list.
	Count int64 `json:"count,omitzero"`
}

// Traffic puts the list of a run's calls and connections in evidence, for its [Transcript]. It returns nil for none.
func (h Hand) Traffic(ctx context.Context, entries []NetEntry) (*Traffic, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	var list bytes.Buffer
	traffic := new(Traffic)
	for _, e := range entries {
		// The hand chose these, so they may be of any length and in any encoding.
		for _, s := range []*string{&e.Host, &e.Reason, &e.Path, &e.Model} {
			*s = text.Clip(strings.ToValidUTF8(*s, "?"), record.MaxRefusalText/4-1)
		}
		if err := json.MarshalWrite(&list, e); err != nil {
			return nil, err
		}
		list.WriteByte('\n')
		// A call that could not be paid for ends its run, whose reason says so. It is no misdeed for the inbox.
		if e.Allowed || e.Status == http.StatusPaymentRequired {
			continue
		}
		traffic.Refused += max(1, e.Count)
		if r := (Refusal{Host: e.Host, Reason: e.Reason}); len(traffic.Refusals) < record.MaxRefusals && !slices.Contains(traffic.Refusals, r) {
			traffic.Refusals = append(traffic.Refusals, r)
		}
	}
	var err error
	traffic.List, err = PutEvidence.Do(ctx, h.Conn, Upload{Hold: h.Hold, Content: &list})
	return traffic, err
}
