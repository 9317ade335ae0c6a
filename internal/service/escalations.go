package service

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handle(client.ListEscalations, rowPage, (*Local).listEscalations)
	handleWrite(client.AddEscalation, oneRow, (*Local).addEscalation, replayEscalation)
	handleWrite(client.RetryEscalation, oneRow, (*Local).retryEscalation, replayRetry)
	handleWrite(client.AddSentinel, oneRow, (*Local).addSentinel, replaySentinel)
	handleWrite(client.RemoveSentinel, oneRow, (*Local).removeSentinel, replayUnload)
	handleWrite(client.Observe, oneRow, (*Local).observe, replayObserve)
}

func escalationAt(tx *store.Tx, seq int64) (client.Escalation, error) {
	body, err := read[*record.Escalation](tx, seq)
	if err != nil {
		return client.Escalation{}, err
	}
	e := escalation.Load(tx, seq)
	out := client.Escalation{Escalation: *body, Status: e.Status, AtMS: e.At, Tries: e.Tries, Cost: e.Cost, Refusal: e.Refusal, By: tx.Author(seq)}
	if e.Status == client.Answered {
		out.Directive = &e.Directive
	}
	if e.CancelSeq != 0 {
		cancel, err := read[*record.CancelEscalation](tx, e.CancelSeq)
		if err != nil {
			return out, err
		}
		out.Cancelled = new(tx.Deed(e.CancelSeq))
		out.Cancelled.Reason = cancel.Reason
	}
	return out, nil
}

// listEscalations returns a page of a tenant's escalations.
func (l *Local) listEscalations(_ context.Context, req client.EscalationsRequest) (out client.List[client.Escalation], err error) {
	statuses := []string{client.Pending, client.InCouncil, client.Waiting, client.Answered, client.EscalationCancelled}
	if req.Status != "" {
		if err := fault.CheckOneOf("status", req.Status, statuses); err != nil {
			return out, err
		}
		statuses = []string{req.Status}
	}
	before, err := numberCursor(req.Page, math.MaxInt64)
	if err != nil {
		return out, err
	}
	err = l.listing(req.Scope, req.Page, func(tx *store.Tx, tenant string) error {
		out, err = page(escalation.List(tx, tenant, statuses, before, req.Limit+1), req.Limit,
			func(seq int64) (client.Escalation, error) { return escalationAt(tx, seq) },
			func(last client.Escalation) string {
				return strconv.FormatInt(escalation.Find(tx, tenant, last.ID), 10)
			})
		return err
	})
	return out, err
}

// addAlarm adds an escalation. If it has no ID, it gets one that begins with the name of its source.
func addAlarm(tx *store.Tx, source string, e record.Escalation) (seq int64, id string, err error) {
	seq = tx.Next()
	if e.ID == "" {
		e.ID = fmt.Sprintf("%s-%d-%.8s", source, seq, tx.Tip().Hash)
	}
	return seq, e.ID, tx.Add(&e)
}

// addEscalation adds an escalation from the operator, or from a sentinel that pushes.
func (l *Local) addEscalation(ctx context.Context, req client.EscalateRequest) (out client.Escalation, err error) {
	source := "operator"
	if l.isSentinel() {
		source = cmp.Or(l.store.token.Name, string(record.AsSentinel))
	}
	err = l.update(ctx, func(tx *store.Tx) error {
		seq, _, err := addAlarm(tx, source, record.Escalation{Alarm: req.Alarm, Tenant: cmp.Or(req.Tenant, l.store.Tenant)})
		if err == nil {
			out, err = escalationAt(tx, seq)
		}
		return err
	})
	return out, err
}

// retryEscalation puts an escalation that waits for the operator back in line.
func (l *Local) retryEscalation(ctx context.Context, req client.EscalationRequest) (out client.Escalation, err error) {
	err = l.update(ctx, func(tx *store.Tx) error {
		seq, err := l.findEscalation(tx, req)
		if err != nil {
			return err
		}
		if err = tx.Add(&record.Retry{Escalation: seq}); err == nil {
			out, err = escalationAt(tx, seq)
		}
		return err
	})
	return out, err
}

func (l *Local) isSentinel() bool {
	return l.store.token != nil && l.store.token.Role == record.AsSentinel
}

// replayEscalation tells a sentinel nothing of what has come of its alarm, since its token may read nothing.
func replayEscalation(l *Local, tx *store.Tx, _ client.EscalateRequest, made access.Span) (client.Escalation, error) {
	e, err := escalationAt(tx, made.First)
	if l.isSentinel() {
		e = client.Escalation{Escalation: e.Escalation, Status: client.Pending, AtMS: e.AtMS, By: e.By}
	}
	return e, err
}

func replayRetry(_ *Local, tx *store.Tx, _ client.EscalationRequest, made access.Span) (client.Escalation, error) {
	retry, err := read[*record.Retry](tx, made.First)
	if err != nil {
		return client.Escalation{}, err
	}
	return escalationAt(tx, retry.Escalation)
}

// addSentinel loads a sentinel.
func (l *Local) addSentinel(ctx context.Context, req record.Sentinel) (record.Sentinel, error) {
	req.Tenant = cmp.Or(req.Tenant, l.store.Tenant)
	return req, l.update(ctx, adding(&req))
}

// removeSentinel unloads a sentinel. Its escalations stay.
func (l *Local) removeSentinel(ctx context.Context, req record.Unload) (out record.Sentinel, err error) {
	err = l.update(ctx, func(tx *store.Tx) error {
		err := tx.Add(&req)
		out = escalation.Unloaded(tx, req.Name)
		return err
	})
	return out, err
}

// observe escalates each alarm that the sentinel did not give last time. An alarm is known by its
// ID, or without one by its reason.
func (l *Local) observe(ctx context.Context, req client.ObserveRequest) (out client.Observed, err error) {
	err = l.asWriter(ctx, req.Holder, func(tx *store.Tx) error {
		out = client.Observed{}
		s, err := escalation.FindSentinel(tx, req.Sentinel)
		if fails := req.Failure != ""; err == nil && fails != escalation.Failing(tx, s.Name) {
			err = tx.Add(&record.Health{Failure: req.Failure, Sentinel: s.Name})
		}
		if err != nil || req.Failure != "" {
			return err
		}
		var firing []chain.Hash
		for _, alarm := range req.Alarms {
			mark := chain.Sum([]byte("id " + alarm.ID))
			if alarm.ID == "" {
				mark = chain.Sum([]byte("reason " + alarm.Reason))
			}
			if slices.Contains(firing, mark) {
				continue
			}
			firing = append(firing, mark)
			switch {
			case slices.Contains(s.Firing, mark):
			case alarm.ID != "" && escalation.Used(tx, s.Tenant, alarm.ID):
				out.Used = append(out.Used, alarm.ID)
			default:
				_, id, err := addAlarm(tx, s.Name, record.Escalation{Alarm: alarm, Sentinel: s.Name, Tenant: s.Tenant})
				if err != nil {
					return err
				}
				out.Raised = append(out.Raised, id)
			}
		}
		slices.SortFunc(firing, func(a, b chain.Hash) int { return slices.Compare(a[:], b[:]) })
		if slices.Equal(firing, s.Firing) {
			return nil
		}
		return tx.Add(&record.Firing{Alarms: firing, Sentinel: s.Name})
	})
	return out, err
}

func replaySentinel(l *Local, _ *store.Tx, req record.Sentinel, _ access.Span) (record.Sentinel, error) {
	req.Tenant = cmp.Or(req.Tenant, l.store.Tenant)
	return req, nil
}

func replayUnload(_ *Local, tx *store.Tx, req record.Unload, _ access.Span) (record.Sentinel, error) {
	return escalation.Unloaded(tx, req.Name), nil
}

func replayObserve(_ *Local, tx *store.Tx, _ client.ObserveRequest, made access.Span) (out client.Observed, err error) {
	for seq := made.First; seq < made.End && err == nil; seq++ {
		var body record.Body
		body, err = tx.Body(seq)
		if e, ok := body.(*record.Escalation); ok {
			out.Raised = append(out.Raised, e.ID)
		}
	}
	return out, err
}
