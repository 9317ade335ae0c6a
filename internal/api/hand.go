package api

import (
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
