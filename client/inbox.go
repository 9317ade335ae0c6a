package client

import (
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/rules/record"
)

// The operations on the inbox, which has what needs a person. They cover all tenants unless one is named.
var (
	ListInbox  = read[InboxRequest, Inbox]("inbox/list", Auditors, "List what needs a person")
	InboxNews  = read[InboxNewsRequest, Inbox]("inbox/news", Auditors, "Read what has come into the inbox since a mark, or wait for it")
	ClearInbox = write[ClearRequest, Cleared]("inbox/done", OperatorOnly, "Clear items from the inbox")
)

type (
	// An InboxKind says why an item needs a person. docs/inbox.md lists them.
	InboxKind = record.Concern
	// InboxCounts says how many items of each kind are open, in fields such as Escalate and Returned.
	InboxCounts = record.InboxCounts
)

// The kinds of item.
const (
	InboxOvershoot = record.ConcernOvershoot
	InboxEscalate  = record.ConcernEscalate
	InboxRefused   = record.ConcernRefused
	InboxQueue     = record.ConcernQueue
	InboxReturned  = record.ConcernReturned
	InboxSentinel  = record.ConcernSentinel
	InboxWaiting   = record.ConcernWaiting
	InboxReview    = record.ConcernReview
	InboxRemember  = record.ConcernRemember
	InboxNotify    = record.ConcernNotify
)

// A brief list has at most so many items of each kind, and among them of each directive.
const (
	BriefPerKind      = 10
	BriefPerDirective = 3
)

// InboxRequest lists open items: the most pressing kinds first, and within each the newest.
type InboxRequest struct {
	Scope
	Page
	Kinds []InboxKind `json:"kinds,omitempty"`
	ID    string      `json:"id,omitzero"` // of the one directive whose items are wanted
	// Brief asks for a few of each kind and each directive, so that no flood hides the rest. It has one page.
	Brief bool `json:"brief,omitzero"`
}

// InboxNewsRequest reads the open items that arrived after a mark. No mark, or one of another chain, means all of them.
type InboxNewsRequest struct {
	Scope
	Kinds  []InboxKind `json:"kinds,omitempty"`
	Mark   string      `json:"mark,omitzero"`
	Limit  int         `json:"limit"`
	WaitMS int64       `json:"wait_ms,omitzero"`
}

// Inbox is a page of items.
type Inbox struct {
	List[InboxItem]
	Counts InboxCounts `json:"counts"` // of all that the request's filters let through
	Mark   string      `json:"mark"`   // for [InboxNews] to go on from
}

// An InboxItem is one thing that needs a person.
type InboxItem struct {
	ID     int64     `json:"id"`
	Kind   InboxKind `json:"kind"`
	Tenant string    `json:"tenant"`
	AtMS   int64     `json:"at_ms"`
	// Text is a hand's message as it was sent, or else irin's account of what happened, which may quote a hand.
	Text string `json:"text"`

	Directive  directive.ID `json:"directive,omitzero"`
	Job        string       `json:"job,omitzero"` // its start
	Attempt    int64        `json:"attempt,omitzero"`
	Queue      string       `json:"queue,omitzero"`
	Sentinel   string       `json:"sentinel,omitzero"`
	Escalation string       `json:"escalation,omitzero"`

	Open bool `json:"open"`
	// Next has commands for a POSIX shell, of which a person may choose one. Users' text in them is quoted.
	Next []string  `json:"next,omitempty"`
	Done *Clearing `json:"done,omitzero"` // absent if it is open, or left by itself
}

// A Clearing is the record by which the operator cleared an item.
type Clearing struct {
	Seq  int64  `json:"seq"`
	AtMS int64  `json:"at_ms"`
	By   Author `json:"by"`
	Note string `json:"note,omitzero"`
}

// ClearRequest clears up to 1,000 items, or none of them if one is unknown.
type ClearRequest struct {
	Scope
	Items []int64 `json:"items"`
	Note  string  `json:"note,omitzero"`
}

// Cleared says which of the items the request cleared, and which had left the inbox before.
type Cleared struct {
	Cleared []int64 `json:"cleared"`
	Already []int64 `json:"already"`
}
