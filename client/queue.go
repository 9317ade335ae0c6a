package client

import (
	"github.com/irin/irin/directive"
)

// The operations on queues.
var (
	ShowQueue  = read[QueueRequest, QueueSteps]("queues/show", Auditors|Producers, "Read a queue and its steps")
	ListQueues = read[QueueRequest, List[Queue]]("queues/list", Auditors|Producers, "List queues")
)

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
