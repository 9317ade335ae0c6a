package guard_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/guard"
)

const dollar = guard.Dollar

var defaults = guard.Limits{ChargeUnit: 5 * dollar, ClaimsPerTick: 1, DailyCeiling: 50 * dollar}

func TestReserve(t *testing.T) {
	type purse = guard.Purse
	for name, c := range map[string]struct {
		edit func(*purse)
		want error
	}{
		"the day's last":        {func(p *purse) { p.Today = 45 * dollar }, nil},
		"a micro-dollar over":   {func(p *purse) { p.Today = 45*dollar + 1 }, guard.ErrOverCeiling},
		"a raised ceiling":      {func(p *purse) { p.Today, p.DailyCeiling = 50*dollar, 500*dollar }, guard.ErrOverCeiling},
		"a negative ceiling":    {func(p *purse) { p.Today, p.DailyCeiling = 1, math.MinInt64 }, guard.ErrOverCeiling},
		"a negative charge":     {func(p *purse) { p.ChargeUnit = -1 }, guard.ErrOverCeiling},
		"a negative total":      {func(p *purse) { p.Today = -1 }, guard.ErrOverCeiling},
		"a sum that would wrap": {func(p *purse) { p.Today, p.ChargeUnit = math.MaxInt64, math.MaxInt64 }, guard.ErrOverCeiling},
		"unarmed":               {func(p *purse) { p.Armed, p.ChargeUnit = false, 1 }, guard.ErrNotArmed},
		"unarmed and free":      {func(p *purse) { p.Armed, p.ChargeUnit = false, 0 }, nil},
		"free with no claim":    {func(p *purse) { p.HasWriter, p.ChargeUnit = false, 0 }, guard.ErrNoWriterClaim},
		"free after overshoot":  {func(p *purse) { p.Overshot, p.ChargeUnit = true, 0 }, guard.ErrOvershot},
	} {
		p := purse{Limits: defaults, Armed: true, HasWriter: true}
		c.edit(&p)
		assert.ErrorIs(t, p.Reserve(), c.want, name)
	}
}

func TestOnlyTighterLimitsAreWithin(t *testing.T) {
	armed := guard.Limits{ChargeUnit: 5, ClaimsPerTick: 2, DailyCeiling: 20}
	for _, c := range []struct {
		charge  guard.Micros
		claims  int64
		ceiling guard.Micros
		want    bool
	}{{5, 2, 20, true}, {5, 1, 19, true}, {5, 3, 20, false}, {5, 2, 21, false}, {6, 2, 20, false}, {4, 2, 20, false}} {
		assert.Equal(t, c.want, guard.Limits{ChargeUnit: c.charge, ClaimsPerTick: c.claims, DailyCeiling: c.ceiling}.Within(armed), "%+v", c)
	}
}

func TestLossBoundCoversACallInFlight(t *testing.T) {
	lowered := defaults
	lowered.DailyCeiling = 0
	assert.Equal(t, 5*dollar, lowered.LossBound(5*dollar))
	assert.Zero(t, lowered.LossBound(0))
}

func TestDayTurnsAtMidnightUTC(t *testing.T) {
	const midnight = 1_798_934_400_000 // 2027-01-03T00:00:00Z
	assert.Equal(t, guard.Day(midnight-1)+1, guard.Day(midnight))
	assert.Equal(t, guard.Day(midnight), guard.Day(midnight+86_399_999))
}

func TestGarbageIsNoDollars(t *testing.T) {
	for _, text := range []string{
		"", "$", ".", "5.", ".5", "-1", "+1", "-0", "1e3", "0x10", "1_0", "1,000", "5,50", " 5", "5\n", "$$5", "5$", "NaN", "Inf",
		"1.2.3", "1.-2", "0.0000001", "1000000000", "５",
	} {
		_, err := guard.ParseDollars(text)
		assert.Error(t, err, "%q", text)
	}
}

func TestAnyAmountCanBeShown(t *testing.T) {
	assert.Equal(t, "-$0.000001", guard.Micros(-1).String())
	assert.Equal(t, "-$9223372036854.775808", guard.Micros(math.MinInt64).String())
}

func FuzzDollarsRoundTrip(f *testing.F) {
	for _, seed := range []string{"0", "5", "$1.50", "0.000001", "007.10", "999999999.999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		amount, err := guard.ParseDollars(text)
		if err != nil {
			t.Skip()
		}
		again, err := guard.ParseDollars(amount.String())
		require.NoError(t, err)
		assert.Equal(t, amount, again)
		assert.GreaterOrEqual(t, amount, guard.Micros(0))
	})
}
