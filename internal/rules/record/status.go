package record

import (
	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
)

// A Status is where a directive stands.
type Status string

// The statuses.
const (
	StatusStaged    Status = "staged"
	StatusClaimed   Status = "claimed"
	StatusAcked     Status = "acked"
	StatusReturned  Status = "returned"
	StatusDismissed Status = "dismissed"
	StatusExpired   Status = "expired"
	StatusCancelled Status = "cancelled"
)

// Statuses returns every status.
func Statuses() []Status {
	return []Status{StatusStaged, StatusClaimed, StatusAcked, StatusReturned, StatusDismissed, StatusExpired, StatusCancelled}
}

// Active reports whether the directive can still be delivered without the operator.
func (s Status) Active() bool { return s == StatusStaged || s == StatusClaimed }

// Final reports whether nothing can change the status any more.
func (s Status) Final() bool { return s == StatusAcked || s == StatusDismissed || s == StatusCancelled }

// Counts says how many directives have each status.
type Counts struct {
	Staged    int64 `json:"staged"`
	Claimed   int64 `json:"claimed"`
	Acked     int64 `json:"acked"`
	Returned  int64 `json:"returned"`
	Dismissed int64 `json:"dismissed"`
	Expired   int64 `json:"expired"`
	Cancelled int64 `json:"cancelled"`
}

// Of returns the count for a status.
func (c *Counts) Of(status Status) *int64 {
	return map[Status]*int64{
		StatusStaged: &c.Staged, StatusClaimed: &c.Claimed, StatusAcked: &c.Acked, StatusReturned: &c.Returned,
		StatusDismissed: &c.Dismissed, StatusExpired: &c.Expired, StatusCancelled: &c.Cancelled,
	}[status]
}

// A Voucher says who attests to a run's kind of hand. A store cannot itself see how a worker was
// started.
type Voucher string

// The vouchers.
const (
	ByClaimer   Voucher = "claimer"
	ByWorkerKey Voucher = "worker_key"
)

// Meaning returns the voucher in words that can follow the kind of hand.
func (v Voucher) Meaning() string {
	if v == ByWorkerKey {
		return "as an enrolled worker key vouches"
	}
	return "on the claimer's word alone"
}

// The statuses of a request to the Librarian.
const (
	StatusPending  = "pending"
	StatusApproved = "approved"
	StatusRejected = "rejected"
)

// A Memory is a request to the Librarian.
type Memory struct {
	Request   int64        `json:"request"` // the seq of its record
	Tenant    string       `json:"tenant"`
	Shelf     string       `json:"shelf"`
	Status    string       `json:"status"`
	Directive directive.ID `json:"directive"`
	AtMS      int64        `json:"at_ms"`
	SHA256    chain.Hash   `json:"sha256"`
	Text      *string      `json:"text,omitzero"`
}

// The statuses of an escalation, besides [StatusPending].
const (
	StatusInCouncil = "in_council"
	StatusWaiting   = "waiting" // for the operator
	StatusAnswered  = "answered"
	// EscalationCancelled is spelled as a directive's [StatusCancelled] is.
	EscalationCancelled = string(StatusCancelled)
)
