package api

import (
	"github.com/go-json-experiment/json/jsontext"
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
