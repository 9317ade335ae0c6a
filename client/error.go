package client

import (
	"github.com/irin/irin/internal/fault"
)

type (
	// An Error is a failure with its Code, its Message and sometimes a Hint of what to do.
	Error = fault.Error
	// A Code names a kind of failure. It is stable, and the codes of package fence are codes too.
	Code = fault.Code
)

// CodeOf returns the code of any error that an operation returned, or "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	return fault.Classify(err).Code
}

// The codes, in groups that share an exit status at the command line.
const (
	IO          = fault.IO
	NoStore     = fault.NoStore
	LockTimeout = fault.LockTimeout
	Unavailable = fault.Unavailable
	UnsafeKey   = fault.UnsafeKey

	Usage               = fault.Usage
	OutOfRange          = fault.OutOfRange
	BadKey              = fault.BadKey
	BadPolicy           = fault.BadPolicy
	TenantScopeRequired = fault.TenantScopeRequired
	InvalidCursor       = fault.InvalidCursor
	AmbiguousID         = fault.AmbiguousID

	TooLarge            = fault.TooLarge
	DisallowedVerb      = fault.DisallowedVerb
	TenantMismatch      = fault.TenantMismatch
	BadEnvelope         = fault.BadEnvelope
	WrongAudience       = fault.WrongAudience
	SingleTenant        = fault.SingleTenant
	Unauthorized        = fault.Unauthorized
	Forbidden           = fault.Forbidden
	TenantScopeMismatch = fault.TenantScopeMismatch
	GateRefused         = fault.GateRefused
	GateClosed          = fault.GateClosed
	CannotConfine       = fault.CannotConfine
	NotArmed            = fault.NotArmed
	NotHardware         = fault.NotHardware
	NoTouch             = fault.NoTouch
	NotEnrolled         = fault.NotEnrolled
	BadChallenge        = fault.BadChallenge
	WriterHeld          = fault.WriterHeld
	WriterLost          = fault.WriterLost
	OverCeiling         = fault.OverCeiling
	Overshoot           = fault.Overshoot
	WrongEscalation     = fault.WrongEscalation
	Unpriced            = fault.Unpriced
	OverBudget          = fault.OverBudget
	HoldsSecret         = fault.HoldsSecret
	CorpusMismatch      = fault.CorpusMismatch

	NothingToClaim = fault.NothingToClaim
	Timeout        = fault.Timeout

	NotFound      = fault.NotFound
	NotActionable = fault.NotActionable
	InvalidHandle = fault.InvalidHandle
	Conflict      = fault.Conflict
	Dropped       = fault.Dropped

	BadSignature   = fault.BadSignature
	UnknownKey     = fault.UnknownKey
	BadChain       = fault.BadChain
	BadEvidence    = fault.BadEvidence
	BadLink        = fault.BadLink
	BadReceipt     = fault.BadReceipt
	BadCheckpoint  = fault.BadCheckpoint
	OtherLog       = fault.OtherLog
	ChainShorter   = fault.ChainShorter
	ChainRewritten = fault.ChainRewritten
	NoQuorum       = fault.NoQuorum
	NoProof        = fault.NoProof

	Undelivered = fault.Undelivered
)
