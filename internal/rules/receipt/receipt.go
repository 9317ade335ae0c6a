// Package receipt is the format of a receipt. Package verify checks one, and engine/proof makes one.
package receipt

import (
	"bytes"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/canon"
)

// Schema is the schema of every receipt.
const Schema = "irin.receipt.v1"

// A Receipt is one directive's records, the key records that they need, and proof that each is in
// the chain of a checkpoint. It holds nothing of any other directive.
type Receipt struct {
	Schema     string       `json:"schema"`
	ID         directive.ID `json:"id"`
	Checkpoint string       `json:"checkpoint"`
	Records    []Included   `json:"records"`
	// Signature is the log key's, on the choice of records. A directive's records link to each other,
	// but without this a revocation, a heartbeat or the last record could be dropped unnoticed.
	Signature []byte `json:"signature"`
	// Earlier are checkpoints that the chain of Checkpoint begins with. They prove themselves, so Signature leaves them out.
	Earlier []Earlier `json:"earlier,omitempty"`
}

// Earlier is a checkpoint with any cosignatures, and its RFC 6962 consistency proof.
type Earlier struct {
	Checkpoint string         `json:"checkpoint"`
	Proof      tlog.TreeProof `json:"proof"`
}

// MaxGiven is the most checkpoints that a receipt can be made for. A store may add as many of its own.
const MaxGiven = 1000

// maxEarlier leaves room for the longest checkpoint with every character escaped, and its proof.
const maxEarlier = 512 << 10

// Included is a record, and its RFC 6962 inclusion proof.
type Included struct {
	Record jsontext.Value   `json:"record"`
	Proof  tlog.RecordProof `json:"proof"`
}

// MaxSize is the most bytes that a receipt may have. It grows with its directive's history.
const MaxSize = 64 << 20

// maxIncluded leaves room for the longest record with every character escaped, and its proof.
const maxIncluded = 7 * chain.MaxLine

// Parse reads a receipt but does not verify it. It stops at the first thing that is not a record
// with a proof, so its memory is in proportion to data.
func Parse(data []byte) (r Receipt, err error) {
	// The search for repeated names takes ten times their size, so it waits until all is known to be small.
	err = canon.Explain(json.Unmarshal(data, &r, json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true),
		json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFunc(parseIncluded), json.UnmarshalFunc(parseEarlier)))))
	if err == nil {
		err = canon.Explain(jsontext.NewDecoder(bytes.NewBuffer(data)).SkipValue())
	}
	return r, err
}

func parseEarlier(data []byte, earlier *Earlier) error {
	if len(data) > maxEarlier {
		return errors.New("it is longer than any checkpoint")
	}
	if err := canon.Unmarshal(data, earlier); err != nil {
		return err
	}
	if len(earlier.Checkpoint) < len(tlog.Hash{}) || slices.Contains(earlier.Proof, tlog.Hash{}) {
		return errors.New("it is not a checkpoint with a proof")
	}
	return nil
}

func parseIncluded(data []byte, included *Included) error {
	if len(data) > maxIncluded {
		return errors.New("it is longer than any record")
	}
	if err := canon.Unmarshal(data, included); err != nil {
		return err
	}
	if included.Record == nil || slices.Contains(included.Proof, tlog.Hash{}) {
		return errors.New("it is not a record with a proof")
	}
	line, err := canon.Normalize(included.Record)
	if err == nil {
		_, err = chain.ParseFrame(line)
	}
	return err
}

// Message returns the bytes that a receipt's Signature is over, given its checkpoint's root and its records' seqs.
func Message(id directive.ID, root tlog.Hash, seqs []int64) ([]byte, error) {
	return canon.Marshal(struct {
		ID     directive.ID `json:"id"`
		Root   string       `json:"root"`
		Schema string       `json:"schema"`
		Seqs   []int64      `json:"seqs"`
	}{id, root.String(), Schema, seqs})
}
