package producer_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/spend"
)

func TestWhatACallCountsFor(t *testing.T) {
	t.Parallel()
	const reserve, ignored = 5 * guard.Dollar, "cost file is ignored"
	for name, c := range map[string]struct {
		council string
		want    guard.Micros
		says    string
	}{
		"a cost":               {costing("$0.25\r\n"), 250_000, ""},
		"nothing at all":       {costing("0"), 0, ""},
		"the whole reserve":    {costing("5"), reserve, ""},
		"a float, rounded up":  {costing("0.30000000000000004"), 300_001, ""},
		"an exponent":          {costing("1e-07"), 1, ""},
		"no report":            {"cat reply", reserve, ""},
		"a cost, then a death": {costing("1") + "; kill -9 $$", reserve, "the council failed"},
		"a refund":             {costing("-3"), reserve, ignored},
		"a decimal comma":      {costing("0,25"), reserve, ignored},
		"not a number":         {costing("NaN"), reserve, ignored},
		"an empty file":        {costing(""), reserve, ignored},
		"a pipe":               {`mkfifo "$IRIN_COST_FILE"; cat reply`, reserve, ignored},
		"a link out":           {`ln -s "$PWD/reply" "$IRIN_COST_FILE"; cat reply`, reserve, ignored},
		"a micro-dollar over":  {costing("5.000001"), reserve + 1, "irin: overshoot: "},
		"past every float":     {costing("1e999"), spend.MaxCost, "irin: overshoot: "},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := watchedSite(t).armed()
			result, state := s.once(c.council), s.spend()
			assert.Equal(t, c.want, state.Today)
			assert.Contains(t, result.Stderr, c.says)
			assert.Equal(t, c.says == "", result.Stderr == "", result.Stderr)
			assert.Equal(t, c.want > reserve, state.Overshoot != nil)
		})
	}
}

func TestAnOvershootStopsTheProducerUntilTheOperatorLooks(t *testing.T) {
	t.Parallel()
	s := watchedSite(t)
	key := s.enroll(ssh.KeyAlgoSKED25519)
	early := key.Answer(s.arm(key).OK("arm", "stage"))
	refused(t, s.once(costing("8")), fault.Overshoot)
	assert.Contains(t, s.OK("spend"), "cost more than its reserve")

	refused(t, s.confirm(early), fault.BadChallenge)
	refused(t, s.once("cat reply"), fault.GateClosed)
	refused(t, s.with(bootGate...).once("cat reply"), fault.Overshoot)
	s.OK("spend", "--acknowledge")
	refused(t, s.once("cat reply"), fault.GateClosed)
	succeeded(t, s.arm(key).once("cat reply"))
	assert.Equal(t, 8*guard.Dollar, s.spend().Today)
}

func TestTheCeilingHoldsUntilMidnightUTC(t *testing.T) {
	t.Parallel()
	const midnight = 15 * time.Hour
	s := watchedSite(t).with("TZ=Asia/Tokyo").set("daily_ceiling", "14.999999").after(midnight - time.Hour).armed()
	succeeded(t, s.once("echo no"))
	succeeded(t, s.once("echo no"))
	refused(t, s.after(midnight-time.Millisecond).once("cat reply"), fault.OverCeiling)
	require.Empty(t, s.directives())

	succeeded(t, s.after(midnight).once("cat reply"))
	assert.Equal(t, 5*guard.Dollar, s.after(midnight).spend().Today)
	assert.Equal(t, 10*guard.Dollar, s.spend().Today, "a clock that steps back finds the old day as it was")
}

func TestARoundTakesTheMostUrgentUpToItsLimit(t *testing.T) {
	t.Parallel()
	s := freeSite(t).set("claims_per_tick", "2")
	s.write("alarms", `{"id":"a","reason":"r","urgency":"low"}
		{"id":"b","reason":"r"}
		{"id":"c","reason":"r"}
		{"id":"d","reason":"r","urgency":"high"}`)
	assert.Regexp(t, `^escalation d is pending .*\nescalation b is pending .*\n$`, succeeded(t, s.once("echo no")).Stdout)
}

func TestNoCallIsPaidForInVain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		before []string
		flags  []string
		status int
	}{
		"answered by hand":   {before: []string{"submit", "reply"}},
		"another's canary":   {before: []string{"config", "set", "canary_tenant", "globex"}},
		"another's producer": {flags: []string{"--tenant", "globex"}},
		"impossible terms":   {flags: []string{"--ceiling", "31m"}, status: 2},
		"a strange signer":   {before: []string{"key", "generate", "stranger"}, flags: []string{"--sign-key", "stranger.pem"}, status: 6},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := watchedSite(t).armed()
			s.OK("escalation", "add", "91% full", "--id", "disk")
			if c.before != nil {
				s.OK(c.before...)
			}
			result := s.once("cat reply", c.flags...)
			assert.Equal(t, c.status, result.Status, result.Stderr)
			assert.Zero(t, s.spend().Today)
		})
	}
}
