package client

import (
	"github.com/go-json-experiment/json/jsontext"
)

// The operations that give an auditor something to check. A receipt first has lapsed leases recorded.
var (
	SignCheckpoint = read[Empty, Checkpoint]("chain/checkpoint", Auditors, "Sign a checkpoint")
	Prove          = idempotent[Target, Receipt]("chain/prove", Auditors, "Make a directive's receipt")
)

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
