package client

import (
	"fmt"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// The operations of a hand during its run.
var (
	Speak    = write[SpeakRequest, Changed]("runs/speak", Holders, "Record what a hand says or does")
	Stop     = write[StopRequest, Changed]("runs/stop", Holders, "End a pool hand's run without a delivery")
	WriteLog = idempotent[LogRequest, Empty]("runs/write-log", Holders, "Add to a running hand's output")
	ReadLog  = read[ReadLogRequest, Log]("runs/read-log", Auditors|Producers|Holders, "Read a running hand's output")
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
	Spent      int64  `json:"spent,omitzero"`     // the run's total
	AddSpent   int64  `json:"add_spent,omitzero"` // or else an amount to add to it
	QuietForMS int64  `json:"quiet_for_ms,omitzero"`
}

// Record returns the say as the chain has it, with a total, in a run that has spent so much before.
func (s *Say) Record(before int64) (record.Say, error) {
	say := record.Say{Text: s.Text, Spent: s.Spent, QuietForMS: s.QuietForMS}
	switch {
	case s.AddSpent == 0:
	case s.Spent != 0:
		return say, fault.Errorf(Usage, "a say has a total spent or an amount to add, not both")
	case s.AddSpent < 0 || s.AddSpent > canon.MaxInt-before:
		return say, fault.Errorf(OutOfRange, "the amount to add is %d, but must be 0 to %d", s.AddSpent, canon.MaxInt-before)
	default:
		say.Spent = before + s.AddSpent
	}
	return say, nil
}

// Fell says so if the say's total is below the run's, as when a hand reports each step's cost for a
// total. A total of 0 is no report.
func (s *Say) Fell(run *Run) string {
	if run == nil || s.Spent == 0 || s.Spent >= run.Spent {
		return ""
	}
	return fmt.Sprintf("the total spent fell from %d to %d, so %[1]d still counts", run.Spent, s.Spent)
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
