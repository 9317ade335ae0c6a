// Package producer turns escalations into directives: it runs the sentinels, reserves spend, asks
// the council, fences and signs its reply, and settles. Every doubt fails closed.
package producer

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/spend"
)

const (
	// tick is the pause between rounds.
	tick = time.Second
	// setback is the pause in paid calls after one that failed, so that a provider's short outage does
	// not use up an escalation's tries, and after a refusal by the daily ceiling.
	setback = 30 * time.Second
)

// A Producer is one process's turn at being a store's writer.
type Producer struct {
	Service client.Conn
	Scope   client.Scope // the one tenant to serve, if any
	Gates   guard.Gates  // its variables; the rest is read from the store
	Holder  string       // its name in the writer claim
	Council Council

	SentinelEnv []string
	SentinelDir string

	Order directive.Order // but for its tenant and time
	Key   ed25519.PrivateKey
	Now   func() time.Time

	// Tried hears of each council call, and Warn of trouble that the producer rides out.
	Tried func(client.Escalation)
	Warn  func(format string, args ...any)

	due       map[string]time.Time // when each sentinel runs next
	nextSpend time.Time
	warnedDay int64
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
	return state, nil
}

// Gates adds what the store says to what the environment does.
func Gates(gates guard.Gates, state client.Producer) guard.Gates {
	gates.SentinelLoaded, gates.Armed = len(state.Sentinels) > 0, state.Arm != nil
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

	p.due = map[string]time.Time{}
	err = p.round(ctx, once)
	for err == nil && !once && clock.Pause(ctx, tick) {
		err = p.round(ctx, once)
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
	// Were the claim gone, this is where the producer finds that out, and disarms.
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
