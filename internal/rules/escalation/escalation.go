// Package escalation holds the rules for what gives the producer its work: sentinels, which are
// commands that watch for trouble, and escalations, which are alarms that wait for the council.
// Package spend decides whether the council may be called.
package escalation

import (
	"cmp"
	"iter"
	"slices"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/inbox"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(checkEscalation, applyEscalation)
	kind.Define(nil, applyRetry)
	kind.Define(nil, applyAnswered)
}

const (
	escalations table.Name = "pe" // seq → Escalation
	byDirective table.Name = "pi" // the ID that its directive would have → seq, below 0 for an earlier log's
	pending     table.Name = "pq" // tenant or "" for all, ↓urgency, seq
	listed      table.Name = "pl" // tenant, status, ↓seq
)

// Limits on escalations.
const (
	maxTries = 3
	// MaxPayload is in bytes of JSON.
	MaxPayload = 16 << 10
)

var urgencies = []string{"low", "medium", "high"}

// An Escalation is what the rules know of one.
type Escalation struct {
	Seq       int64
	At        int64
	Tenant    string
	Directive directive.ID // that answers it, or would
	Urgency   int64
	Status    string
	Tries     int64
	Cost      guard.Micros
	Refusal   string
	CancelSeq int64 // of the record that cancelled it, if one did
	Reserve   int64 // of the last try that ended, which is its ID in the inbox while it waits
}

// Code implements [table.Value].
func (e *Escalation) Code(c *table.Codec) {
	table.Texts(c, &e.Tenant, &e.Status, &e.Refusal)
	c.Ints(&e.Seq, &e.At, &e.Urgency, &e.Tries, (*int64)(&e.Cost), &e.Reserve, &e.CancelSeq)
	c.Fixed(e.Directive[:])
}

// Load returns the escalation at seq, which has no status if there is none.
func Load(t table.Tables, seq int64) (e Escalation) {
	table.Load(t, escalations.Key().Int(seq), &e)
	return e
}

// Find returns the seq of a tenant's escalation, or 0.
func Find(t table.Tables, tenant, id string) int64 {
	answer := directive.NewID(tenant, id)
	return max(0, table.LoadInt(t, byDirective.Key().Bytes(answer[:])))
}

// Pending yields the escalations that are in line, the most urgent and then the oldest first.
// An empty tenant means any.
func Pending(t table.Tables, tenant string) iter.Seq[Escalation] {
	return func(yield func(Escalation) bool) {
		for key := range t.Scan(pending.Key().Text(tenant), nil) {
			if !yield(Load(t, key.IntAt(0))) {
				return
			}
		}
	}
}

// List returns up to limit of a tenant's that are older than before, newest first.
func List(t table.Tables, tenant string, statuses []string, before int64, limit int) []int64 {
	var prefixes []table.Key
	for _, status := range statuses {
		prefixes = append(prefixes, listed.Key().Text(tenant).Text(status))
	}
	return table.Newest(t, prefixes, before, limit)
}

func (e *Escalation) moveTo(t table.Tables, status string) {
	if e.Status == record.StatusWaiting {
		inbox.Close(t, e.Reserve)
	}
	if t.HasViews() {
		t.Delete(listed.Key().Text(e.Tenant).Text(e.Status).Desc(e.Seq))
		t.Put(listed.Key().Text(e.Tenant).Text(status).Desc(e.Seq), nil)
		for _, tenant := range []string{e.Tenant, ""} {
			table.Mark(t, pending.Key().Text(tenant).Desc(e.Urgency).Int(e.Seq), status == record.StatusPending)
		}
	}
	e.Status = status
	table.Save(t, escalations.Key().Int(e.Seq), e)
}

// CheckAlarm refuses an alarm that no record could hold. Its ID may be yet to be given.
func CheckAlarm(a *record.Alarm) error {
	switch {
	case fence.Blank(a.Reason):
		return fault.Errorf(fault.OutOfRange, "an escalation needs a reason")
	case !slices.Contains(urgencies, a.Urgency):
		return fault.Errorf(fault.OutOfRange, "the urgency is %+.40q, but must be low, medium or high", a.Urgency)
	case len(a.Payload) > MaxPayload:
		return fault.Errorf(fault.TooLarge, "the payload is over the limit of 16 KiB")
	}
	if len(a.Payload) > 0 {
		if _, err := canon.Marshal(a.Payload); err != nil {
			return fault.Errorf(fault.OutOfRange, "in the payload, %v", err)
		}
	}
	return cmp.Or(fault.CheckText("the reason", a.Reason, record.MaxReason), fault.CheckText("the id", a.ID, record.MaxName))
}

func checkEscalation(e *record.Escalation) error {
	if fence.Blank(e.ID) {
		return fault.Errorf(fault.OutOfRange, "the id is blank")
	}
	return cmp.Or(CheckAlarm(&e.Alarm), fault.CheckName("tenant", e.Tenant))
}

// applyEscalation puts an escalation in line. Its ID is used once for each tenant, like a directive's.
func applyEscalation(t table.Tables, step record.Step, r *record.Escalation) error {
	if Used(t, r.Tenant, r.ID) {
		return fault.Errorf(fault.Conflict, "there is an escalation %+.80q already", r.ID)
	}
	if r.Sentinel != "" {
		if s, err := FindSentinel(t, r.Sentinel); err != nil || s.Tenant != r.Tenant {
			return fault.Errorf(fault.NotFound, "the tenant %q has no sentinel %+.80q", r.Tenant, r.Sentinel)
		}
	}
	e := Escalation{
		Seq: step.Seq, At: step.At, Tenant: r.Tenant, Directive: directive.NewID(r.Tenant, r.ID),
		Urgency: int64(slices.Index(urgencies, r.Urgency)),
	}
	table.SaveInt(t, byDirective.Key().Bytes(e.Directive[:]), e.Seq)
	e.moveTo(t, record.StatusPending)
	return settings.Admit(t, r.Tenant)
}

func loadInStatus(t table.Tables, seq int64, statuses ...string) (Escalation, error) {
	e := Load(t, seq)
	if !slices.Contains(statuses, e.Status) {
		return e, fault.Errorf(fault.NotActionable, "the escalation at seq %d is %s", seq, cmp.Or(e.Status, "unknown"))
	}
	return e, nil
}

// BeginTry hands a pending escalation to the council. The reserve record for the call does this.
func BeginTry(t table.Tables, seq int64) error {
	e, err := loadInStatus(t, seq, record.StatusPending)
	if err != nil {
		return err
	}
	if outbox.Find(t, e.Directive) != 0 {
		return fault.Errorf(fault.NotActionable, "directive %s answers the escalation already", e.Directive)
	}
	e.Tries++
	e.moveTo(t, record.StatusInCouncil)
	return settings.Admit(t, e.Tenant)
}

// EndTry books what a call cost. The escalation is pending again, or after its last try waits for the operator.
// One that was cancelled during the call stays so.
func EndTry(t table.Tables, step record.Step, seq int64, s *record.Settle) error {
	e, err := loadInStatus(t, seq, record.StatusInCouncil, record.EscalationCancelled)
	e.Cost, e.Refusal, e.Reserve = e.Cost+s.Cost, s.Refusal, s.Reserve
	switch {
	case e.Status == record.EscalationCancelled:
		e.moveTo(t, e.Status)
	case e.Tries < maxTries:
		e.moveTo(t, record.StatusPending)
	default:
		e.moveTo(t, record.StatusWaiting)
		inbox.Open(t, inbox.Item{ID: e.Reserve, Seq: step.Seq, At: step.At, Concern: record.ConcernWaiting, Tenant: e.Tenant, Escalation: seq})
	}
	return err
}

// applyRetry puts an escalation that has used up its tries back in line.
func applyRetry(t table.Tables, _ record.Step, r *record.Retry) error {
	e, err := loadInStatus(t, r.Escalation, record.StatusWaiting)
	e.Tries = 0
	e.moveTo(t, record.StatusPending)
	return err
}

// applyAnswered closes an escalation whose directive is on the chain.
func applyAnswered(t table.Tables, _ record.Step, a *record.Answered) error {
	e, err := loadInStatus(t, a.Escalation, record.StatusPending, record.StatusWaiting)
	if err == nil && outbox.Find(t, e.Directive) == 0 {
		return fault.Errorf(fault.NotFound, "there is no directive %s", e.Directive)
	}
	e.moveTo(t, record.StatusAnswered)
	return err
}
