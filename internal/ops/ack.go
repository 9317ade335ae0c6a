package ops

import (
	"context"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/store"
)

// Ack delivers a run's account.
func (l *Local) Ack(ctx context.Context, req api.AckRequest) (api.Changed, error) {
	if err := l.checkAccount(&req.Account); err != nil {
		return api.Changed{}, err
	}
	return l.change(ctx, func(tx *store.Tx) (outbox.Item, record.Body, error) {
		it, run, err := findRun(tx, req.Hold)
		if err != nil || run.Cause == record.Delivered {
			return it, nil, err
		}
		ack := &record.Ack{Ref: it.Ref(), Account: req.Account, Statement: req.Statement}
		if req.Statement == nil {
			ack.Account = req.Account.With(run.Artifacts)
		}
		return it, ack, checkLive(&it, &run)
	})
}

// OperatorAck closes a directive on the operator's word.
func (l *Local) OperatorAck(ctx context.Context, req api.OperatorAckRequest) (api.Changed, error) {
	if err := l.checkAccount(&req.Account); err != nil {
		return api.Changed{}, err
	}
	return l.change(ctx, func(tx *store.Tx) (outbox.Item, record.Body, error) {
		it, err := find(tx, req.Target)
		if it.Status == api.Acked {
			return it, nil, err
		}
		return it, &record.OperatorAck{Ref: it.Ref(), Account: req.Account}, err
	})
}

// checkAccount refuses a malformed account, and one whose files are not in evidence.
func (l *Local) checkAccount(account *record.Account) error {
	if err := outbox.CheckAccount(account); err != nil {
		return err
	}
	for _, file := range account.Files() {
		if err := l.checkEvidence(file); err != nil {
			return err
		}
	}
	return nil
}
