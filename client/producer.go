package client

import (
	"crypto/ed25519"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/rules/record"
)

// The operations of the producer, and of the operator who controls it.
var (
	ShowProducer     = read[Empty, Producer]("producer/show", Auditors, "Read the producer's state and spend")
	AddSentinel      = write[Sentinel, Sentinel]("sentinels/add", OperatorOnly, "Load a sentinel")
	RemoveSentinel   = write[RemoveSentinelRequest, Sentinel]("sentinels/remove", OperatorOnly, "Unload a sentinel")
	ListEscalations  = read[EscalationsRequest, List[Escalation]]("escalations/list", Auditors, "List escalations")
	AddEscalation    = write[EscalateRequest, Escalation]("escalations/add", Sentinels, "Add an escalation")
	RaiseAlarms      = write[RaiseRequest, Raised]("escalations/raise", Sentinels, "Escalate the alarms whose IDs are new")
	ShowEscalation   = read[EscalationRequest, Escalation]("escalations/show", Auditors, "Read an escalation")
	CancelEscalation = write[CancelEscalationRequest, Escalation]("escalations/cancel", OperatorOnly, "Withdraw an escalation")
	RetryEscalation  = write[EscalationRequest, Escalation]("escalations/retry", OperatorOnly, "Put an escalation back in line")
	SetArmKey        = write[ArmKey, Producer]("arm/key", OperatorOnly, "Enrol or revoke an arming key")
	StageArm         = write[StageArmRequest, Challenge]("arm/stage", OperatorOnly, "Store a challenge")
	ConfirmArm       = write[ConfirmArmRequest, Producer]("arm/confirm", OperatorOnly, "Arm, given the challenge's signature")
	Disarm           = write[DisarmRequest, Producer]("arm/disarm", OperatorOnly, "Disarm")
	Acknowledge      = write[Empty, Producer]("producer/acknowledge", OperatorOnly, "Clear an overshoot")
	ClaimWriter      = write[ClaimWriterRequest, Empty]("producer/claim", OperatorOnly, "Take the writer claim")
	RenewWriter      = write[RenewWriterRequest, Empty]("producer/renew", OperatorOnly, "Renew the writer claim")
	ReleaseWriter    = write[ReleaseWriterRequest, Empty]("producer/release", OperatorOnly, "Give up the writer claim")
	Observe          = write[ObserveRequest, Observed]("producer/observe", OperatorOnly, "Report a sentinel's alarms")
	Reserve          = write[ReserveRequest, Reserved]("producer/reserve", OperatorOnly, "Reserve spend for the next escalation")
	Settle           = write[SettleRequest, Escalation]("producer/settle", OperatorOnly, "Settle a council call")
)

// Producer is the state of a store's producer and its money.
type Producer struct {
	guard.Limits
	Day       string        `json:"day"`
	Today     guard.Micros  `json:"today_micros"` // settled or reserved
	InFlight  guard.Micros  `json:"in_flight_micros"`
	LossBound guard.Micros  `json:"loss_bound_micros"`
	Overshoot *int64        `json:"overshoot_seq"`
	Arm       *ActiveArm    `json:"active_arm"`
	ArmLapsed bool          `json:"arm_lapsed,omitzero"` // an arm's window is over, and no record says so yet
	Writer    *guard.Writer `json:"writer"`              // if its claim is live
	Sentinels []Sentinel    `json:"sentinels"`
	ArmKeys   []ArmKey      `json:"arm_keys"`
	// SentinelTokens are the live tokens that have the role sentinel. Each counts as a loaded sentinel.
	SentinelTokens []Token `json:"sentinel_tokens,omitempty"`
}

// An ActiveArm is the permission to spend, and who gave it.
type ActiveArm struct {
	guard.Window
	KeyName string `json:"key_name"`
}

// An Escalation is an alarm, and what has come of it.
type Escalation struct {
	record.Escalation
	Status    string        `json:"status"`
	AtMS      int64         `json:"at_ms"`
	Tries     int64         `json:"tries"`
	Cost      guard.Micros  `json:"cost_micros"`
	Refusal   string        `json:"last_refusal,omitzero"`
	Directive *directive.ID `json:"directive"`
	By        Author        `json:"by"` // who raised it
	Cancelled *Deed         `json:"cancelled,omitzero"`
}

// EscalationsRequest lists a tenant's escalations, newest first.
type EscalationsRequest struct {
	Scope
	Page
	Status string `json:"status,omitzero"`
}

// EscalateRequest adds an escalation. An empty ID gets a new one.
type EscalateRequest struct {
	Scope
	Alarm
}

// EscalationRequest names an escalation.
type EscalationRequest struct {
	Scope
	ID string `json:"id"`
}

// CancelEscalationRequest withdraws an escalation.
type CancelEscalationRequest struct {
	EscalationRequest
	Reason string `json:"reason,omitzero"`
}

// RaiseRequest gives up to [MaxAlarms] alarms, each with an ID.
type RaiseRequest struct {
	Scope
	Alarms []Alarm `json:"alarms"`
}

// MaxAlarms is the most that one [RaiseRequest] may give.
const MaxAlarms = 1000

// Raised says how many alarms were escalated, and how many had been before.
type Raised struct {
	New   int `json:"new"`
	Known int `json:"known"`
}

// StageArmRequest asks for a challenge.
type StageArmRequest struct {
	WindowMS int64 `json:"window_ms"`
}

// A Challenge is the text to sign.
type Challenge struct {
	Text        string `json:"challenge"`
	Namespace   string `json:"namespace"`
	ExpiresAtMS int64  `json:"expires_at_ms"`
}

// ConfirmArmRequest answers the challenge. A rehearsal takes any key, and arms nothing.
type ConfirmArmRequest struct {
	Signature string `json:"signature"`
	Rehearse  bool   `json:"rehearse,omitzero"`
}

// ObserveRequest gives all the alarms of one run of a sentinel.
type ObserveRequest struct {
	Holder   string  `json:"holder"`
	Sentinel string  `json:"sentinel"`
	Alarms   []Alarm `json:"alarms"`
	Failure  string  `json:"failure,omitzero"` // why the run gave none; its earlier alarms then stand
}

// Observed says which alarms were new.
type Observed struct {
	Raised []string `json:"raised,omitempty"`
	Used   []string `json:"used,omitempty"` // newly firing, but under an ID that was escalated before
}

// ReserveRequest takes the next escalation: of the tenant named, or else of any.
type ReserveRequest struct {
	Scope
	Holder string `json:"holder"`
	// Boot says that the boot triple-gate is set, so that it may go on unarmed.
	Boot bool `json:"boot,omitzero"`
	// Signer will sign the directive. No call is paid for whose answer it could not stage.
	Signer ed25519.PublicKey `json:"signer"`
	// Skip are the IDs that this round has tried already.
	Skip []directive.ID `json:"skip,omitempty"`
}

// Reserved is the permission for one council call. It has no seq if nothing is in line.
type Reserved struct {
	Seq        int64        `json:"seq"`
	Amount     guard.Micros `json:"amount_micros"`
	Armed      bool         `json:"armed"`
	Escalation Escalation   `json:"escalation,omitzero"`
}

// SettleRequest closes a reserve, and in the same commit stages the directive that came of it.
type SettleRequest struct {
	Holder    string         `json:"holder"`
	Reserve   int64          `json:"reserve"`
	Reported  *guard.Micros  `json:"reported_micros,omitzero"`
	EndedWell bool           `json:"ended_well"`
	Metered   bool           `json:"metered,omitzero"` // Reported is the gateway's count, and so holds even for a failure
	Reply     []byte         `json:"reply,omitempty"`
	Directive jsontext.Value `json:"directive,omitzero"` // or
	Refusal   string         `json:"refusal,omitzero"`
}
