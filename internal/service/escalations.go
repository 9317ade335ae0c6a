package service

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/spend"
)

func init() {
	handle(client.ListEscalations, rowPage, (*Local).listEscalations)
	handleWrite(client.AddEscalation, oneRow, (*Local).addEscalation, replayEscalation)
	handleWrite(client.RetryEscalation, oneRow, (*Local).retryEscalation, replayRetry)
}

func escalationAt(tx *store.Tx, seq int64) (client.Escalation, error) {
	body, err := read[*record.Escalation](tx, seq)
	if err != nil {
		return client.Escalation{}, err
	}
	e := spend.LoadEscalation(tx, seq)
	out := client.Escalation{Escalation: *body, Status: e.Status, AtMS: e.At, Tries: e.Tries, Cost: e.Cost, Refusal: e.Refusal}
	if e.Status == client.Answered {
		out.Directive = &e.Directive
	}
	return out, nil
}

// listEscalations returns a page of a tenant's escalations.
func (l *Local) listEscalations(_ context.Context, req client.EscalationsRequest) (out client.List[client.Escalation], err error) {
	statuses := []string{client.Pending, client.InCouncil, client.Waiting, client.Answered}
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
		out, err = page(spend.ListEscalations(tx, tenant, statuses, before, req.Limit+1), req.Limit,
			func(seq int64) (client.Escalation, error) { return escalationAt(tx, seq) },
			func(last client.Escalation) string {
				return strconv.FormatInt(spend.FindEscalation(tx, tenant, last.ID), 10)
			})
		return err
	})
	return out, err
}

// raise adds an escalation, and gives it an ID if it has none.
func raise(tx *store.Tx, e record.Escalation) (seq int64, id string, err error) {
	seq = tx.Next()
	if e.ID == "" {
		e.ID = fmt.Sprintf("%s-%d-%.8s", cmp.Or(e.Sentinel, "operator"), seq, tx.Tip().Hash)
	}
	return seq, e.ID, tx.Add(&e)
}

// addEscalation adds the operator's own escalation.
func (l *Local) addEscalation(ctx context.Context, req client.EscalateRequest) (out client.Escalation, err error) {
	err = l.update(ctx, func(tx *store.Tx) error {
		seq, _, err := raise(tx, record.Escalation{Alarm: req.Alarm, Tenant: cmp.Or(req.Tenant, l.store.Tenant)})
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
		tenant, err := l.tenant(tx, req.Scope)
		if err != nil {
			return err
		}
		seq := spend.FindEscalation(tx, tenant, req.ID)
		if seq == 0 {
			return fault.Errorf(fault.NotFound, "there is no escalation %+.80q", req.ID).
				WithHint("`irin escalation list` shows them.")
		}
		if err = tx.Add(&record.Retry{Escalation: seq}); err == nil {
			out, err = escalationAt(tx, seq)
		}
		return err
	})
	return out, err
}

func replayEscalation(_ *Local, tx *store.Tx, _ client.EscalateRequest, made access.Span) (client.Escalation, error) {
	return escalationAt(tx, made.First)
}

func replayRetry(_ *Local, tx *store.Tx, _ client.EscalationRequest, made access.Span) (client.Escalation, error) {
	retry, err := read[*record.Retry](tx, made.First)
	if err != nil {
		return client.Escalation{}, err
	}
	return escalationAt(tx, retry.Escalation)
}
