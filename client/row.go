package client

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
)

// A Row is a directive and where it stands, in the one shape that users see everywhere.
type Row struct {
	ID                    directive.ID        `json:"id"`
	Tenant                string              `json:"tenant"`
	InResponseTo          string              `json:"in_response_to"`
	Status                Status              `json:"status"`
	Verdict               fence.Verdict       `json:"verdict"`
	Authority             string              `json:"authority"`
	CreatedAtMS           int64               `json:"created_at_ms"` // the signer's word
	AppendedAtMS          int64               `json:"appended_at_ms"`
	ExpiresAtMS           int64               `json:"expires_at_ms"`
	AckedAtMS             *int64              `json:"acked_at_ms"`
	Attempts              int64               `json:"attempts"`
	LastError             *string             `json:"last_error"`
	Envelope              jsontext.Value      `json:"envelope"`
	EnvelopeJSONCanonical Quoted              `json:"envelope_json_canonical"`
	Signature             directive.Signature `json:"signature"`
	WorkerProvenance      Provenance          `json:"worker_provenance"`
	Account               *Account            `json:"account"`
	Run                   *Run                `json:"run"`
	// Attention counts the directive's open items in the inbox, and is absent if it has none.
	Attention *InboxCounts `json:"attention,omitzero"`
	// Inbox has the newest of its items, such as its hands' messages, open or not. Only [Show] gives it.
	Inbox   []InboxItem `json:"inbox,omitempty"`
	Dropped []Drop      `json:"dropped,omitempty"` // among the files of Account and Run
	// History says who did what, oldest first. It is there only if [ShowRequest] asked for it.
	History []Deed `json:"history,omitempty"`
}

// MaxHistory is the most deeds that a row has: its submission, and the latest of the others.
const MaxHistory = 200

// Quoted is bytes that JSON shows as a string, so that a row need not hold its envelope twice.
type Quoted []byte

// MarshalText implements [encoding.TextMarshaler].
func (q Quoted) MarshalText() ([]byte, error) { return q, nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (q *Quoted) UnmarshalText(text []byte) error {
	*q = bytes.Clone(text)
	return nil
}

// Order decodes the row's envelope without checking its signature, which [Row.Verify] does.
func (r *Row) Order() (order directive.Envelope, err error) {
	err = json.Unmarshal(r.Envelope, &order)
	return order, err
}

// Signed returns the directive that the row holds.
func (r *Row) Signed() directive.Signed {
	return directive.Signed{Envelope: r.Envelope, Signature: r.Signature}
}

// Agrees refuses a row whose own fields differ from its verified envelope.
func (r *Row) Agrees(order directive.Envelope) error {
	if r.ID != order.ID || r.Tenant != order.Tenant || r.InResponseTo != order.InResponseTo ||
		r.Verdict != order.Verdict || r.Authority != order.Authority || r.CreatedAtMS != order.CreatedAtMS ||
		!bytes.Equal(r.EnvelopeJSONCanonical, r.Envelope) {
		return fault.Errorf(BadSignature, "the row's own fields differ from the envelope that was signed")
	}
	return nil
}

// Provenance is what irin has worked out about a directive's worker.
type Provenance struct {
	Status           guard.Provenance `json:"status"`
	FabricationGuard bool             `json:"fabrication_guard"`
	OpaqueHandle     string           `json:"opaque_handle,omitzero"` // in a claim's answer only
}

// A Run is one attempt at a directive.
type Run struct {
	Attempt       int64        `json:"attempt"`
	Worker        string       `json:"worker"` // the claimer's own word
	ClaimedBy     Author       `json:"claimed_by"`
	Hand          HandKind     `json:"hand"`
	HandVouchedBy Voucher      `json:"hand_vouched_by"`
	OpenedAtMS    int64        `json:"opened_at_ms"`
	LeaseUntilMS  int64        `json:"lease_until_ms"`
	ClosedAtMS    *int64       `json:"closed_at_ms"`
	DurationMS    int64        `json:"duration_ms"` // so far, if it is open
	Outcome       *string      `json:"outcome"`
	EndCause      *Cause       `json:"end_cause"`
	Reason        string       `json:"reason,omitzero"`
	Accepted      int64        `json:"accepted,omitzero"`
	Spent         int64        `json:"spent,omitzero"`
	Artifacts     []Artifact   `json:"artifacts,omitempty"`
	Output        *Output      `json:"output,omitzero"`
	Gate          *GateVerdict `json:"gate,omitzero"`
	Grant         *Grant       `json:"grant,omitzero"`
	Check         *GateVerdict `json:"check,omitzero"` // the worker's own, where Gate is the operator's
	Peaks         Resources    `json:"peaks,omitzero"`
	Metered       bool         `json:"metered,omitzero"` // Spent is irin's count of the model calls, not the hand's word
	Usage         *RunUsage    `json:"usage,omitzero"`
	Net           *Traffic     `json:"net,omitzero"`
	ClaimHash     chain.Hash   `json:"claim_sha256"` // of the claim's line, which a worker key signs
}

// Output is what a pool hand printed.
type Output struct {
	Log *File `json:"log,omitzero"`
	Cut int64 `json:"cut,omitzero"` // bytes that were not kept
	// Recovered says that the store kept the log itself, because the run's supervisor was gone.
	Recovered bool `json:"recovered,omitzero"`
}

// A RunRow is a run with the directive that it belongs to.
type RunRow struct {
	ID         directive.ID `json:"id"`
	Tenant     string       `json:"tenant"`
	Subject    string       `json:"subject"`
	BudgetUnit string       `json:"budget_unit,omitzero"` // of Accepted and Spent
	Run
	Account *Account `json:"account"`
	Dropped []Drop   `json:"dropped,omitempty"` // among its files
}

// An Entry is a row and how much of its limits is used, as of NowMS.
type Entry struct {
	Row    Row    `json:"row"`
	Limits Limits `json:"limits"`
	NowMS  int64  `json:"now_ms"`
	// LastSeq is the seq of its latest record other than a heartbeat.
	LastSeq int64 `json:"last_seq"`
}

// Limits are a directive's terms with the operator's extensions, and how much of them is used.
type Limits struct {
	MaxAttempts int64 `json:"max_attempts"`
	CeilingMS   int64 `json:"ceiling_ms"`
	UsedMS      int64 `json:"used_ms"`
	SilenceMS   int64 `json:"silence_ms"`
	Budget      int64 `json:"budget,omitzero"`
	Spent       int64 `json:"spent,omitzero"`
	NotBeforeMS int64 `json:"not_before_ms,omitzero"`
}
