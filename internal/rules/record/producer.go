package record

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/guard"
)

// Sentinel loads a command that watches for trouble.
type Sentinel struct {
	Command   []string `json:"command"`
	EveryMS   int64    `json:"every_ms"`
	Name      string   `json:"name"`
	Tenant    string   `json:"tenant"`
	TimeoutMS int64    `json:"timeout_ms"`
}

// Unload removes a sentinel.
type Unload struct {
	Name string `json:"name"`
}

// Firing lists the alarms that a sentinel now gives. It is written only when they change.
type Firing struct {
	Alarms   []chain.Hash `json:"alarms"`
	Sentinel string       `json:"sentinel"`
}

// An Alarm is what a sentinel prints.
type Alarm struct {
	ID      string         `json:"id"` // which the proposal must answer
	Payload jsontext.Value `json:"payload,omitzero"`
	Reason  string         `json:"reason"`
	Urgency string         `json:"urgency"`
}

// Escalation puts an alarm in line for the council.
type Escalation struct {
	Alarm
	Sentinel string `json:"sentinel,omitzero"` // the command that gave it, if one did
	Tenant   string `json:"tenant"`
}

// Retry puts an escalation that used up its tries back in line, with all its tries.
type Retry struct {
	Escalation int64 `json:"escalation"` // its seq
}

// Answered closes an escalation whose directive is on the chain.
type Answered Retry

// CancelEscalation withdraws an escalation that is not answered.
type CancelEscalation struct {
	Escalation int64  `json:"escalation"` // its seq
	Reason     string `json:"reason,omitzero"`
}

// WriterClaim makes a producer the store's only one.
type WriterClaim struct {
	Holder string `json:"holder"`
}

// WriterRenew keeps the claim.
type WriterRenew WriterClaim

// WriterRelease gives it up.
type WriterRelease WriterClaim

// Reserve sets money aside for one council call.
type Reserve struct {
	Amount     guard.Micros `json:"amount_micros"`
	Armed      bool         `json:"armed"`
	Escalation int64        `json:"escalation"`
	Holder     string       `json:"holder"`
}

// Settle closes the open reserve.
type Settle struct {
	Cost      guard.Micros  `json:"cost_micros"`
	EndedWell bool          `json:"ended_well"`
	Metered   bool          `json:"metered,omitzero"`
	Overshoot bool          `json:"overshoot,omitzero"`
	Refusal   string        `json:"refusal,omitzero"` // why no directive came of it
	Reply     *File         `json:"reply,omitzero"`
	Reported  *guard.Micros `json:"reported_micros,omitzero"`
	Reserve   int64         `json:"reserve"` // its seq
}

// Acknowledge lets the producer go on after an overshoot.
type Acknowledge struct{}

// ArmKey enrols an OpenSSH key for arming, or with Revoked ends that.
type ArmKey struct {
	Key     string `json:"key"` // its type and base64, as in authorized_keys
	Name    string `json:"name"`
	Revoked bool   `json:"revoked,omitzero"`
}

// Challenge starts an arming ceremony, and ends any earlier one. It binds the settings of its time.
type Challenge struct {
	Nonce    chain.Hash `json:"nonce"`
	WindowMS int64      `json:"window_ms"`
}

// Arm is a challenge, signed with a touch.
type Arm struct {
	Challenge string `json:"challenge"`
	Key       string `json:"key"`
	Signature string `json:"signature"` // as ssh-keygen armours it
}

// Disarm ends the arm, if there is one.
type Disarm struct {
	Reason string `json:"reason"`
}

func (Sentinel) Kind() string         { return "sentinel.add" }
func (Unload) Kind() string           { return "sentinel.remove" }
func (Firing) Kind() string           { return "sentinel.firing" }
func (Escalation) Kind() string       { return "escalation" }
func (Retry) Kind() string            { return "escalation.retry" }
func (Answered) Kind() string         { return "escalation.answered" }
func (CancelEscalation) Kind() string { return "escalation.cancel" }
func (WriterClaim) Kind() string      { return "writer.claim" }
func (WriterRenew) Kind() string      { return "writer.renew" }
func (WriterRelease) Kind() string    { return "writer.release" }
func (Reserve) Kind() string          { return "reserve" }
func (Settle) Kind() string           { return "settle" }
func (Acknowledge) Kind() string      { return "acknowledge" }
func (ArmKey) Kind() string           { return "arm.key" }
func (Challenge) Kind() string        { return "arm.challenge" }
func (Arm) Kind() string              { return "active_arm" }
func (Disarm) Kind() string           { return "disarm" }

func (s *Settle) Files() []File {
	if s.Reply == nil {
		return nil
	}
	return []File{*s.Reply}
}
