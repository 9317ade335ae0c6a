package record

import (
	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
)

// A Ref ties a record to its directive.
type Ref struct {
	// After is the seq of the directive's previous record other than a heartbeat, so that no record
	// can be left out of a receipt unseen.
	After int64        `json:"after"`
	ID    directive.ID `json:"id"`
}

// A Referrer is a body that embeds a [Ref].
type Referrer interface{ Subject() Ref }

// Subject implements [Referrer].
func (r Ref) Subject() Ref { return r }

// Claim opens a run.
type Claim struct {
	Ref
	Accepted     int64      `json:"accepted,omitzero"` // budget; absent if spending has no limit
	Attempt      int64      `json:"attempt"`
	Handle       chain.Hash `json:"handle_sha256"`
	LeaseUntilMS int64      `json:"lease_until_ms"`
	Hand         Hand       `json:"hand"`
	Worker       string     `json:"worker"`
}

// A Hand says how a run's worker was started, according to whoever claimed.
type Hand string

// The kinds of hand. All but the first are pool hands.
const (
	Free       Hand = "free"
	Confined   Hand = "confined"
	Networked  Hand = "confined_net"
	Unconfined Hand = "unconfined"
)

// Heartbeat renews a lease. It restates the time used, so a receipt needs only a run's last one.
type Heartbeat struct {
	Ref
	LeaseUntilMS int64 `json:"lease_until_ms"`
	UsedMS       int64 `json:"used_ms"`
}

// Ack closes a run with a delivery that passed the gate.
type Ack struct {
	Ref
	Account   Account    `json:"account"`
	Gate      *Verdict   `json:"gate,omitzero"`
	Statement *Statement `json:"statement,omitzero"`
}

// Judged keeps a verdict of gate.command that no ack or stop holds, because the run ended while the
// command ran or the account could no longer be accepted.
type Judged struct {
	Ref
	Account Account `json:"account"`
	Attempt int64   `json:"attempt"`
	Gate    Verdict `json:"gate"`
}

// Release takes back a claim whose handle never reached a worker, or whose command could not be started.
type Release struct {
	Ref
	Reason string `json:"reason"`
}

// OperatorAck closes a directive on the operator's word alone.
type OperatorAck struct {
	Ref
	Account Account `json:"account"`
}

// Nack closes a run whose holder gave the work back.
type Nack struct {
	Ref
	DelayMS int64  `json:"delay_ms,omitzero"`
	Reason  string `json:"reason"`
}

// Stop closes a live run that irin ended without a delivery.
type Stop struct {
	Ref
	Cause   Cause    `json:"cause"`
	DelayMS int64    `json:"delay_ms,omitzero"`
	Reason  string   `json:"reason"`
	Account *Account `json:"account,omitzero"` // what the gate refused, or the work so far
	Gate    *Verdict `json:"gate,omitzero"`
	Spent   int64    `json:"spent,omitzero"`  // the run's total, when that is what stopped it
	Return  bool     `json:"return,omitzero"` // another attempt would only end the same way
	// DailyCap says that it was a daily cap, not the directive's own budget, under which a call did not fit.
	DailyCap bool `json:"daily_cap,omitzero"`
}

// Lapse notes that a lease ran out. The run ended at its deadline, not at this record's time.
type Lapse struct {
	Ref
	Cause      Cause `json:"cause"`
	ClosedAtMS int64 `json:"closed_at_ms"`
}

// Cancel withdraws a directive, and closes its run if one is open.
type Cancel struct {
	Ref
	Reason string `json:"reason,omitzero"`
}

// Extend adds to a directive's limits.
type Extend struct {
	Ref
	Extension
}

// An Extension is how much to add to each limit.
type Extension struct {
	Attempts  int64 `json:"attempts,omitzero"`
	Budget    int64 `json:"budget,omitzero"`
	CeilingMS int64 `json:"ceiling_ms,omitzero"`
	SilenceMS int64 `json:"silence_ms,omitzero"`
	TTLMS     int64 `json:"ttl_ms,omitzero"` // counted from the expiry, or from now if that has passed
}

// A Cause is why a run ended.
type Cause string

// The end causes.
const (
	Delivered     Cause = "delivered"
	GateRefused   Cause = "gate_refused"
	Nacked        Cause = "nacked"
	Exited        Cause = "exited"
	Silence       Cause = "silence"
	Budget        Cause = "budget"
	Ceiling       Cause = "ceiling"
	Limit         Cause = "limit"
	Cancelled     Cause = "cancelled"
	Interrupted   Cause = "interrupted"
	OperatorAcked Cause = "operator_ack"
)

// Causes returns every end cause.
func Causes() []Cause {
	return []Cause{Delivered, GateRefused, Nacked, Exited, Silence, Budget, Ceiling, Limit, Cancelled, Interrupted, OperatorAcked}
}

// Outcome returns how a run went that ended for this cause.
func (c Cause) Outcome() string {
	switch c {
	case Delivered:
		return "done"
	case GateRefused, Nacked, Exited:
		return "failed"
	default:
		return "stopped"
	}
}

func (Directive) Kind() string   { return "directive" }
func (Claim) Kind() string       { return "claim" }
func (Heartbeat) Kind() string   { return "heartbeat" }
func (Ack) Kind() string         { return "ack" }
func (OperatorAck) Kind() string { return "operator_ack" }
func (Judged) Kind() string      { return "verdict" }
func (Release) Kind() string     { return "release" }
func (Nack) Kind() string        { return "nack" }
func (Stop) Kind() string        { return "stop" }
func (Lapse) Kind() string       { return "lapse" }
func (Cancel) Kind() string      { return "cancel" }
func (Extend) Kind() string      { return "extend" }

// About returns the directive that a record concerns, if any.
func About(body Body) (directive.ID, bool) {
	switch body := body.(type) {
	case *Directive:
		return body.Order.ID, true
	case Referrer:
		return body.Subject().ID, true
	}
	return directive.ID{}, false
}
