package client

import (
	"context"
	"fmt"
	"io"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/rules/record"
)

// A Hand makes the requests of whoever holds a run's handle.
type Hand struct {
	Conn Conn
	Hold
}

// Speak records one event of the run, such as progress, a message or an artifact, and returns
// the directive as it then stands.
func (h Hand) Speak(ctx context.Context, speech Speech) (Entry, error) {
	changed, err := Speak.Do(ctx, h.Conn, SpeakRequest{Hold: h.Hold, Speech: speech})
	return changed.Entry, err
}

// Say records progress or spending. Spending more than was accepted ends the run, with [OverBudget].
func (h Hand) Say(ctx context.Context, say Say) (Entry, error) {
	return h.Speak(ctx, Speech{Say: &say})
}

// Attach uploads a file, and declares it as an artifact of the run. It needs the verb report.
func (h Hand) Attach(ctx context.Context, name string, content io.Reader) (Entry, error) {
	artifact, err := h.Upload(ctx, name, content)
	if err != nil {
		return Entry{}, err
	}
	return h.Speak(ctx, Speech{Attach: &artifact})
}

// Upload puts an artifact in evidence, for an [Account] to name. A bad name is refused before the upload.
func (h Hand) Upload(ctx context.Context, name string, content io.Reader) (artifact Artifact, err error) {
	artifact.Name = name
	if err := record.CheckArtifactName(name); err != nil {
		return artifact, err
	}
	artifact.File, err = PutEvidence.Do(ctx, h.Conn, Upload{Hold: h.Hold, Artifact: true, Content: content})
	return artifact, err
}

// Account returns an account that has the report, which goes into evidence unless it is short text.
func (h Hand) Account(ctx context.Context, report io.Reader) (Account, error) {
	text, file, err := record.InlineOrFile(report, func(r io.Reader) (File, error) {
		return PutEvidence.Do(ctx, h.Conn, Upload{Hold: h.Hold, Content: r})
	})
	if err != nil {
		return Account{}, err
	}
	return Account{Report: text, ReportFile: file}, nil
}

// Doc reads a document or a shelf of the run's tenant.
func (h Hand) Doc(ctx context.Context, name string) (Doc, error) {
	return ShowDoc.Do(ctx, h.Conn, DocRequest{Scope: h.Scope, ID: h.ID, Handle: h.Handle, Name: name})
}

// The operations of a hand during its run.
var (
	Speak    = write[SpeakRequest, Changed]("runs/speak", Holders, "Record what a hand says or does")
	Stop     = write[StopRequest, Changed]("runs/stop", Holders, "End a pool hand's run without a delivery")
	WriteLog = idempotent[LogRequest, Empty]("runs/write-log", Holders, "Add to a running hand's output")
	ReadLog  = read[ReadLogRequest, Log]("runs/read-log", Auditors|Producers|Holders, "Read a running hand's output")
)

// A Speech is one event that a worker reports during its run. Exactly one field is set.
type Speech struct {
	Say      *Say      `json:"say,omitzero"`
	Accept   *int64    `json:"accept,omitzero"`
	Attach   *Artifact `json:"attach,omitzero"` // in evidence already
	Message  *Message  `json:"message,omitzero"`
	Progress *string   `json:"progress,omitzero"`
	Remember *Remember `json:"remember,omitzero"`
}

// A Say reports progress or spending. QuietForMS allows one silence of that length.
type Say struct {
	Text       string `json:"text,omitzero"`
	Spent      int64  `json:"spent,omitzero"`     // the run's total
	AddSpent   int64  `json:"add_spent,omitzero"` // or else an amount to add to it
	QuietForMS int64  `json:"quiet_for_ms,omitzero"`
}

// Warning returns a warning if the say's total is below the run's, which happens when a hand gives each
// step's cost as the total, or if the run is metered. Otherwise it returns "".
func (s *Say) Warning(run *Run) string {
	if run != nil && run.Metered && (s.Spent != 0 || s.AddSpent != 0) {
		return "irin meters this run's budget itself, so what its hand says it has spent does not count"
	}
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
	Log *File `json:"log,omitzero"`
	Cut int64 `json:"cut,omitzero"`
	// Work may name artifacts that the run has not declared, even if the store has ended the run.
	Work *Account `json:"work,omitzero"`
	// Check is the verdict of the command that the grant names. An ack needs one that passed.
	Check *GateVerdict `json:"check,omitzero"`
	Net   *Traffic     `json:"net,omitzero"`
	Peaks Resources    `json:"peaks,omitzero"`
}

// StopRequest ends a pool hand's run without a delivery. If the run has ended already, only the
// transcript is recorded.
type StopRequest struct {
	Hold
	Cause  Cause  `json:"cause"`
	Reason string `json:"reason"`
	Return bool   `json:"return,omitzero"`
	// DailyCap goes with the cause budget, after a daily cap has refused a call or cut its answer short.
	DailyCap   bool       `json:"daily_cap,omitzero"`
	Transcript Transcript `json:"transcript,omitzero"`
	Statement  *Statement `json:"statement,omitzero"`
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

// The operations on documents, and on hands' requests to remember a text.
var (
	ShowDoc         = read[DocRequest, Doc]("docs/show", Auditors|Holders, "Read a document or a shelf")
	ListDocVersions = read[DocLogRequest, List[Doc]]("docs/log", Auditors, "List a document's versions")
	PutDoc          = write[PutDocRequest, Doc]("docs/put", OperatorOnly, "Add a version of a document")
	ListMemories    = read[MemoriesRequest, List[Memory]]("librarian/list", Auditors, "List requests to the Librarian")
	ShowMemory      = read[MemoryRequest, Memory]("librarian/show", OperatorOnly, "Read a request, with its text")
	DecideMemory    = write[DecideRequest, Memory]("librarian/rule", OperatorOnly, "Approve or reject a request")
)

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
	File    *File         `json:"file,omitzero"`
	Text    *string       `json:"text,omitzero"`
	Dropped *Drop         `json:"dropped,omitzero"`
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

// DecideRequest approves or rejects one.
type DecideRequest struct {
	MemoryRequest
	Approve bool `json:"approve"`
}
