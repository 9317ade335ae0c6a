package outbox

import (
	"crypto/ed25519"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

// CheckDirective checks a directive's signature and fence, and decodes its envelope.
func CheckDirective(d *record.Directive) (err error) {
	if len(d.Key) != ed25519.PublicKeySize {
		return fault.Errorf(fault.BadKey, "the signer's key has %d bytes", len(d.Key))
	}
	d.Order, err = d.Signed().Verify(d.Key)
	return err
}

// DecodeDirective decodes the envelope of a directive that was checked before it was sealed.
func DecodeDirective(d *record.Directive) error {
	return canon.UnmarshalUnchecked(d.Envelope, &d.Order)
}

// ApplyDirective stages an Act, or notes a Dismiss.
func ApplyDirective(t table.Tables, step record.Step, d *record.Directive) error {
	order := &d.Order
	if err := Admit(t, d); err != nil {
		return err
	}
	if Find(t, order.ID) != 0 {
		return fault.Errorf(fault.Conflict, "directive %s is on the chain already", order.ID)
	}
	if step.New {
		if err := checkDate(t, d, step.At); err != nil {
			return err
		}
	}
	it := newItem(step, d)
	if it.Queue != "" {
		if err := joinQueue(t, &it); err != nil {
			return err
		}
	}
	table.SaveInt(t, ids.Key().Bytes(it.ID[:]), it.Seq)
	save(t, &it, step.At)
	return nil
}

func newItem(step record.Step, d *record.Directive) Item {
	order, terms := &d.Order, &d.Order.Terms
	it := Item{
		Seq: step.Seq, Last: step.Seq, AppendedAt: step.At, ExpirySeq: step.Seq,
		ID: order.ID, Tenant: order.Tenant, Signer: d.Signature.KeyID,
		Status: record.StatusDismissed, Topic: terms.Topic, Lane: terms.Lane, Priority: terms.Priority,
		ExpiresAt: order.ExpiresAtMS, MaxAttempts: terms.MaxAttempts, Ceiling: terms.CeilingMS,
		Silence: terms.SilenceMS, Budget: terms.Budget,
	}
	if order.Verdict == fence.Act {
		it.Status, it.Queue = record.StatusStaged, terms.Queue
		for _, verb := range fence.AllowedActions() {
			if order.Allows(verb) {
				it.Verbs |= verbBit(verb)
			}
		}
	}
	return it
}

// FirstStatus returns the status at now of a directive that nothing has happened to.
func FirstStatus(t table.Tables, d *record.Directive, now int64) record.Status {
	return newItem(record.Step{}, d).at(t, now).Status
}

// Admit refuses a directive that is not for this log, or not from a signer whom it trusts.
func Admit(t table.Tables, d *record.Directive) error {
	if err := keys.Authorize(t, d.Key, record.Signer, d.Order.Tenant); err != nil {
		return err
	}
	if id := settings.LogID(t); d.Order.Audience != id {
		return fault.Errorf(fault.WrongAudience, "the directive was signed for the log %s, and this is %s", d.Order.Audience, id)
	}
	return settings.Admit(t, d.Order.Tenant)
}
