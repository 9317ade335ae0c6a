package client

import (
	"slices"

	"github.com/irin/irin/directive"
)

// ListInputs gives the holder of a live run the work that came before it. [GetEvidence] reads its files.
var ListInputs = read[InputsRequest, Inputs]("runs/inputs", Holders, "List a run's earlier steps and attempts")

// InputsRequest names a live run.
type InputsRequest struct{ Hold }

// MaxInputs is how many earlier steps a run is given, and how many earlier attempts. They are the latest.
const MaxInputs = 50

// Inputs is the work that came before a run, oldest first.
type Inputs struct {
	Steps    []Result `json:"steps"`    // of its queue
	Attempts []Result `json:"attempts"` // at its own directive
}

// A Result is what came of an earlier step or attempt. A step has an account only if it was acked.
type Result struct {
	ID      directive.ID `json:"id"`
	Number  int64        `json:"number"` // of the step in its queue, or of the attempt; from 1
	Subject string       `json:"subject"`
	Status  Status       `json:"status"`
	// Dir and Workspace are from the run's grant.
	Dir       string       `json:"dir,omitzero"`
	Workspace bool         `json:"workspace,omitzero"`
	EndCause  Cause        `json:"end_cause,omitzero"`
	Reason    string       `json:"reason,omitzero"`
	Account   *Account     `json:"account,omitzero"` // or the work so far, with all of the run's artifacts
	Check     *GateVerdict `json:"check,omitzero"`
	Gate      *GateVerdict `json:"gate,omitzero"`
	Dropped   []Drop       `json:"dropped,omitempty"` // among its files
}

// Files returns the evidence that the result names.
func (r *Result) Files() []File {
	return slices.Concat(r.Account.Files(), r.Check.Files(), r.Gate.Files())
}
