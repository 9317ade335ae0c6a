package service

import (
	"context"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/meter"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
)

func init() {
	small := Cost{Base: 4 << 10}
	handleWrite(client.ReserveCall, small, (*Local).reserveCall, replayReserveCall)
	handleWrite(client.SettleCall, small, (*Local).settleCall, replayEmpty)
	handleWrite(client.SetPrice, small, (*Local).setPrice, replayEmpty)
	handle(client.ListPrices, Cost{Base: 1 << 20}, (*Local).listPrices)
}

// reserveCall sets aside a call's input, and as much of its output cap as there is room for. While calls
// are under way it waits for their reserves to come back, rather than have an answer cut short.
func (l *Local) reserveCall(ctx context.Context, req client.ReserveCallRequest) (out client.Reservation, err error) {
	if err := meter.CheckReserve(&record.CallReserve{Model: req.Model, Input: req.InputTokens, Output: req.OutputTokens}); err != nil {
		return out, err
	}
	least := min(max(req.MinOutput, 1), req.OutputTokens)
	var waiting bool
	update := func(f func(*store.Tx) error) error { return l.update(ctx, f) }
	err = l.store.Await(ctx, clock.Millis(req.WaitMS), update, func(tx *store.Tx) (done bool, err error) {
		it, err := findLive(tx, req.Hold)
		if err != nil {
			return true, err
		}
		room, err := meter.RoomFor(tx, &it, tx.Now, req.Model, req.InputTokens)
		if err != nil {
			return true, err
		}
		if waiting = room.Output < req.OutputTokens && room.MayGrow(tx, &it, tx.Now); waiting {
			return false, nil
		}
		out = client.Reservation{Call: tx.Next(), OutputTokens: max(least, min(req.OutputTokens, room.Output)), Rates: meter.RatesOf(tx, req.Model)}
		out.DailyCap = room.Output < req.OutputTokens && room.GrowsTomorrow()
		return true, tx.Add(meter.Reserve(tx, &it, tx.Now, req.Model, req.InputTokens, out.OutputTokens))
	})
	if err == nil && waiting {
		err = fault.Errorf(fault.Timeout, "the call does not fit beside the calls that are under way").WithHint("Ask again.")
	}
	return out, err
}

func replayReserveCall(_ *Local, tx *store.Tx, req client.ReserveCallRequest, made access.Span) (client.Reservation, error) {
	r, err := read[*record.CallReserve](tx, made.First)
	if err != nil {
		return client.Reservation{}, err
	}
	out := client.Reservation{Call: made.First, OutputTokens: r.Output, Rates: meter.RatesOf(tx, r.Model)}
	if it, err := findLive(tx, req.Hold); err == nil && r.Output < req.OutputTokens {
		room, err := meter.RoomFor(tx, &it, tx.Now, r.Model, 0)
		out.DailyCap = err == nil && room.GrowsTomorrow()
	}
	return out, nil
}

// settleCall records what a call used. The totals of a run that has ended are final, with its reserves in them.
func (l *Local) settleCall(ctx context.Context, req client.SettleCallRequest) (client.Empty, error) {
	if err := meter.CheckSettle(&record.CallSettle{Used: req.Used}); err != nil {
		return client.Empty{}, err
	}
	return client.Empty{}, l.update(ctx, func(tx *store.Tx) error {
		it, run, err := findRun(tx, req.Hold)
		if err != nil || run.Cause != "" {
			return err
		}
		if err := checkLive(&it, &run); err != nil {
			return err
		}
		if settle := meter.Settle(tx, &it, req.Call, req.Used); settle != nil {
			return tx.Add(settle)
		}
		return nil
	})
}

func (l *Local) setPrice(ctx context.Context, req client.Price) (client.Empty, error) {
	return client.Empty{}, l.update(ctx, func(tx *store.Tx) error { return tx.Add(&req) })
}

func (l *Local) listPrices(context.Context, client.Empty) (out client.Prices, err error) {
	err = l.store.View(func(tx *store.Tx) error {
		out.Prices = meter.Prices(tx)
		return nil
	})
	return out, err
}

func describeToday(tx *store.Tx) *client.DailyUsage {
	day := meter.LoadDay(tx, guard.Day(tx.Now))
	today := client.DailyUsage{Tokens: day.Tokens, Cost: day.Cost}
	if most, set := settings.DailyTokens(tx); set {
		today.MaxTokens = &most
	}
	if most, set := settings.DailyCost(tx); set {
		today.MaxCost = &most
	}
	return orNull(today)
}
