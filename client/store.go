package client

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/guard"
)

// The operations on the log as a whole.
var (
	Identify     = read[Empty, Identity]("identity", Auditors|Producers|Workers|AnyTenant, "Say which log this is")
	Summarize    = read[Scope, Summary]("status", Auditors, "Sum up the store")
	ReadEvents   = read[EventsRequest, Events]("chain/events", Auditors, "Read the chain's lines, or wait for more")
	ListSettings = read[Empty, List[Setting]]("config/list", Auditors, "List the settings")
	SetConfig    = write[SetRequest, Setting]("config/set", OperatorOnly, "Change a setting")
)

// Empty is a request or an answer that holds nothing.
type Empty struct{}

// Identity says which log this is.
type Identity struct {
	LogID  chain.Hash `json:"log_id"`
	Origin string     `json:"origin"`
	Tenant string     `json:"tenant"` // for requests that name none
	Test   bool       `json:"test"`
}

// Summary is the state of a store at a glance, for one tenant.
type Summary struct {
	Identity
	Records      int64       `json:"records"`
	Head         chain.Hash  `json:"head"`
	LogKeyID     string      `json:"log_kid"`
	CanaryTenant string      `json:"canary_tenant,omitzero"`
	Directives   Counts      `json:"directives"`
	Inbox        InboxCounts `json:"inbox"` // of all tenants, unless the request names one
	Lanes        []Lane      `json:"lanes"` // of the whole store
	// Pending counts the escalations that are in line for the producer, up to [MaxPage], of the same tenants as Inbox.
	Pending int `json:"pending_escalations,omitzero"`
	// Today is absent if no daily cap is set and no hand has called a model today.
	Today *DailyUsage `json:"today,omitzero"`
	// Predecessor is absent for a store's first log. Closed says that no record can be added.
	Predecessor *Predecessor `json:"predecessor,omitzero"`
	Closed      bool         `json:"closed,omitzero"`
}

// A Predecessor is the closed log that this one follows.
type Predecessor struct {
	LogID   chain.Hash `json:"log_id"`
	Origin  string     `json:"origin"`
	Records int64      `json:"records"`
}

// DailyUsage is what the model calls of all tenants' hands come to in this UTC day, and the caps that are set.
type DailyUsage struct {
	Tokens    int64         `json:"tokens"`
	Cost      guard.Micros  `json:"cost_micros"`
	MaxTokens *int64        `json:"max_tokens,omitzero"`
	MaxCost   *guard.Micros `json:"max_cost_micros,omitzero"`
}

// EventsRequest reads the chain's records from a seq on: all of them, or one directive's.
type EventsRequest struct {
	Scope
	ID     string `json:"id,omitzero"`
	From   int64  `json:"from"`
	Limit  int    `json:"limit,omitzero"`
	WaitMS int64  `json:"wait_ms,omitzero"`
	// LogID, if set, is the log in which From counts. If that has been succeeded and only its closing
	// record is unread, the answer starts at the next log's first line. Any other log is refused.
	LogID chain.Hash `json:"log_id,omitzero"`
}

// Events is a run of the chain's lines, byte for byte. It may be shorter than was asked for, and is
// empty only at the chain's end.
type Events struct {
	Lines   []jsontext.Value `json:"lines"`
	Next    int64            `json:"next"`
	Records int64            `json:"records"` // in the whole chain
	// Tokens are those that made any of the lines, with their names and roles.
	Tokens []Author   `json:"tokens,omitempty"`
	LogID  chain.Hash `json:"log_id"`
}

// A Setting is a setting and its value.
type Setting struct {
	Key     string `json:"key"`
	Value   string `json:"value"`
	Default string `json:"default"`
	About   string `json:"about"`
	// SetBy is who last changed it, if anybody has.
	SetBy *Author `json:"set_by,omitzero"`
	// Disarmed says that setting it has ended an arm.
	Disarmed bool `json:"disarmed,omitzero"`
}

// SetRequest changes a setting. An empty value restores its default.
type SetRequest struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// The operations that give an auditor something to check. A receipt first has lapsed leases recorded.
var (
	SignCheckpoint = read[Empty, Checkpoint]("chain/checkpoint", Auditors, "Sign a checkpoint")
	Prove          = idempotent[Target, Receipt]("chain/prove", Auditors, "Make a directive's receipt")
	ProveAgainst   = idempotent[ProveRequest, Receipt]("chain/prove-against", Auditors, "Make a receipt that can be held to the given checkpoints")
)

// ProveRequest asks for a receipt whose chain is proven to begin with that of each checkpoint, given as its note.
type ProveRequest struct {
	Target
	Checkpoints []string `json:"checkpoints"`
}

// A Checkpoint is a signed note, and what it says.
type Checkpoint struct {
	Origin  string `json:"origin"`
	Records int64  `json:"records"`
	Root    string `json:"root"`
	Note    string `json:"note"`
}

// A Receipt carries a directive's receipt.
type Receipt struct {
	Receipt jsontext.Value `json:"receipt"`
}
