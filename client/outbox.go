package client

import (
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// The operations on directives and their runs.
var (
	Append         = write[AppendRequest, Appended]("outbox/append", Producers, "Stage signed directives, all or none")
	Show           = read[ShowRequest, Entry]("outbox/show", Auditors|Producers|Holders, "Read a directive, or wait for it to change")
	ListDirectives = read[ListRequest, List[Row]]("outbox/list", Auditors|Producers, "List directives")
	Claim          = write[ClaimRequest, Entries]("outbox/claim", Workers, "Open runs, waiting for work if asked to")
	CheckBacklog   = read[BacklogRequest, Backlog]("outbox/backlog", Workers, "Say whether a pool should wait")
	Heartbeat      = write[HeartbeatRequest, Changed]("outbox/heartbeat", Holders, "Renew a lease")
	Ack            = write[AckRequest, Changed]("outbox/ack", Holders, "Deliver an account")
	Nack           = write[NackRequest, Changed]("outbox/nack", Holders, "Give work back")
	Release        = write[ReleaseRequest, Changed]("outbox/release", Holders, "Take back a claim that reached no worker")
	OperatorAck    = write[OperatorAckRequest, Changed]("outbox/operator-ack", OperatorOnly, "Close a directive on the operator's word")
	Cancel         = write[CancelRequest, Changed]("outbox/cancel", OperatorOnly, "Withdraw a directive")
	Extend         = write[ExtendRequest, Changed]("outbox/extend", OperatorOnly, "Add to a directive's limits")
	ShowRun        = read[RunRequest, RunRow]("runs/show", Auditors|Producers|Holders, "Read a run")
	ListRuns       = read[RunsRequest, List[RunRow]]("runs/list", Auditors|Producers, "List runs")
	PutEvidence    = idempotent[Upload, File]("evidence/put", Holders, "Keep a file for a record to name")
	GetEvidence    = read[Download, io.ReadCloser]("evidence/get", Auditors|Producers|Holders, "Read a file that a directive's records name")
)

// MaxPage is the most that one claim takes, and one page of a list holds.
const MaxPage = 200

// A Scope is the tenant that a request is about. Where the request names a directive, an empty
// Tenant means whichever has it; elsewhere it means the store's default.
type Scope struct {
	Tenant string `json:"tenant,omitzero"`
}

// Admits refuses a directive of another tenant than the one named, if one is.
func (s Scope) Admits(tenant string) error {
	if s.Tenant != "" && s.Tenant != tenant {
		return fault.Errorf(TenantMismatch, "the directive's tenant is %q, but must be %+.80q", tenant, s.Tenant)
	}
	return nil
}

// A Target names a directive by its ID or a unique prefix of it.
type Target struct {
	Scope
	ID string `json:"id"`
}

// A Hold names a run by its directive and its handle.
type Hold struct {
	Target
	Handle string `json:"handle"`
}

// AppendRequest stages signed directives: all of them, or none.
type AppendRequest struct {
	Scope
	Items      []Input `json:"items"`
	RequireNew bool    `json:"require_new,omitzero"`
}

// An Input is a signed directive, and how an error should say where it came from.
type Input struct {
	Place     string         `json:"place,omitzero"`
	Directive jsontext.Value `json:"directive"`
}

// Appended answers an [AppendRequest], item by item.
type Appended struct {
	Rows []Row `json:"rows"`
	Old  []int `json:"old,omitempty"` // the indexes of those that were on the chain already
}

// ClaimRequest opens runs.
type ClaimRequest struct {
	Scope
	ID       string   `json:"id,omitzero"` // this directive, and not the next in line
	Topic    string   `json:"topic,omitzero"`
	Limit    int      `json:"limit"`
	LeaseMS  int64    `json:"lease_ms"`
	WaitMS   int64    `json:"wait_ms,omitzero"`
	Worker   string   `json:"worker"`
	Estimate int64    `json:"estimate,omitzero"`
	Hand     HandKind `json:"hand"`
	// Lane limits a pool hand to one lane.
	Lane directive.Lane `json:"lane,omitzero"`
	// Within has absolute folders. If it has any, a directive whose subject is an absolute path outside all
	// of them is passed over. Paths are compared as text, and a subject that is no absolute path is never outside.
	Within []string `json:"within,omitempty"`
	// Workspace passes over a directive that lacks the verb read or report, which a copy and its patch need.
	Workspace bool `json:"workspace,omitzero"`
	// Skip has directives to pass over.
	Skip []directive.ID `json:"skip,omitempty"`
}

// How many folders a claim may work within, and how many directives it may skip.
const (
	MaxWithin = 16
	MaxSkip   = 1000
)

// Filter is for servers. It returns what the claim passes over.
func (r *ClaimRequest) Filter() record.Filter {
	return record.Filter{Within: r.Within, Workspace: r.Workspace, Skip: r.Skip}
}

// Entries is a list of directives. A claim's rows hold their handles.
type Entries struct {
	Entries []Entry `json:"entries"`
}

// HeartbeatRequest sets a lease to now plus LeaseMS.
type HeartbeatRequest struct {
	Hold
	LeaseMS int64 `json:"lease_ms"`
}

// AckRequest delivers an account whose files are in evidence already. Unless it is signed, the
// artifacts that the run has declared are added to it.
type AckRequest struct {
	Hold
	Account    Account    `json:"account"`
	Statement  *Statement `json:"statement,omitzero"`
	Transcript Transcript `json:"transcript,omitzero"` // of a pool hand
}

// OperatorAckRequest closes a directive on the operator's word.
type OperatorAckRequest struct {
	Target
	Account Account `json:"account"`
}

// NackRequest gives work back.
type NackRequest struct {
	Hold
	Reason  string `json:"reason"`
	DelayMS int64  `json:"delay_ms,omitzero"`
}

// ReleaseRequest takes back a claim that could not be handed to a worker, at no cost of an attempt. A pool hand's
// run may have had heartbeats and a grant, but nothing else.
type ReleaseRequest struct {
	Hold
	Reason string `json:"reason"`
}

// CancelRequest withdraws a directive.
type CancelRequest struct {
	Target
	Reason string `json:"reason,omitzero"`
}

// ExtendRequest adds to a directive's limits.
type ExtendRequest struct {
	Target
	Extension
}

// Changed answers a request about one directive.
type Changed struct {
	Entry
	// Repeated says that this had been done before, and nothing was written.
	Repeated bool `json:"repeated,omitzero"`
}

// ShowRequest reads one directive. With WaitMS, the answer waits while the directive is staged or
// claimed and its [Entry.LastSeq] is AfterSeq.
type ShowRequest struct {
	Target
	// Handle, if given, must be that of one of the directive's runs.
	Handle   string `json:"handle,omitzero"`
	WaitMS   int64  `json:"wait_ms,omitzero"`
	AfterSeq int64  `json:"after_seq,omitzero"`
	// History asks who did what. A worker's token is not told.
	History bool `json:"history,omitzero"`
}

// A Page asks for part of a list: at most Limit, from where Cursor says.
type Page struct {
	Limit  int    `json:"limit"`
	Cursor string `json:"cursor,omitzero"`
}

// A Match narrows a list of directives or runs. One request does a bounded amount of work, so a page of a list that is
// narrowed by a Match or by causes may be short, or even empty. The list ends at the first page that has no cursor.
type Match struct {
	// Period is that in which the directive was appended, or the run was claimed.
	Period
	// Subject is the directive's subject, or a folder that has it.
	Subject string `json:"subject,omitzero"`
	// Search is text to find, in any case, in the job, subject or rationale, or in a report, reason or message.
	Search string `json:"search,omitzero"`
}

// ListRequest lists directives, newest first.
type ListRequest struct {
	Scope
	Page
	Match
	Statuses []Status `json:"statuses,omitempty"`
	Topic    string   `json:"topic,omitzero"`
}

// A List is one page of a list.
type List[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next_cursor,omitzero"`
}

// RunsRequest lists runs, newest first.
type RunsRequest struct {
	Scope
	Page
	Match
	Causes []Cause `json:"causes,omitempty"`
}

// RunRequest names a directive's run: the last, unless Attempt says which.
type RunRequest struct {
	Target
	Handle  string `json:"handle,omitzero"` // as in a [ShowRequest]
	Attempt int64  `json:"attempt,omitzero"`
}

// An Upload is a file, and what it is for. It has no handle if the operator sends it.
type Upload struct {
	Hold
	Artifact bool      `json:"artifact,omitzero"`
	Content  io.Reader `json:"-"`
}

// A Download names a file in a directive's evidence.
//
// With only a File, it reads any that the chain names. That is for the operator and auditors.
type Download struct {
	Target
	Handle string `json:"handle,omitzero"` // as in a [ShowRequest]
	File   File   `json:"file"`
	// Step, with the handle of a live run, reads a file of that earlier step of its queue instead. See [ListInputs].
	Step int64 `json:"step,omitzero"`
	// LogID, with only a File, reads it from that closed log in the store's archive.
	LogID chain.Hash `json:"log_id,omitzero"`
}

// The operations on queues.
var (
	ShowQueue  = read[QueueRequest, QueueSteps]("queues/show", Auditors|Producers, "Read a queue and its steps")
	ListQueues = read[QueueRequest, List[Queue]]("queues/list", Auditors|Producers, "List queues")
)

// BacklogRequest asks what is left for a claim.
type BacklogRequest struct {
	ClaimRequest
	// DailyCap also asks for [Backlog.DaySpent].
	DailyCap bool `json:"daily_cap,omitzero"`
}

// A Backlog says whether anything that a pool could claim is staged, or soon will be.
type Backlog struct {
	Waiting bool `json:"waiting"`
	// DaySpent says that a tenth or less is left of a daily cap on the hands' model calls.
	DaySpent bool `json:"day_spent,omitzero"`
}

// A Lane is a lane's slots.
type Lane struct {
	Name  directive.Lane `json:"name"`
	Slots int            `json:"slots"`
	Taken int            `json:"taken"`
}

// A Queue is where a queue stands.
type Queue struct {
	Name  string         `json:"name"`
	Lane  directive.Lane `json:"lane"`
	State string         `json:"state"` // waiting, running, between steps, stopped or drained
	Slot  bool           `json:"holds_slot"`
	Steps int64          `json:"steps"`
	Done  int64          `json:"done"`
	Head  *directive.ID  `json:"head"` // the first step that is not final
}

// QueueRequest lists a tenant's queues, or with a name the steps of one, in order.
type QueueRequest struct {
	Scope
	Page
	Name string `json:"name,omitzero"`
}

// QueueSteps is a queue and a page of its steps.
type QueueSteps struct {
	Queue Queue     `json:"queue"`
	Steps List[Row] `json:"steps"`
}
