package service

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/spend"
)

func init() {
	handleWrite(client.ClaimWriter, oneRow, (*Local).claimWriter, replayEmpty)
	handleWrite(client.RenewWriter, renewal, (*Local).renewWriter, replayEmpty)
	handleWrite(client.ReleaseWriter, oneRow, (*Local).releaseWriter, replayEmpty)
	handleWrite(client.Reserve, oneRow, (*Local).reserve, replayReserve)
	handleWrite(client.Settle, oneRow, (*Local).settle, replaySettle)
}

// asWriter runs a producer's change. One whose claim is gone gets a disarm recorded instead, and an
// arm whose window is over is ended for good, so that no step of the clock revives either.
func (l *Local) asWriter(ctx context.Context, holder string, f func(*store.Tx) error) error {
	var refused error
	err := l.store.updateWithoutKey(func(tx *store.Tx) error {
		if refused = l.checkFirstTime(tx); refused != nil {
			return nil //nolint:nilerr // It is returned below.
		}
		s := spend.Load(tx)
		if refused = s.HeldBy(holder, tx.Now); refused != nil {
			return tx.AddOwn(&record.Disarm{Reason: "the producer " + text.Clip(holder, 64) + " found its writer claim gone"})
		}
		if err := endLapsedArm(tx); err != nil {
			return err
		}
		refused = tx.Try(func(tx *store.Tx) error { return l.apply(ctx, tx, f) })
		return nil
	})
	return cmp.Or(err, refused)
}

func replayEmpty[Request any](*Local, *store.Tx, Request, access.Span) (client.Empty, error) {
	return client.Empty{}, nil
}

// claimWriter makes a producer the store's only one. A reserve that the last one left open counts in full.
func (l *Local) claimWriter(ctx context.Context, req record.WriterClaim) (client.Empty, error) {
	return client.Empty{}, l.update(ctx, func(tx *store.Tx) error {
		if err := tx.Add(&req); err != nil {
			return err
		}
		open := spend.Load(tx).Open
		if open.Seq == 0 {
			return nil
		}
		settle := open.Settlement(nil, false, false)
		settle.Refusal = "its producer was gone before it settled"
		return tx.Add(settle)
	})
}

// renewWriter renews a producer's claim.
func (l *Local) renewWriter(ctx context.Context, req record.WriterRenew) (client.Empty, error) {
	return client.Empty{}, l.asWriter(ctx, req.Holder, adding(&req))
}

// releaseWriter gives up a producer's claim.
func (l *Local) releaseWriter(ctx context.Context, req record.WriterRelease) (client.Empty, error) {
	return client.Empty{}, l.asWriter(ctx, req.Holder, adding(&req))
}

// reserve sets money aside for the next escalation, if one is in line.
func (l *Local) reserve(ctx context.Context, req client.ReserveRequest) (out client.Reserved, err error) {
	err = l.asWriter(ctx, req.Holder, func(tx *store.Tx) (err error) {
		out = client.Reserved{}
		s := spend.Load(tx)
		if !s.Armed(tx.Now) && !req.Boot {
			return errNotArmed
		}
		e, err := nextEscalation(tx, req)
		if err != nil || e.Seq == 0 {
			return err
		}
		if err := keys.Authorize(tx, req.Signer, record.Signer, e.Tenant); err != nil {
			return err
		}
		seq := tx.Next()
		err = tx.Add(&record.Reserve{
			Amount: settings.Limits(tx).ChargeUnit, Armed: s.Armed(tx.Now), Escalation: e.Seq, Holder: req.Holder,
		})
		if err == nil {
			out, err = reservedAt(tx, seq)
		}
		return err
	})
	return out, err
}

var errNotArmed = fault.Errorf(fault.NotArmed, "the producer is not armed")

// replayReserve gives only the reserve that the first time made, and only while it is open.
func replayReserve(_ *Local, tx *store.Tx, req client.ReserveRequest, made access.Span) (client.Reserved, error) {
	switch s := spend.Load(tx); {
	case !req.Boot && (!s.Armed(tx.Now) || s.Lapsed(tx, tx.Now)):
		return client.Reserved{}, errNotArmed
	case s.Open.Seq != made.End-1:
		return client.Reserved{}, nil
	}
	return reservedAt(tx, made.End-1)
}

func replaySettle(_ *Local, tx *store.Tx, req client.SettleRequest, _ access.Span) (client.Escalation, error) {
	reserved, err := reservedAt(tx, req.Reserve)
	return reserved.Escalation, err
}

func reservedAt(tx *store.Tx, seq int64) (client.Reserved, error) {
	reserve, err := read[*record.Reserve](tx, seq)
	if err != nil {
		return client.Reserved{}, err
	}
	e, err := escalationAt(tx, reserve.Escalation)
	return client.Reserved{Seq: seq, Amount: reserve.Amount, Armed: reserve.Armed, Escalation: e}, err
}

// nextEscalation closes, unpaid, those in line that somebody has answered by hand.
func nextEscalation(tx *store.Tx, req client.ReserveRequest) (next escalation.Escalation, err error) {
	var answered []int64
	for e := range escalation.Pending(tx, cmp.Or(req.Tenant, settings.Get(tx, settings.CanaryTenant))) {
		if req.Admits(e.Tenant) != nil || settings.Admit(tx, e.Tenant) != nil || slices.Contains(req.Skip, e.Directive) {
			continue
		}
		if outbox.Find(tx, e.Directive) == 0 {
			next = e
			break
		}
		answered = append(answered, e.Seq)
	}
	for _, seq := range answered {
		if err := tx.AddOwn(&record.Answered{Escalation: seq}); err != nil {
			return next, err
		}
	}
	return next, nil
}

// settle books a call's cost and stages its directive, in one commit. A directive that cannot be
// staged becomes the refusal, for the money is spent either way.
func (l *Local) settle(ctx context.Context, req client.SettleRequest) (out client.Escalation, err error) {
	if err := l.Admitted(); err != nil {
		return out, err
	}
	var reply *record.File
	if len(req.Reply) > 0 {
		file, err := l.evidence().Put(bytes.NewReader(req.Reply))
		if err != nil {
			return out, err
		}
		reply = &file
	}
	var answer *verified
	if req.Refusal == "" {
		answer, err = l.verify(client.Input{Directive: req.Directive}, client.Scope{})
		// A failure of the machine says nothing about the reply, which is paid for and can be sent again.
		if err != nil && fault.Classify(err).Code.Exit() == fault.IO.Exit() {
			return out, err
		}
		if err != nil {
			req.Refusal = err.Error()
		}
	}
	err = l.asWriter(ctx, req.Holder, func(tx *store.Tx) error {
		open := spend.Load(tx).Open
		e := escalation.Load(tx, open.Escalation)
		settle := open.Settlement(req.Reported, req.EndedWell, req.Metered)
		settle.Reserve, settle.Reply, settle.Refusal = req.Reserve, reply, req.Refusal
		cancelled := e.Status == client.EscalationCancelled
		if cancelled {
			settle.Refusal = "it was cancelled during the call"
		} else if req.Refusal == "" {
			if err := tx.Try(func(tx *store.Tx) error { return stageAnswer(tx, e, answer) }); err != nil {
				settle.Refusal = err.Error()
			}
		}
		settle.Refusal = text.Clip(settle.Refusal, record.MaxReason/4)
		err := tx.Add(settle)
		if err == nil && !cancelled && outbox.Find(tx, e.Directive) != 0 {
			err = tx.AddOwn(&record.Answered{Escalation: e.Seq})
		}
		if err == nil {
			out, err = escalationAt(tx, e.Seq)
		}
		return err
	})
	if fault.Is(err, fault.WriterLost) {
		if err := l.settleLate(req, reply); err != nil {
			return out, err
		}
	}
	return out, err
}

// settleLate books the call of a producer whose claim lapsed under it, and stages nothing. Left to the
// next producer, a cost above the reserve would go uncounted.
func (l *Local) settleLate(req client.SettleRequest, reply *record.File) error {
	return l.store.updateWithoutKey(func(tx *store.Tx) error {
		open := spend.Load(tx).Open
		if open.Seq == 0 || open.Seq != req.Reserve || open.Holder != req.Holder {
			return nil
		}
		settle := open.Settlement(req.Reported, false, req.Metered)
		settle.Reply, settle.Refusal = reply, "its producer had lost the writer claim"
		return tx.Add(settle)
	})
}

func stageAnswer(tx *store.Tx, e escalation.Escalation, answer *verified) error {
	d, err := answer.directive()
	if err != nil {
		return err
	}
	if d.Order.ID != e.Directive {
		return fault.Errorf(fault.Conflict, "the directive answers another tenant or escalation")
	}
	return answer.add(tx, d)
}
