package producer_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func TestEveryCombinationOfGates(t *testing.T) {
	t.Parallel()
	testkit.NeedSandbox(t)
	for row := range 8 {
		sentinel, armed, paid := row&1 != 0, row&2 != 0, row&4 != 0
		t.Run(fmt.Sprintf("sentinel=%t,armed=%t,paid=%t", sentinel, armed, paid), func(t *testing.T) {
			t.Parallel()
			store := newSite(t).set("charge_unit", map[bool]string{false: "0", true: "1"}[paid])
			if sentinel {
				store.OK("sentinel", "add", "quiet", "--", "true")
			}
			if armed {
				store.armed()
			}
			calls := 0
			store.OK("escalation", "add", "the first")
			for variables := range 16 {
				s := store
				for i, variable := range append([]string{dispatcherOn}, bootGate...) {
					if variables>>i&1 == 1 {
						s = s.with(variable)
					}
				}
				dispatcher, boot := variables&1 == 1, variables>>1 == 0b111
				assert.Equal(t, []bool{sentinel, dispatcher, armed || boot}, s.openGates(), "%04b", variables)

				result := s.once("echo the council ran >&2; false")
				switch ran := strings.Contains(result.Stderr, "the council ran"); {
				case !sentinel || !dispatcher || !armed && !boot:
					refused(t, result, fault.GateClosed)
					assert.False(t, ran, "%04b", variables)
				case paid && !armed:
					refused(t, result, fault.NotArmed)
					assert.False(t, ran, "%04b", variables)
				default:
					assert.True(t, ran, "%04b: %s", variables, result.Stderr)
					s.OK("escalation", "add", "one more")
					calls++
				}
			}
			assert.Len(t, records[record.Reserve](t, store.Dir), calls)
		})
	}
}

// openGates reads `irin status`, which must say how to open each gate that is closed.
func (s site) openGates() (open []bool) {
	s.t.Helper()
	status := testkit.One[struct {
		Gates []guard.Gate `json:"gates"`
	}](s.t, s.OK("status", "--json"))
	for _, gate := range status.Gates {
		assert.Equal(s.t, gate.Open, gate.ToOpen == "", gate.Name)
		open = append(open, gate.Open)
	}
	return open
}

func TestOnlyAPaidCallGetsTheNetworkAndSecrets(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		site func(*testing.T) site
		paid bool
	}{
		"unarmed":            {freeSite, false},
		"armed at no charge": {func(t *testing.T) site { return freeSite(t).armed() }, false},
		"armed":              {func(t *testing.T) site { return watchedSite(t).with(bootGate...).armed() }, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var reached atomic.Bool
			server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
			defer server.Close()
			address := strings.Replace(server.Listener.Addr().String(), ":", "/", 1)

			s := c.site(t).with("API_KEY=api-secret", "UNNAMED=other-secret")
			succeeded(t, s.once(`exec 2>&1; env; cat `+s.Path("keys", "signer.pem")+`
				{ printf 'GET / HTTP/1.0\r\n\r\n' >&0; cat; } <>/dev/tcp/`+address+`; echo the end`, "--env", "API_KEY"))

			seen := s.lastReply()
			require.Contains(t, seen, "the end")
			assert.Equal(t, c.paid, reached.Load())
			assert.Equal(t, c.paid, strings.Contains(seen, "API_KEY=***"))
			assert.Equal(t, c.paid, strings.Contains(seen, "GATEWAY_KEY=***"))
			assert.NotContains(t, seen, "other-secret")
			assert.NotContains(t, seen, "PRIVATE KEY")
		})
	}
}

// lastReply returns what the council last printed, from the evidence.
func (s site) lastReply() string {
	s.t.Helper()
	settled := records[record.Settle](s.t, s.Dir)
	require.NotEmpty(s.t, settled)
	file := settled[len(settled)-1].Reply
	require.NotNil(s.t, file)
	data, err := os.ReadFile(s.Path("evidence", file.SHA256.String()))
	require.NoError(s.t, err)
	return string(data)
}

func TestARunningProducerStopsWhenAGateCloses(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"disarm"}, {"sentinel", "remove", "probe"}} {
		t.Run(args[0], func(t *testing.T) {
			t.Parallel()
			s := watchedSite(t).armed()
			producer, pipe := s.stall("cat reply")
			s.OK("escalation", "add", "next in line")
			s.OK(args...)
			require.NoError(t, pipe.Close())

			refused(t, producer.result(), fault.GateClosed)
			assert.Len(t, records[record.Reserve](t, s.Dir), 1)
			assert.Len(t, s.directives(), 1, "the call that was paid for is not wasted")
			assert.Nil(t, s.spend().Writer)
		})
	}
}

func TestADisarmCutsARoundShort(t *testing.T) {
	t.Parallel()
	s := watchedSite(t).with(bootGate...).set("claims_per_tick", "3").armed()
	producer, pipe := s.stall("cat reply", "--once")
	s.OK("escalation", "add", "next in line")
	assert.Equal(t, "disarmed; $5.00 is in flight, and the loss bound is $20.00\n", s.OK("disarm"))
	require.NoError(t, pipe.Close())

	refused(t, producer.result(), fault.NotArmed)
	assert.Equal(t, 5*guard.Dollar, s.spend().Today)
}

func TestAnArmThatAProducerSawLapseIsNotRevived(t *testing.T) {
	t.Parallel()
	for code, env := range map[fault.Code][]string{fault.GateClosed: nil, fault.NotArmed: bootGate} {
		t.Run(string(code), func(t *testing.T) {
			t.Parallel()
			s := watchedSite(t).armed()
			late := s.after(12 * time.Hour).with(env...)
			refused(t, late.once("cat reply"), code)
			refused(t, late.once("cat reply"), code)
			assert.Len(t, records[record.Disarm](t, s.Dir), 1, "the lapse is recorded once")

			refused(t, s.once("cat reply"), fault.GateClosed)
			assert.Empty(t, records[record.Reserve](t, s.Dir))
		})
	}
}

func TestAProducerThatIsTurnedAwaySpoilsNoCeremony(t *testing.T) {
	t.Parallel()
	s := watchedSite(t)
	key := s.enroll(ssh.KeyAlgoSKED25519)
	late := s.arm(key).after(12 * time.Hour)
	challenge := late.OK("arm", "stage")
	refused(t, late.once("cat reply"), fault.GateClosed)

	succeeded(t, late.confirm(key.Answer(challenge)))
	succeeded(t, late.once("cat reply"))
}
