package producer

import (
	"context"
	"fmt"
	"sync"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/hand/gateway"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/hand/supervisor"
	"github.com/irin/irin/internal/rules/spend"
)

// A purse holds one council's model calls to its reserve. It is the gateway's [gateway.Ledger]. It lives only
// in memory, since the whole reserve is on the chain already, and counts in full if the producer dies.
type purse struct {
	prices  client.Prices
	reserve guard.Micros

	mu    sync.Mutex
	spent guard.Micros // with the calls under way at their reserves
}

// Reserve implements [gateway.Ledger].
func (p *purse) Reserve(_ context.Context, r gateway.Reservation) (int64, error) {
	rates := p.prices.Find(r.Model)
	if rates == nil {
		return 0, fmt.Errorf("%w: set one for %s with `irin price set`", gateway.ErrUnpriced, r.Model)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	output := min(r.Output, rates.Affords(p.reserve-p.spent, r.Input))
	if output < max(r.MinOutput, 1) {
		return 0, fmt.Errorf("%w in the %v that is left of the reserve of %v, which charge_unit sets", gateway.ErrNoRoom, max(0, p.reserve-p.spent), p.reserve)
	}
	p.spent += rates.Reserve(r.Input, output)
	return output, nil
}

// Settle implements [gateway.Ledger].
func (p *purse) Settle(_ context.Context, r gateway.Reservation, used gateway.Usage) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if rates := p.prices.Find(r.Model); !used.AtReserve {
		p.spent += rates.Cost(supervisor.Tokens(used)) - rates.Reserve(r.Input, r.Output)
	}
	return nil
}

// askMetered runs the council with the gateway as its only way out. Its cost is what that has counted.
func (c *Council) askMetered(ctx context.Context, box *sandbox.Sandbox, command sandbox.Command, money *purse) call {
	g := gateway.Serve(box.Listener(), c.Gateway, money)
	defer g.Close()
	limits := sandbox.Limits{Time: c.Timeout, Output: fence.MaxReply, Secrets: c.Mask.Clone()}
	g.AddSecrets(&limits.Secrets)
	if err := c.Connect(&command, box, g); err != nil {
		return notStarted(err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-g.Stopped():
			cancel()
		case <-ctx.Done():
		}
	}()
	result := box.Run(command, limits, ctx.Done())
	trouble := g.Trouble()
	g.Close()
	if c.Agent != nil {
		events := c.Agent.Reader()
		_, _ = events.Write(result.Stdout) // it cannot fail
		answer, err := events.Result()
		if result.Stdout = []byte(limits.Secrets.Mask(answer)); err != nil && result.Exit.Signal == 0 {
			result.OK, result.Ending = false, limits.Secrets.Mask(err.Error())
		}
	}
	if stop := g.Err(); stop != nil {
		result.OK, result.Ending = false, stop.Message
	} else if trouble != nil && !result.OK {
		result.Ending = trouble.Message + "; then: " + result.Ending
	}
	return call{Result: result, cost: new(min(money.spent, spend.MaxCost)), metered: true}
}
