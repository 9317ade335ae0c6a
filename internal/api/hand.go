package api

import (
	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/record"
)

// A Speech is one thing that a hand says or does. Exactly one field is set.
type Speech struct {
	Say      *Say             `json:"say,omitzero"`
	Accept   *int64           `json:"accept,omitzero"`
	Attach   *record.Artifact `json:"attach,omitzero"` // in evidence already
	Message  *Message         `json:"message,omitzero"`
	Progress *string          `json:"progress,omitzero"`
	Remember *Remember        `json:"remember,omitzero"`
}

// A Say is a word on progress.
type Say struct {
	Text       string `json:"text,omitzero"`
	Spent      int64  `json:"spent,omitzero"`
	QuietForMS int64  `json:"quiet_for_ms,omitzero"`
}

// A Message is a note to the operator, under the verb notify, review or escalate.
type Message struct {
	Verb fence.Action `json:"verb"`
	Text string       `json:"text"`
}

// Remember asks the Librarian to keep a text on a shelf.
type Remember struct {
	Shelf string `json:"shelf"`
	Text  string `json:"text"`
}

// SpeakRequest records a hand's speech.
type SpeakRequest struct {
	Hold
	Speech
}

// A Transcript is what a pool hand printed and would have turned in, with its files in evidence.
type Transcript struct {
	Log  *record.File    `json:"log,omitzero"`
	Cut  int64           `json:"cut,omitzero"`
	Work *record.Account `json:"work,omitzero"`
}

// StopRequest ends a pool hand's run without a delivery. If the run has ended already, only the
// transcript is recorded.
type StopRequest struct {
	Hold
	Cause      record.Cause `json:"cause"`
	Reason     string       `json:"reason"`
	Return     bool         `json:"return,omitzero"`
	Transcript Transcript   `json:"transcript,omitzero"`
}

// LogRequest adds to what a running pool hand has printed. Offset makes a repeat harmless.
type LogRequest struct {
	Hold
	Offset int64  `json:"offset"`
	Data   []byte `json:"data"`
}

// ReadLogRequest reads a run's output from an offset.
type ReadLogRequest struct {
	RunRequest
	Offset int64 `json:"offset,omitzero"`
}

// A Log is more of a run's output.
type Log struct {
	Run  RunRow `json:"run"`
	Data []byte `json:"data"` // empty once Run.Output has all of it
}

// A Backlog says whether anything that a pool could claim is staged, or soon will be.
type Backlog struct {
	Waiting bool `json:"waiting"`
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

// DocRequest reads a document or a shelf. With a hold, it is that of the run's tenant.
type DocRequest struct {
	Scope
	ID      string `json:"id,omitzero"`
	Handle  string `json:"handle,omitzero"`
	Name    string `json:"name"`
	Version int64  `json:"version,omitzero"`
}

// PutDocRequest adds the operator's version of a document.
type PutDocRequest struct {
	Scope
	Name string `json:"name"`
	Text string `json:"text"`
}

// DocLogRequest lists a document's versions, newest first.
type DocLogRequest struct {
	Scope
	Page
	Name string `json:"name"`
}

// A Doc is a version of a document, or all that is approved on a shelf.
type Doc struct {
	Name    string        `json:"name"`
	Version int64         `json:"version"` // 0 if it has none
	AtMS    int64         `json:"at_ms,omitzero"`
	By      *directive.ID `json:"by,omitzero"` // the directive whose hand wrote it, if not the operator
	File    *record.File  `json:"file,omitzero"`
	Text    *string       `json:"text,omitzero"`
}

// The statuses of a request to the Librarian.
const (
	Pending  = "pending"
	Approved = "approved"
	Rejected = "rejected"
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

// MemoriesRequest lists a tenant's requests that have a status, oldest first.
type MemoriesRequest struct {
	Scope
	Page
	Status string `json:"status"`
}

// MemoryRequest names one request.
type MemoryRequest struct {
	Scope
	Request int64 `json:"request"`
}

// RuleRequest approves or rejects one.
type RuleRequest struct {
	MemoryRequest
	Approve bool `json:"approve"`
}
