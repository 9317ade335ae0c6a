// Package producer turns escalations into directives: it runs the sentinels, reserves spend, asks
// the council, fences and signs its reply, and settles. Start at [Producer.Run]. Whenever it
// cannot tell whether it may spend, it does not.
package producer

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/spend"
)

const (
	// tick is the pause between rounds.
	tick = time.Second
	// backoff is the pause in paid calls after one that failed, so that a provider's short outage does
	// not use up an escalation's tries, and after a refusal by the daily ceiling.
	backoff = 30 * time.Second
)

// A Producer is the one process that may spend for a store. It holds the writer claim while it runs.
type Producer struct {
	Service client.Conn
	Scope   client.Scope // the one tenant to serve, if any
	Gates   guard.Gates  // its variables; the rest is read from the store
	Holder  string       // its name in the writer claim
	Council Council

	SentinelEnv []string
	SentinelDir string

	Order directive.Order // a template: each directive gets its own tenant and time
	Key   crypto.Signer
	Now   func() time.Time

	// Tried is called after each council call. Warn is called for a failure that does not stop the producer.
	Tried func(client.Escalation)
	Warn  func(format string, args ...any)

	once      bool
	due       map[string]time.Time // when each sentinel runs next
	nextSpend time.Time
	warnedDay int64
	warnedKey bool
}

// Check returns the producer's state if all three gates are open. It first records the end of an arm
// whose window is over, so that no step of the clock lets in a producer that was once turned away.
func (p *Producer) Check(ctx context.Context) (client.Producer, error) {
	state, err := client.ShowProducer.Do(ctx, p.Service, client.Empty{})
	if err == nil && state.ArmLapsed {
		state, err = client.Disarm.Do(ctx, p.Service, record.Disarm{Reason: spend.WindowOver})
	}
	if err != nil {
		return state, err
	}
	if gate, closed := Gates(p.Gates, state).Closed(); closed {
		return state, fault.Errorf(fault.GateClosed, "the %s gate is closed", gate.Name).WithHint("To open it, %s.", gate.ToOpen)
	}
	if state.Overshoot != nil {
		return state, fault.Errorf(fault.Overshoot, "the call settled at seq %d cost more than its reserve", *state.Overshoot)
	}
	if p.Council.Gateway != nil && !guard.MaySpend(state.Arm != nil, state.ChargeUnit) {
		return state, fault.Errorf(fault.NotArmed, "a council gets its model only while the producer is armed and charge_unit is above 0").
			WithHint("Set charge_unit with `irin config set`, and then run `irin arm`.")
	}
	return state, nil
}

// Gates adds what the store says to what the environment does.
func Gates(gates guard.Gates, state client.Producer) guard.Gates {
	gates.SentinelLoaded, gates.Armed = len(state.Sentinels)+len(state.SentinelTokens) > 0, state.Arm != nil
	return gates
}

// Run takes the writer claim and does one round, or rounds until ctx ends or a gate closes.
func (p *Producer) Run(ctx context.Context, once bool) (err error) {
	if _, err := p.Check(ctx); err != nil {
		return err
	}
	if _, err := client.ClaimWriter.Do(ctx, p.Service, record.WriterClaim{Holder: p.Holder}); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	renewing := make(chan struct{})
	go func() {
		defer close(renewing)
		stop(p.renew(ctx))
	}()

	p.once, p.due = once, map[string]time.Time{}
	err = p.round(ctx)
	for err == nil && !once && clock.Pause(ctx, tick) {
		err = p.round(ctx)
	}
	stop(nil)
	<-renewing
	if lost := context.Cause(ctx); fault.Is(lost, fault.WriterLost) {
		return lost
	}
	if fault.Is(err, fault.WriterLost) {
		return err
	}
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	// If the claim was lost meanwhile, releasing it finds that out and disarms.
	_, released := client.ReleaseWriter.Do(context.WithoutCancel(ctx), p.Service, record.WriterRelease{Holder: p.Holder})
	return cmp.Or(released, err)
}

// renew returns when the claim is lost, or ctx ends.
func (p *Producer) renew(ctx context.Context) error {
	for wait := guard.WriterRenewal; clock.Pause(ctx, wait); {
		_, err := client.RenewWriter.Do(ctx, p.Service, record.WriterRenew{Holder: p.Holder})
		switch {
		case fault.Is(err, fault.WriterLost):
			return err
		case err != nil:
			wait = tick
		default:
			wait = guard.WriterRenewal
		}
	}
	return nil
}

func (p *Producer) round(ctx context.Context) error {
	state, err := outlast(ctx, p, "the gates are not checked", p.Check)
	if err != nil {
		return err
	}
	if err := p.runSentinels(ctx, state.Sentinels); err != nil {
		return err
	}
	var prices client.Prices
	if p.Council.Gateway != nil {
		if prices, err = client.ListPrices.Do(ctx, p.Service, client.Empty{}); err != nil {
			return err
		}
	}
	req := client.ReserveRequest{Scope: p.Scope, Holder: p.Holder, Boot: p.Gates.Boot(), Signer: sig.Public(p.Key)}
	for range state.ClaimsPerTick {
		if ctx.Err() != nil || !p.once && time.Now().Before(p.nextSpend) {
			return ctx.Err()
		}
		if ready, err := p.canSign(); !ready {
			return err
		}
		reserved, err := outlast(ctx, p, "nothing is reserved", func(ctx context.Context) (client.Reserved, error) {
			return client.Reserve.Do(ctx, p.Service, req)
		})
		if fault.Is(err, fault.OverCeiling) && !p.once {
			p.ceilingReached(err)
			return nil
		}
		if err != nil || reserved.Seq == 0 {
			return err
		}
		if err := p.try(ctx, reserved, prices); err != nil {
			return err
		}
		req.Skip = append(req.Skip, directive.NewID(reserved.Escalation.Tenant, reserved.Escalation.ID))
	}
	return nil
}

// ceilingReached lets the sentinels go on until the next UTC day has money again.
func (p *Producer) ceilingReached(err error) {
	if day := guard.Day(p.Now().UnixMilli()); day != p.warnedDay {
		p.warnedDay = day
		p.Warn("%v; escalations wait for the next UTC day", err)
	}
	p.nextSpend = time.Now().Add(backoff)
}

// try makes one council call, and settles it even if the producer is being stopped.
func (p *Producer) try(ctx context.Context, reserved client.Reserved, prices client.Prices) error {
	// The log may have been succeeded since the last call, but cannot be while this reserve is open.
	if log, err := client.Identify.Do(ctx, p.Service, client.Empty{}); err == nil {
		p.Order.Audience = log.LogID
	}
	call := p.Council.ask(ctx, reserved, prices)
	req := client.SettleRequest{
		Holder: p.Holder, Reserve: reserved.Seq, Reported: call.cost, EndedWell: call.OK, Metered: call.metered, Reply: call.Stdout,
	}
	if call.badCost != nil {
		p.Warn("the council's cost file is ignored, and the whole reserve counts: %v", call.badCost)
	}
	if !call.OK {
		req.Refusal = "the council failed: " + call.Ending
		p.Warn("%s; its stderr ends: %s", req.Refusal, stderrTail(call.Stderr))
	} else if signed, err := p.signPatiently(ctx, call.Stdout, reserved.Escalation); err != nil {
		failure := fault.Classify(err)
		req.Refusal = string(failure.Code) + ": " + p.Council.Mask.Mask(failure.Message)
	} else {
		req.Directive = signed
	}
	cost := guard.Charge(reserved.Amount, call.cost, call.OK || call.metered)
	if err := p.settle(ctx, req); err != nil {
		if client.Temporary(err) {
			p.rescue(call.Stdout)
		}
		if cost > reserved.Amount {
			p.Warn("the call cost %v, and the chain may count only its reserve of %v", cost, reserved.Amount)
		}
		return err
	}
	if !call.OK {
		p.nextSpend = time.Now().Add(backoff)
	}
	if cost > reserved.Amount {
		return fault.Errorf(fault.Overshoot, "the call cost %v, and %v was reserved; the producer is stopped and disarmed",
			cost, reserved.Amount)
	}
	return nil
}

// settle retries while the store is busy or unreachable, since the reply is paid for.
func (p *Producer) settle(ctx context.Context, req client.SettleRequest) error {
	e, err := insist(ctx, p, "the call is not settled", func(ctx context.Context) (client.Escalation, error) {
		return client.Settle.Do(ctx, p.Service, req)
	})
	if err == nil {
		p.Tried(e)
	}
	return err
}
