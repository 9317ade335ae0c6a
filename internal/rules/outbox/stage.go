package outbox

import (
	"crypto/ed25519"
	"math"
	"time"

	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/rules/chaintime"
	"github.com/irin/irin/internal/rules/lineage"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

func init() { kind.Define(checkDirective, applyDirective) }

// checkDirective checks a directive's signature and fence, and decodes its envelope.
func checkDirective(d *record.Directive) (err error) {
	if len(d.Key) != ed25519.PublicKeySize {
		return fault.Errorf(fault.BadKey, "the signer's key has %d bytes", len(d.Key))
	}
	d.Order, err = d.Signed().Verify(d.Key)
	return err
}

// DecodeDirective decodes the envelope of a directive that was checked before it was sealed.
func DecodeDirective(d *record.Directive) error {
	return canon.UnmarshalExact(d.Envelope, &d.Order)
}

// applyDirective stages an Act, or notes a Dismiss.
func applyDirective(t table.Tables, step record.Step, d *record.Directive) error {
	order := &d.Order
	if err := Admit(t, d); err != nil {
		return err
	}
	if err := checkNew(t, order.ID); err != nil {
		return err
	}
	if step.New {
		if err := checkDate(t, d, step.At); err != nil {
			return err
		}
	}
	it := borrowItem()
	defer spareItems.Put(it)
	if *it = newItem(step, d); it.Queue != "" {
		if err := joinQueue(t, it); err != nil {
			return err
		}
	}
	table.SaveInt(t, ids.Key().Bytes(it.ID[:]), it.Seq)
	it.listNew(t, d)
	save(t, it, step.At)
	return nil
}

func newItem(step record.Step, d *record.Directive) Item {
	order, terms := &d.Order, &d.Order.Terms
	it := Item{
		Seq: step.Seq, Last: step.Seq, AppendedAt: step.At, ExpirySeq: step.Seq,
		ID: order.ID, Tenant: order.Tenant, Signer: d.Signature.KeyID,
		Status: record.StatusDismissed, Topic: terms.Topic, Lane: terms.Lane, Priority: terms.Priority,
		ExpiresAt: order.ExpiresAtMS, MaxAttempts: terms.MaxAttempts, Ceiling: terms.CeilingMS,
		Silence: terms.SilenceMS, Budget: terms.Budget, Unit: record.Unit(terms.BudgetUnit), Path: record.CandidateOf(order).Path,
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
		if before := lineage.Load(t); before.Number > 0 && before.ID == d.Order.Audience {
			return fault.Errorf(fault.WrongAudience, "the directive was signed for the log %s, which is closed; its successor is %s", before.ID, id).
				WithHint("Unless it was carried out there, sign it again. `irin status` shows the ID to give as --audience.")
		}
		return fault.Errorf(fault.WrongAudience, "the directive was signed for the log %s, and this is %s", d.Order.Audience, id)
	}
	return settings.Admit(t, d.Order.Tenant)
}

const (
	// maxSkew is how far a signer's clock may be from the log's.
	maxSkew = 5 * time.Minute
	// maxEarlyStart is how far ahead the clock may have been when the log began, for example because it
	// was set to local time. The store must still accept work after that clock is corrected.
	maxEarlyStart = 24 * time.Hour
)

// checkDate refuses a directive that cannot have been signed when it says: its audience is the log's
// ID, which did not exist before the log began.
func checkDate(t table.Tables, d *record.Directive, now int64) error {
	signed, began := d.Order.CreatedAtMS, chaintime.Load(t).Began
	earliest := max(min(began, now), began-maxEarlyStart.Milliseconds())
	switch {
	case signed < earliest-maxSkew.Milliseconds():
		return fault.Errorf(fault.BadEnvelope, "the directive is dated %s, before this log began at %s",
			text.Time(signed), text.Time(began))
	case signed > now+maxSkew.Milliseconds():
		return fault.Errorf(fault.BadEnvelope, "the directive is dated %s, in the future: it is now %s",
			text.Time(signed), text.Time(now))
	}
	return nil
}

// everExpired reports whether any record was written at or after the item's expiry. The item then stays
// expired until it is extended, even if the clock steps back.
func (it *Item) everExpired(t table.Tables) bool {
	return chaintime.Passed(t, it.ExpirySeq, it.ExpiresAt)
}

// sweepExpired corrects the views after the clock has stepped back, when they would show expired items
// as staged again. It corrects up to limit items, and reports whether that was all of them.
func sweepExpired(t table.Tables, now int64, limit int) bool {
	unswept := chaintime.Load(t).Unswept
	if now >= unswept {
		return true
	}
	for _, tenant := range Tenants(t) {
		for _, topic := range topicLists("") {
			for _, key := range waitingList(tenant, topic).EndingBetween(t, now, unswept, math.MaxInt) {
				it := stored(t, key.DescAt(0))
				if !it.everExpired(t) {
					continue
				}
				save(t, it, now)
				if limit--; limit == 0 {
					return false
				}
			}
		}
	}
	chaintime.Swept(t, now)
	return true
}
