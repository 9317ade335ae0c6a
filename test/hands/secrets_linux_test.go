package hands

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// key is made up, and longer than anything at which an error clips what it quotes.
const key = "zq7Kx9Lm2Vb8Nw4Rt6Yp1Hs3Df5Gj0ZcQe8Ua2Io4Wk6Xn1Mv7Bl9Ty3Pr5Sd0FhJg2Cz4Aq6Eu8Oi1Kw3Nx5Vm7"

var withKey = []string{"--env", "KEY"}

func keyedSite(t *testing.T) *site {
	t.Helper()
	s := newSite(t)
	s.Env = append(s.Env, "KEY="+key)
	return s
}

// worker returns a worker's shell on another machine, and the flags that it needs.
func (s *site) worker(server string) (*testkit.Shell, []string) {
	return s.With("IRIN_SERVER="+server, "IRIN_TOKEN="+s.Token("worker")), []string{"--key", s.Path("keys", "signer.pub")}
}

const everyChannel = `
echo "out $KEY"; echo "err $KEY" >&2; printf '%.20s... and %.40s...\n' "$KEY" "$KEY"
printf %s "user:$KEY" | base64; printf %s "us:$KEY" | base64; printf %s "use:$KEY" | base64
for call in say notify review escalate "remember recall"; do irin hand $call "said $KEY" || exit; done
echo "$KEY" | irin hand doc put progress || exit
irin hand say "$(echo "$KEY" | cut -c-30)"; irin hand say "$(echo "$KEY" | cut -c31-)"
{ seq 50000; echo "$KEY"; } | irin hand attach --name late -
echo "$KEY" | base64 | irin hand attach --name encoded -
echo fine | irin hand attach --name "$KEY.txt" -
echo fine | irin hand attach --name fine -
irin hand accept "$KEY"; irin hand doc "$KEY"; irin hand doc put "$KEY"; irin hand remember "$KEY" x
irin hand attach "$KEY"; irin hand say --spent "$KEY"; irin hand "$KEY"; irin hand doc a "$KEY"
echo "report $KEY" >"$IRIN_REPORT_FILE"`

func TestASecretIsNowhereWhateverTheChannel(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts many processes")
	}
	t.Parallel()
	for _, way := range []string{"run", "run --unconfined", "pool --drain", "pool --drain --unconfined"} {
		t.Run(way, func(t *testing.T) {
			s := keyedSite(t)
			id := s.submit("job", "--action", "report,notify,review,escalate")
			verb, flags, sh := strings.Fields(way)[0], slices.Concat(strings.Fields(way)[1:], withKey), s.Shell
			if verb == "pool" {
				var trust []string
				sh, trust = s.worker(s.Serve().URL)
				flags = append(flags, trust...)
			}
			printed := s.Start(sh.With(poolOn).Command(shellHand(verb, everyChannel, flags)...)).Exits(0)

			spellings := []string{key, "\n49998\n49999\n"} // the refused artifact is not kept even in part
			for i := range 3 {
				spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(key[i:])))
			}
			s.Nowhere(printed, spellings...)
			assert.Equal(t, "report ***\n", s.OK("outbox", "result", id))
			assert.Len(t, s.records("say", "notify", "review", "escalate", "remember", "progress"), 8)
			assert.Len(t, s.records("attach"), 1)
			assert.Equal(t, 3, strings.Count(s.OK("runs", "log", id), "irin: holds_secret: "))
		})
	}
}

func TestASecretCutAtEveryByteIsMasked(t *testing.T) {
	if testing.Short() {
		t.Skip("it pauses at every byte")
	}
	s := keyedSite(t)
	id := s.submit("job")
	irin := s.run(`for c in $(echo "$KEY" | fold -w1); do printf $c; echo noise >&2; sleep 0.01; done
		echo; echo "$KEY" | cut -c-40 | tr -d '\n' >&2; `+held, withKey...)
	s.Nowhere(s.awaitStart(id), key)
	s.release(id, 1)
	s.Nowhere(irin.Exits(7), key)
	assert.Equal(t, "***\nstarted\n", s.row(id).Account.Report)
}

func TestTheStartOfASecretIsMaskedWhenItsHandIsKilled(t *testing.T) {
	s := keyedSite(t)
	id := s.submit("job")
	irin := s.run(`printf 'started %.5s' "$KEY"`+forever, withKey...)
	s.awaitStart(id)
	s.OK("outbox", "cancel", id)
	irin.Exits(7)
	assert.Equal(t, "started ***", s.OK("runs", "log", id))
}

func TestHeldBackBytesAreASound(t *testing.T) {
	if testing.Short() {
		t.Skip("it outlasts a silence")
	}
	s := keyedSite(t)
	id := s.submit("job", "--silence", short.String())
	assert.Equal(t, "***", s.deliver(id, `for c in $(echo "$KEY" | fold -w8); do printf $c; sleep 0.9; done`, withKey...))
	s.ended(id, client.Acked, record.Delivered)
}

func TestSettingsPathsAndBinaryReportsAreLeftAlone(t *testing.T) {
	s := keyedSite(t)
	const binary = "\x00\xff\\u00%4\r\nzq7"
	s.write("binary", binary)
	s.Env = append(s.Env, "SHORT=1234567", "DIR="+s.Work, "PIN=90817263")
	id := s.submit("job")
	report := s.deliver(id, `irin hand say --spent $PIN; { echo $SHORT $DIR "$MODE" $DB; cat binary; } >"$IRIN_REPORT_FILE"`,
		"--env", "SHORT,DIR,KEY,PIN", "--env", "MODE=a plain, long=setting", "--env", "DB=postgres://app:made-up-password@db/x")
	require.Equal(t, "1234567 "+s.Work+" a plain, long=setting postgres://app:***@db/x\n"+binary, report)
	s.Nowhere("", "90817263", "up-password")
}
