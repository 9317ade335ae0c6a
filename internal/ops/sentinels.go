package ops

import (
	"cmp"
	"context"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules/spend"
	"github.com/irin/irin/internal/store"
)

// AddSentinel loads a sentinel.
func (l *Local) AddSentinel(ctx context.Context, req record.Sentinel) (record.Sentinel, error) {
	req.Tenant = cmp.Or(req.Tenant, l.store.Tenant)
	return req, l.update(ctx, adding(&req))
}

// RemoveSentinel unloads a sentinel. Its escalations stay.
func (l *Local) RemoveSentinel(ctx context.Context, req record.Unload) (out record.Sentinel, err error) {
	err = l.update(ctx, func(tx *store.Tx) error {
		err := tx.Add(&req)
		out = spend.Unloaded(tx, req.Name)
		return err
	})
	return out, err
}

// Observe escalates each alarm that the sentinel did not give last time. An alarm is known by its
// ID, or without one by its reason.
func (l *Local) Observe(ctx context.Context, req api.ObserveRequest) (out api.Observed, err error) {
	err = l.asWriter(ctx, req.Holder, func(tx *store.Tx) error {
		out = api.Observed{}
		if tx.Repeated() {
			raised, err := madeBefore[*record.Escalation](tx)
			for _, e := range raised {
				out.Raised = append(out.Raised, e.ID)
			}
			return err
		}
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
