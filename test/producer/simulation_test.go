package producer_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

var seeds = flag.Uint64("seeds", 8, "how many nights to simulate")

// A night is two producers, an operator and a bad clock, acting on one store in a seeded order. It
// keeps its own books, and holds the store to them after every step.
type night struct {
	*rig
	*rand.Rand
	seen map[string]int // how often each notable thing happened

	producers [2]*process
	started   int
	limits    guard.Limits
	open      *call                   // the reserve that nobody has settled
	days      map[string]guard.Micros // by UTC date
	answered  map[string]bool
	armedTill time.Time     // zero once it is known to be disarmed
	allowance *guard.Micros // after a disarm, what is left of the loss bound that it stated
}

type process struct {
	holder string
	call   *call
}

type call struct {
	client.Reserved
	day string
}

func TestSimulatedNights(t *testing.T) {
	t.Parallel()
	seen := map[string]int{}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			n := &night{
				rig: newRig(t, atMorning()), Rand: rand.New(rand.NewPCG(seed, 0)), seen: seen,
				days: map[string]guard.Micros{}, answered: map[string]bool{},
			}
			n.pass(60 * 24 * time.Hour) // so that no step back reaches the time before the log began
			n.limits = n.state().Limits
			seen["nights"]++
			for range 500 {
				n.step()
				n.compare()
			}
			assert.Len(t, records[record.Directive](t, n.store.Dir), len(n.answered))
		})
	}
	t.Log(seen)
	if seen["nights"] < 8 {
		return // one seed was picked with -run
	}
	for _, event := range []string{
		"staged", "crash in a call", "takeover of a reserve", "spend after a disarm", "call across midnight",
		string(fault.OverCeiling), string(fault.NotArmed), string(fault.WriterHeld), string(fault.WriterLost),
	} {
		assert.Positive(t, seen[event], "the simulation never came to: %s", event)
	}
}

func pick[T any](n *night, choices ...T) T { return choices[n.IntN(len(choices))] }

func (n *night) today() string { return n.store.Now().UTC().Format(time.DateOnly) }

func (n *night) step() {
	p := &n.producers[pick(n, 0, 0, 0, 1)]
	switch roll := n.IntN(100); {
	case n.open != nil && roll >= 92: // the operator at the worst moment
		n.configure()
		n.disarm()
	case roll < 3:
		if *p != nil && (*p).call != nil {
			n.seen["crash in a call"]++
		}
		*p = nil
	case roll < 6:
		n.disarm()
	case roll < 16:
		n.arm(time.Hour)
		n.armedTill, n.allowance = n.store.Now().Add(time.Hour), nil
	case roll < 19:
		n.configure()
	case roll < 32:
		n.moveClock()
	case *p == nil:
		*p = n.start()
	case !n.act(*p):
		*p, n.armedTill = nil, time.Time{}
		require.Nil(n.t, n.state().Arm, "a producer that finds its claim gone disarms")
	}
}

func (n *night) moveClock() {
	const day = 24 * time.Hour
	now := n.store.Now()
	beforeMidnight := now.Truncate(day).Add(day - 10*time.Second).Sub(now)
	n.pass(time.Second * pick[time.Duration](n, 1, 15, 15, 30, 30, -20, -59, 90, -61))
	if n.IntN(6) == 0 {
		n.pass(pick(n, beforeMidnight, beforeMidnight, beforeMidnight-day, time.Hour) - n.store.Now().Sub(now))
	}
}

func (n *night) configure() {
	var req client.SetRequest
	before := n.limits
	switch n.IntN(3) {
	case 0:
		n.limits.DailyCeiling = guard.Dollar * pick[guard.Micros](n, 2, 12, 20, 50)
		req = client.SetRequest{Key: "daily_ceiling", Value: n.limits.DailyCeiling.String()}
	case 1:
		n.limits.ChargeUnit = pick(n, guard.Dollar/3, 5*guard.Dollar, 7*guard.Dollar)
		req = client.SetRequest{Key: "charge_unit", Value: n.limits.ChargeUnit.String()}
	default:
		n.limits.ClaimsPerTick = 1 + n.Int64N(3)
		req = client.SetRequest{Key: "claims_per_tick", Value: strconv.FormatInt(n.limits.ClaimsPerTick, 10)}
	}
	n.must(client.SetConfig.Do(n.t.Context(), n, req))
	if l := n.limits; l.DailyCeiling > before.DailyCeiling || l.ClaimsPerTick > before.ClaimsPerTick || l.ChargeUnit != before.ChargeUnit {
		n.armedTill = time.Time{}
	}
}

func (n *night) disarm() {
	state, err := client.Disarm.Do(n.t.Context(), n, record.Disarm{Reason: "bedtime"})
	require.NoError(n.t, err)
	n.armedTill, n.allowance = time.Time{}, &state.LossBound
}

// refusal notes an error, which must have one of the codes.
func (n *night) refusal(err error, codes ...fault.Code) fault.Code {
	if err == nil {
		return ""
	}
	code := fault.Classify(err).Code
	require.Contains(n.t, codes, code, "%v", err)
	n.seen[string(code)]++
	return code
}

func (n *night) start() *process {
	n.started++
	p := &process{holder: fmt.Sprint("producer-", n.started)}
	if _, err := client.ClaimWriter.Do(n.t.Context(), n, record.WriterClaim{Holder: p.holder}); n.refusal(err, fault.WriterHeld) != "" {
		return nil
	}
	if n.open != nil {
		n.seen["takeover of a reserve"]++
		n.settled(n.open.Amount)
	}
	return p
}

// act takes a producer's next step, and reports whether it still has its claim.
func (n *night) act(p *process) bool {
	var err error
	switch {
	case n.IntN(4) == 0:
		_, err = client.RenewWriter.Do(n.t.Context(), n, record.WriterRenew{Holder: p.holder})
	case p.call != nil:
		err = n.finish(p)
	default:
		err = n.begin(p)
	}
	return n.refusal(err, fault.WriterLost, fault.NotArmed, fault.OverCeiling) != fault.WriterLost
}

func (n *night) begin(p *process) error {
	reserved, err := n.reserve(p.holder, n.IntN(2) == 0)
	if err != nil {
		return err
	}
	if reserved.Seq == 0 {
		n.escalate(fmt.Sprint("alarm-", n.Uint64()))
		return n.begin(p)
	}
	require.Nil(n.t, n.open, "two calls at once")
	require.True(n.t, n.store.Now().Before(n.armedTill), "a reserve with no arm")
	require.False(n.t, n.answered[reserved.Escalation.ID], "an answered escalation is paid for again")
	p.call = &call{reserved, n.today()}
	n.open = p.call
	n.days[n.today()] += n.limits.ChargeUnit
	require.LessOrEqual(n.t, n.days[n.today()], n.limits.DailyCeiling)
	return nil
}

func (n *night) finish(p *process) error {
	c, id := p.call, p.call.Escalation.ID
	p.call = nil
	req := client.SettleRequest{Holder: p.holder, Reserve: c.Seq, EndedWell: n.IntN(4) > 0, Refusal: "no proposal"}
	if n.IntN(3) > 0 {
		req.Reported = new(guard.Micros(n.Int64N(int64(c.Amount) + 1)))
	}
	if req.EndedWell && n.IntN(3) > 0 {
		req.Directive, req.Refusal = n.answer(id), ""
	}
	e, err := client.Settle.Do(n.t.Context(), n, req)
	switch {
	case n.open != c:
		require.Error(n.t, err, "a reserve is settled twice")
	case err == nil && req.EndedWell && req.Reported != nil:
		n.settled(*req.Reported)
	default:
		n.settled(c.Amount)
	}
	if err == nil && req.Refusal == "" {
		require.Equal(n.t, client.Answered, e.Status)
		require.False(n.t, n.answered[id], "an escalation is staged twice")
		n.answered[id] = true
		n.seen["staged"]++
	}
	return err
}

func (n *night) settled(cost guard.Micros) {
	if n.open.day != n.today() {
		n.seen["call across midnight"]++
	}
	n.days[n.open.day] += cost - n.open.Amount
	if n.open = nil; n.allowance != nil {
		n.seen["spend after a disarm"]++
		*n.allowance -= cost
		require.GreaterOrEqual(n.t, *n.allowance, guard.Micros(0), "spend after a disarm passed the loss bound")
	}
}

func (n *night) compare() {
	state, inFlight := n.state(), guard.Micros(0)
	if n.open != nil {
		inFlight = n.open.Amount
	}
	require.Equal(n.t, n.days[n.today()], state.Today)
	require.Equal(n.t, inFlight, state.InFlight)
	require.GreaterOrEqual(n.t, state.LossBound, inFlight)
}
