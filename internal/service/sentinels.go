package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/spend"
)

func init() {
	handleWrite(client.AddSentinel, oneRow, (*Local).addSentinel, replaySentinel)
	handleWrite(client.RemoveSentinel, oneRow, (*Local).removeSentinel, replayUnload)
	handleWrite(client.Observe, oneRow, (*Local).observe, replayObserve)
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
		out = spend.Unloaded(tx, req.Name)
		return err
	})
	return out, err
}

// observe escalates each alarm that the sentinel did not give last time. An alarm is known by its
// ID, or without one by its reason.
func (l *Local) observe(ctx context.Context, req client.ObserveRequest) (out client.Observed, err error) {
	err = l.asWriter(ctx, req.Holder, func(tx *store.Tx) error {
		out = client.Observed{}
		s, err := spend.FindSentinel(tx, req.Sentinel)
		if err != nil {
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
			case alarm.ID != "" && spend.FindEscalation(tx, s.Tenant, alarm.ID) != 0:
				out.Used = append(out.Used, alarm.ID)
			default:
				_, id, err := raise(tx, record.Escalation{Alarm: alarm, Sentinel: s.Name, Tenant: s.Tenant})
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
	return spend.Unloaded(tx, req.Name), nil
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
