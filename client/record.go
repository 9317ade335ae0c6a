package client

import "github.com/irin/irin/internal/rules/record"

// These are parts of the chain's records, whose members docs/format.md describes.
type (
	// An Account is what a worker turns in: a Report or a ReportFile, and any Artifacts.
	Account = record.Account
	// An Artifact is a File with a Name.
	Artifact = record.Artifact
	// A File names bytes in evidence, by their SHA256 and Size.
	File = record.File
	// An Extension is how much to add to each of a directive's limits.
	Extension = record.Extension
	// A Status is where a directive stands.
	Status = record.Status
	// Counts says how many directives have each status.
	Counts = record.Counts
	// A Voucher is whose word it is that a run had its kind of hand.
	Voucher = record.Voucher
	// A Memory is a hand's request that a text be remembered.
	Memory = record.Memory
)

// The statuses of a directive.
const (
	Staged    = record.StatusStaged
	Claimed   = record.StatusClaimed
	Acked     = record.StatusAcked
	Returned  = record.StatusReturned
	Dismissed = record.StatusDismissed
	Expired   = record.StatusExpired
	Cancelled = record.StatusCancelled
)

// The statuses of a request to remember, and of an escalation.
const (
	Pending   = record.StatusPending
	Approved  = record.StatusApproved
	Rejected  = record.StatusRejected
	InCouncil = record.StatusInCouncil
	Waiting   = record.StatusWaiting
	Answered  = record.StatusAnswered
)
