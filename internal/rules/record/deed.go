package record

import "github.com/irin/irin/internal/base/text"

// A Deed is one thing that somebody did to a directive or an escalation.
type Deed struct {
	Seq  int64  `json:"seq"`
	AtMS int64  `json:"at_ms"`
	Kind string `json:"kind"` // of its record
	By   Author `json:"by"`
	// Worker is the name that a claimer gave itself. It is the claimer's own word, as By is not.
	Worker string `json:"worker,omitzero"`
	Reason string `json:"reason,omitzero"` // in a directive's history, only its start
}

// Explain adds what the record's body says. It reports whether the record belongs in a directive's history,
// which has those that change its status or its limits.
func (d *Deed) Explain(body Body) (inHistory bool) {
	switch body := body.(type) {
	case *Directive, *Ack, *OperatorAck, *Extend:
	case *Claim:
		d.Worker = body.Worker
	case *Release:
		d.Reason = body.Reason
	case *Nack:
		d.Reason = body.Reason
	case *Stop:
		d.Reason = string(body.Cause)
	case *Lapse:
		d.Reason = string(body.Cause)
	case *Cancel:
		d.Reason = body.Reason
	default:
		return false
	}
	d.Reason = text.Clip(d.Reason, 120)
	return true
}
