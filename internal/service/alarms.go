package service

import (
	"cmp"
	"context"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handleWrite(client.RaiseAlarms, oneRow, (*Local).raiseAlarms, replayRaise)
	handle(client.ShowEscalation, oneRow, (*Local).showEscalation)
	handleWrite(client.CancelEscalation, oneRow, (*Local).cancelEscalation, replayCancelEscalation)
}

// raiseAlarms escalates each alarm whose ID is new, and so may be repeated with or without an idempotency key.
func (l *Local) raiseAlarms(ctx context.Context, req client.RaiseRequest) (out client.Raised, err error) {
	if len(req.Alarms) > client.MaxAlarms {
		return out, fault.Errorf(fault.TooLarge, "a request may raise %d alarms", client.MaxAlarms).WithHint("Send them in several.")
	}
	tenant := cmp.Or(req.Tenant, l.store.Tenant)
	checked := make([]rules.Checked, len(req.Alarms))
	for i, alarm := range req.Alarms {
		if checked[i], err = rules.Prepare(&record.Escalation{Alarm: alarm, Tenant: tenant}); err != nil {
			refusal := fault.Classify(err)
			return out, fault.Errorf(refusal.Code, "alarm %d: %s", i+1, refusal.Message)
		}
	}
	err = l.update(ctx, func(tx *store.Tx) error {
		out = client.Raised{}
		if _, err := l.tenant(tx, req.Scope); err != nil {
			return err
		}
		for i, alarm := range req.Alarms {
			if escalation.Used(tx, tenant, alarm.ID) {
				out.Known++
				continue
			}
			if err := tx.AddChecked(checked[i]); err != nil {
				return err
			}
			out.New++
		}
		return nil
	})
	return out, err
}

func replayRaise(_ *Local, _ *store.Tx, req client.RaiseRequest, made access.Span) (client.Raised, error) {
	raised := int(made.End - made.First)
	return client.Raised{New: raised, Known: len(req.Alarms) - raised}, nil
}

// findEscalation returns the seq of the escalation that a request names.
func (l *Local) findEscalation(tx *store.Tx, req client.EscalationRequest) (int64, error) {
	tenant, err := l.tenant(tx, req.Scope)
	if err != nil {
		return 0, err
	}
	seq := escalation.Find(tx, tenant, req.ID)
	if seq == 0 {
		return 0, fault.Errorf(fault.NotFound, "there is no escalation %+.80q", req.ID).WithHint("`irin escalation list` shows them.")
	}
	return seq, nil
}

func (l *Local) showEscalation(_ context.Context, req client.EscalationRequest) (out client.Escalation, err error) {
	err = l.store.View(func(tx *store.Tx) error {
		seq, err := l.findEscalation(tx, req)
		if err == nil {
			out, err = escalationAt(tx, seq)
		}
		return err
	})
	return out, err
}

// cancelEscalation withdraws an escalation, unless that is done.
func (l *Local) cancelEscalation(ctx context.Context, req client.CancelEscalationRequest) (out client.Escalation, err error) {
	err = l.update(ctx, func(tx *store.Tx) error {
		seq, err := l.findEscalation(tx, req.EscalationRequest)
		if err != nil {
			return err
		}
		switch e := escalation.Load(tx, seq); e.Status {
		case client.Answered:
			return fault.Errorf(fault.NotActionable, "directive %s has answered the escalation %+.80q", e.Directive, req.ID).
				WithHint("`irin outbox cancel %s` withdraws that.", e.Directive)
		case client.EscalationCancelled:
		default:
			if err := tx.Add(&record.CancelEscalation{Escalation: seq, Reason: req.Reason}); err != nil {
				return err
			}
		}
		out, err = escalationAt(tx, seq)
		return err
	})
	return out, err
}

func replayCancelEscalation(l *Local, tx *store.Tx, req client.CancelEscalationRequest, _ access.Span) (client.Escalation, error) {
	seq, err := l.findEscalation(tx, req.EscalationRequest)
	if err != nil {
		return client.Escalation{}, err
	}
	return escalationAt(tx, seq)
}
