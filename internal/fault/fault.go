// Package fault gives each failure a stable code, which is the same at the command line and over HTTP.
package fault

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sshagent"
)

// A Code names a kind of failure, the same in the CLI and over HTTP. The fence's codes are codes too.
type Code string

// The codes, by exit status.
const (
	IO          Code = "io_error"
	NoStore     Code = "no_store"
	LockTimeout Code = "lock_timeout"
	Unavailable Code = "unavailable"
	UnsafeKey   Code = "unsafe_key"

	Usage               Code = "usage"
	OutOfRange          Code = "out_of_range"
	BadKey              Code = "bad_key"
	BadPolicy           Code = "bad_policy"
	TenantScopeRequired Code = "tenant_scope_required"
	InvalidCursor       Code = "invalid_cursor"
	AmbiguousID         Code = "ambiguous_id"

	TooLarge            Code = Code(fence.TooLarge)
	DisallowedVerb      Code = Code(fence.DisallowedVerb)
	TenantMismatch      Code = Code(fence.TenantMismatch)
	BadEnvelope         Code = "bad_envelope"
	WrongAudience       Code = "wrong_audience"
	SingleTenant        Code = "single_tenant_violation"
	Unauthorized        Code = "unauthorized"
	Forbidden           Code = "forbidden"
	TenantScopeMismatch Code = "tenant_scope_mismatch"
	GateRefused         Code = "gate_refused"
	GateClosed          Code = "gate_closed"
	CannotConfine       Code = "cannot_confine"
	NotArmed            Code = "not_armed"
	NotHardware         Code = "not_hardware_key"
	NoTouch             Code = "no_touch"
	NotEnrolled         Code = "not_enrolled"
	BadChallenge        Code = "bad_challenge"
	WriterHeld          Code = "writer_held"
	WriterLost          Code = "writer_lost"
	OverCeiling         Code = "over_daily_ceiling"
	Overshoot           Code = "overshoot"
	WrongEscalation     Code = "wrong_escalation"
	Unpriced            Code = "unpriced_model"
	OverBudget          Code = "over_budget"
	HoldsSecret         Code = "holds_secret"
	CorpusMismatch      Code = "corpus_mismatch"

	NothingToClaim Code = "nothing_to_claim"
	Timeout        Code = "timeout"

	NotFound      Code = "not_found"
	NotActionable Code = "not_actionable"
	InvalidHandle Code = "invalid_handle"
	Conflict      Code = "conflict"
	Dropped       Code = "dropped"

	BadSignature   Code = "bad_signature"
	UnknownKey     Code = "unknown_key"
	BadChain       Code = "bad_chain"
	BadEvidence    Code = "bad_evidence"
	BadLink        Code = "bad_link"
	BadReceipt     Code = "bad_receipt"
	BadCheckpoint  Code = "bad_checkpoint"
	OtherLog       Code = "another_log"
	ChainShorter   Code = "chain_shorter"
	ChainRewritten Code = "chain_rewritten"
	NoQuorum       Code = "no_quorum"
	NoProof        Code = "no_proof"

	Undelivered Code = "undelivered"
)

// Exit returns the exit status that goes with the code.
func (c Code) Exit() int {
	switch c {
	case IO, NoStore, LockTimeout, Unavailable, UnsafeKey:
		return 1
	case Usage, OutOfRange, BadKey, BadPolicy, TenantScopeRequired, InvalidCursor, AmbiguousID:
		return 2
	case NothingToClaim, Timeout:
		return 4
	case NotFound, NotActionable, InvalidHandle, Conflict, Dropped:
		return 5
	case BadSignature, UnknownKey, BadChain, BadEvidence, BadLink, BadReceipt, BadCheckpoint, OtherLog, ChainShorter, ChainRewritten, NoQuorum, NoProof:
		return 6
	case Undelivered:
		return 7
	default:
		return 3
	}
}

// An Error is a failure with its code.
type Error struct {
	Code    Code   `json:"error"`
	Message string `json:"message"`
	// Hint says what to do, where the usual remedy for the code does not fit.
	Hint string `json:"hint,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an [*Error].
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// WithHint sets e's hint and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Classify gives any error its code. One that nobody named is a failure of the machine.
func Classify(err error) *Error {
	out := &Error{Code: IO, Message: err.Error()}
	// A chain error comes first: it may wrap the refusal that a bad record would have met.
	if _, ok := errors.AsType[*chain.Error](err); ok {
		out.Code = BadChain
	} else if known, ok := errors.AsType[*Error](err); ok {
		out.Code, out.Hint = known.Code, known.Hint
	} else if refusal, ok := errors.AsType[*fence.Error](err); ok {
		out.Code = Code(refusal.Code)
	} else if agent, ok := errors.AsType[*sshagent.Error](err); ok {
		out.Code, out.Hint = Unavailable, agent.Hint
	}
	switch {
	case out.Code != IO:
	case errors.Is(err, directive.ErrBadSignature):
		out.Code = BadSignature
	case errors.Is(err, directive.ErrBadEnvelope):
		out.Code = BadEnvelope
	case errors.Is(err, keyfile.ErrBadKey):
		out.Code = BadKey
	case errors.Is(err, keyfile.ErrUnsafe):
		out.Code = UnsafeKey
	case errors.Is(err, sshagent.ErrTooLong):
		out.Code = TooLarge
	case errors.Is(err, chain.ErrLockTimeout):
		out.Code = LockTimeout
	}
	return out
}

// Is reports whether err has the code.
func Is(err error, code Code) bool { return err != nil && Classify(err).Code == code }

// CheckText refuses text that a record cannot hold.
func CheckText(what, text string, limit int) error {
	if len(text) > limit {
		return Errorf(TooLarge, "%s has %d bytes, over the limit of %d", what, len(text), limit).WithHint("Shorten it.")
	}
	if !utf8.ValidString(text) {
		return Errorf(OutOfRange, "%s is not UTF-8 text", what)
	}
	return nil
}

// CheckWords is [CheckText] for text that may not be blank.
func CheckWords(what, text string, limit int) error {
	if fence.Blank(text) {
		return Errorf(OutOfRange, "%s is blank", what)
	}
	return CheckText(what, text, limit)
}

// CheckOneOf refuses a value that is not among those allowed.
func CheckOneOf[S ~string](what string, value S, allowed []S) error {
	if !slices.Contains(allowed, value) {
		return Errorf(OutOfRange, "the %s is %+.80q, but must be one of %q", what, value, allowed)
	}
	return nil
}

// CheckName refuses what cannot be the name of a tenant, a topic or the like.
func CheckName(what, name string) error {
	if !fence.ValidName(name) {
		return Errorf(OutOfRange, "the %s is %+.80q, but must be %s", what, name, fence.NameRule)
	}
	return nil
}
