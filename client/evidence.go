package client

import (
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/rules/record"
)

// The operations that keep the evidence files, which all tenants share.
var (
	ListEvidence    = read[EvidenceRequest, List[Evidence]]("evidence/list", Auditors, "List the files that records name")
	DropEvidence    = write[DropRequest, List[Evidence]]("evidence/drop", OperatorOnly, "Delete files for good, or admit that they are lost")
	CollectEvidence = write[CollectRequest, Collected]("evidence/collect", OperatorOnly, "Delete the files that no record names")
)

// A Drop says that the operator gave up the evidence file with a SHA256 and a Size, at AtMS and for a Reason.
// Lost says that it was missing already, and Seq is the number of the record.
type Drop = record.Dropped

// MinHashPrefix is the fewest hex digits that name a file to drop, so that a slip does not name another.
const MinHashPrefix = 8

// EvidenceRequest lists the files that meet all of its conditions, in the order of their hashes. A page
// may be short or empty, and still not be the last.
type EvidenceRequest struct {
	Scope // only the files that a directive of this tenant names
	Page
	Prefix  string `json:"prefix,omitzero"`  // of the hash
	ID      string `json:"id,omitzero"`      // of a directive that names the file
	Dropped bool   `json:"dropped,omitzero"` // only those that are dropped
	// BeforeMS asks for the kept files that only finished work names, and that no record has named since then.
	BeforeMS int64 `json:"before_ms,omitzero"`
}

// Evidence is a file that records name.
type Evidence struct {
	File
	NamedAtMS  int64          `json:"named_at_ms"`          // by the last of them
	Directives []directive.ID `json:"directives,omitempty"` // the newest few that name it
	Dropped    *Drop          `json:"dropped,omitzero"`
	// Archived names the closed logs' folders that have the same bytes, which no drop reaches. Only a drop gives it.
	Archived []string `json:"archived,omitempty"`
}

// DropRequest drops up to [MaxPage] files, all or none. One that is dropped already stays as it is.
type DropRequest struct {
	Scope           // refuses a file that another tenant's directive names
	Hashes []string `json:"hashes"` // each may be a unique prefix
	Reason string   `json:"reason"`
	// BeforeMS passes over the files that an [EvidenceRequest] with it would no longer list.
	BeforeMS int64 `json:"before_ms,omitzero"`
	DryRun   bool  `json:"dry_run,omitzero"`
}

// CollectRequest collects one server's folder, and its database if it has one.
type CollectRequest struct {
	DryRun bool `json:"dry_run,omitzero"`
}

// Collected says what a collection deleted.
type Collected struct {
	Files   int64 `json:"files"`
	Bytes   int64 `json:"bytes"`
	Waiting int64 `json:"waiting"` // files that no record names, but that are too new to delete
}
