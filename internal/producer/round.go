package producer

import (
	"context"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/retry"
)

func (p *Producer) round(ctx context.Context, once bool) error {
	state, err := p.Check(ctx)
	if err != nil {
		return err
	}
	if err := p.watch(ctx, state.Sentinels); err != nil {
		return err
	}
	req := client.ReserveRequest{Scope: p.Scope, Holder: p.Holder, Boot: p.Gates.Boot(), Signer: sig.Public(p.Key)}
	for range state.ClaimsPerTick {
		if ctx.Err() != nil || !once && time.Now().Before(p.nextSpend) {
			return ctx.Err()
		}
		reserved, err := client.Reserve.Do(ctx, p.Service, req)
		if fault.Is(err, fault.OverCeiling) && !once {
			p.ceilingReached(err)
			return nil
		}
		if err != nil || reserved.Seq == 0 {
			return err
		}
		if err := p.try(ctx, reserved); err != nil {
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
	p.nextSpend = time.Now().Add(setback)
}

// try makes one council call, and settles it even if the producer is being stopped.
func (p *Producer) try(ctx context.Context, reserved client.Reserved) error {
	call := p.Council.ask(ctx, reserved)
	req := client.SettleRequest{
		Holder: p.Holder, Reserve: reserved.Seq, Reported: call.cost, EndedWell: call.OK, Reply: call.Stdout,
	}
	if call.badCost != nil {
		p.Warn("the council's cost file is ignored, and the whole reserve counts: %v", call.badCost)
	}
	if !call.OK {
		req.Refusal = "the council failed: " + call.Ending
		p.Warn("%s; its stderr ends: %s", req.Refusal, lastWords(call.Stderr))
	} else if signed, err := p.sign(call.Stdout, reserved.Escalation); err != nil {
		failure := fault.Classify(err)
		req.Refusal = string(failure.Code) + ": " + p.Council.Mask.Mask(failure.Message)
	} else {
		req.Directive = signed
	}
	cost := guard.Charge(reserved.Amount, call.cost, call.OK)
	if err := p.settle(ctx, req); err != nil {
		if cost > reserved.Amount {
			p.Warn("the call cost %v, and the chain may count only its reserve of %v", cost, reserved.Amount)
		}
		return err
	}
	if !call.OK {
		p.nextSpend = time.Now().Add(setback)
	}
	if cost > reserved.Amount {
		return fault.Errorf(fault.Overshoot, "the call cost %v, and %v was reserved; the producer is stopped and disarmed",
			cost, reserved.Amount)
	}
	return nil
}

// settle waits out a store that is busy or away, since the reply is paid for.
func (p *Producer) settle(ctx context.Context, req client.SettleRequest) error {
	window, done := retry.Window(ctx, retry.Patience)
	defer done()
	repeated := false
	e, err := retry.Do(window, func(ctx context.Context) (client.Escalation, error) {
		e, err := client.Settle.Do(ctx, p.Service, req)
		if retry.Passing(err) && !repeated {
			repeated = true
			p.Warn("the call is not settled yet, and that is being tried again: %v", err)
		}
		return e, err
	})
	switch {
	case err == nil:
		p.Tried(e)
	case repeated && fault.Is(err, fault.NotActionable):
		// Nobody else closes a reserve while the writer claim holds.
		p.Warn("the call was settled by a try whose answer was lost")
		return nil
	}
	return err
}
