package record

import (
	"slices"

	"github.com/irin/irin/chain"
)

// Say is a hand's report of its progress.
type Say struct {
	Ref
	QuietForMS int64  `json:"quiet_for_ms,omitzero"` // one longer silence
	Spent      int64  `json:"spent,omitzero"`        // the run's total so far
	Text       string `json:"text,omitzero"`
}

// Accept has a hand take on more of its directive's budget.
type Accept struct {
	Ref
	Amount int64 `json:"amount"`
}

// Attach declares an artifact, which the run's account must then name.
type Attach struct {
	Ref
	Artifact Artifact `json:"artifact"`
}

// A Message is a hand's note to the operator. It never becomes a directive by itself.
type Message struct {
	Ref
	Text string `json:"text"`
}

// Notify is a message that needs the verb notify.
type Notify Message

// Review is a message that needs the verb review.
type Review Message

// Escalate is a message that needs the verb escalate.
type Escalate Message

// Output keeps what a pool hand printed, and what its supervisor saw of it. It may come after the end of its
// run, because something other than the supervisor, such as a cancel, can end the run first.
type Output struct {
	Ref
	Attempt int64    `json:"attempt"`
	Cut     int64    `json:"cut,omitzero"` // bytes past MaxOutput, which were dropped
	Log     *File    `json:"log,omitzero"`
	Work    *Account `json:"work,omitzero"` // what it would have turned in, had it delivered

	Check     *Verdict   `json:"check,omitzero"` // of the command that the grant names
	Net       *Traffic   `json:"net,omitzero"`
	Peaks     Resources  `json:"peaks,omitzero"`
	Statement *Statement `json:"statement,omitzero"` // of a run that was not delivered
	// Recovered says that the store made this record from the live log, as the supervisor seemed to be gone.
	// The supervisor's own may still replace it.
	Recovered bool `json:"recovered,omitzero"`
}

// MaxOutput is the most of a run's output that is kept.
const MaxOutput = 16 << 20

// Doc is the operator's new version of a document.
type Doc struct {
	File   File   `json:"file"`
	Name   string `json:"name"`
	Tenant string `json:"tenant"`
}

// Progress is a hand's new version of the progress document.
type Progress struct {
	Ref
	File File `json:"file"`
}

// Remember asks the Librarian to add a text to the shelf identity or recall. The chain holds only a hash
// of the text, salted with a random first line so that a short text cannot be guessed.
type Remember struct {
	Ref
	SHA256 chain.Hash `json:"sha256"`
	Shelf  string     `json:"shelf"`
}

// Ruling is the operator's answer to a [Remember].
type Ruling struct {
	Approved bool  `json:"approved"`
	Request  int64 `json:"request"` // its seq
}

func (Say) Kind() string      { return "say" }
func (Accept) Kind() string   { return "accept" }
func (Attach) Kind() string   { return "attach" }
func (Notify) Kind() string   { return "notify" }
func (Review) Kind() string   { return "review" }
func (Escalate) Kind() string { return "escalate" }
func (Output) Kind() string   { return "output" }
func (Doc) Kind() string      { return "doc" }
func (Progress) Kind() string { return "progress" }
func (Remember) Kind() string { return "remember" }
func (Ruling) Kind() string   { return "ruling" }

func (a *Attach) Files() []File   { return []File{a.Artifact.File} }
func (d *Doc) Files() []File      { return []File{d.File} }
func (p *Progress) Files() []File { return []File{p.File} }

func (o *Output) Files() []File {
	files := slices.Concat(o.Work.Files(), present(o.Log), o.Check.Files())
	if o.Net != nil {
		files = append(files, o.Net.List)
	}
	return files
}
