package record

import (
	"crypto/ed25519"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
)

// Close is a log's last record.
type Close struct {
	Next chain.Hash `json:"next"` // the ID of the one log that may follow it
}

// Follow is record 2 of a log that succeeds another.
type Follow struct {
	Carried    int64      `json:"carried"`    // how many records follow it with the state of that log
	Checkpoint string     `json:"checkpoint"` // of all of that log
	Log        chain.Hash `json:"log"`        // that log's ID
	Number     int64      `json:"number"`     // of this log among the store's, from 1
}

// State is carried in ordinary records where there is a kind for it, and otherwise in these.
type (
	// CarriedKey is a log key that an earlier log rotated away from. It can have no role again.
	CarriedKey struct {
		Key ed25519.PublicKey `json:"key"`
	}

	// CarriedDoc is a document's latest version.
	CarriedDoc struct {
		Doc
		AtMS      int64        `json:"at_ms"`
		Directive directive.ID `json:"directive,omitzero"` // whose hand wrote it; absent for the operator
	}

	// CarriedMemory is a text that the operator has approved.
	CarriedMemory struct {
		AtMS      int64        `json:"at_ms"`
		Directive directive.ID `json:"directive"`
		SHA256    chain.Hash   `json:"sha256"`
		Shelf     string       `json:"shelf"`
		Tenant    string       `json:"tenant"`
	}

	// CarriedCalls is what hands' model calls came to in a UTC day.
	CarriedCalls struct {
		Cost   guard.Micros `json:"cost_micros"`
		Day    int64        `json:"day"`
		Tokens int64        `json:"tokens"`
	}

	// CarriedSpend is what the producer's council calls came to in a UTC day.
	CarriedSpend struct {
		Cost guard.Micros `json:"cost_micros"`
		Day  int64        `json:"day"`
	}

	// CarriedHour says on what one tenant spent in one hour. No cap goes by it.
	CarriedHour struct {
		AtMS     int64    `json:"at_ms"`    // the hour's start
		Spending Spending `json:"spending"` // it has no day
	}

	// CarriedOvershoot is an overshoot that the operator has yet to acknowledge.
	CarriedOvershoot struct {
		Tenant string `json:"tenant"` // of the escalation that it was for
	}

	// CarriedRequests is the latest remote writes, each by the first half of its hash.
	CarriedRequests Recent
	// CarriedDirectives is the latest directives.
	CarriedDirectives Recent
	// CarriedEscalations is the latest escalations, each by the ID that its directive would have.
	CarriedEscalations Recent
)

// Recent is IDs that earlier logs have used, oldest first, so that a repeat is not carried out again.
type Recent struct {
	IDs []directive.ID `json:"ids"`
}

func (Close) Kind() string              { return "log.close" }
func (Follow) Kind() string             { return "log.follow" }
func (CarriedKey) Kind() string         { return "carry.key" }
func (CarriedDoc) Kind() string         { return "carry.doc" }
func (CarriedMemory) Kind() string      { return "carry.memory" }
func (CarriedCalls) Kind() string       { return "carry.calls" }
func (CarriedSpend) Kind() string       { return "carry.spend" }
func (CarriedHour) Kind() string        { return "carry.hour" }
func (CarriedOvershoot) Kind() string   { return "carry.overshoot" }
func (CarriedRequests) Kind() string    { return "carry.requests" }
func (CarriedDirectives) Kind() string  { return "carry.directives" }
func (CarriedEscalations) Kind() string { return "carry.escalations" }
