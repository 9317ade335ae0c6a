package producer_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/guard"
)

func TestACouncilsSecretsAreNowhere(t *testing.T) {
	t.Parallel()
	const key, gateway = "zq7Kx9Lm2Vb8Nw4Rt6Yp1Hs3Df5Gj0ZcQe8Ua2Io4Wk6Xn1Mv7Bl9Ty3", "Pr5Sd0FhJg2Cz4Aq6Eu8"
	padded := func(n int) string { return "head -c " + strconv.Itoa(n) + " /dev/zero | tr '\\0' .; " }
	for name, c := range map[string]struct{ council, shown string }{
		"the proposal":     {`sed "s/Look\./Use $KEY, $WATCH_DISPATCHER_GATEWAY_KEY/" reply`, "answered"},
		"a refusal":        {`sed "s/\"disk\"/\"$(printf %050d 0)$KEY\"/" reply`, "0***"},
		"the cost file":    {`echo "$KEY" >"$IRIN_COST_FILE"; cat reply`, `"***" is not a number`},
		"a clipped stderr": {`exec >&2; ` + padded(2*fence.MaxReply) + `echo "$KEY"; ` + padded(270) + `echo why; exit 1`, ".why"},
		"a clipped reply":  {padded(fence.MaxReply-20) + `echo "$KEY"; ` + padded(99), "over the limit"},
		"its last bytes":   {`printf %.20s "$KEY"; printf %.30s "$KEY" >&2; kill -9 $$`, "ends: ***"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := watchedSite(t).armed().with("KEY="+key, "WATCH_DISPATCHER_GATEWAY_KEY="+gateway)
			result := succeeded(t, s.once(c.council, "--env", "KEY"))
			assert.Contains(t, result.Stdout+result.Stderr, c.shown)
			s.Nowhere(result.Stdout+result.Stderr, key, gateway)
		})
	}
}

func TestAPaidReplyOutlastsABusyStore(t *testing.T) {
	t.Parallel()
	for _, made := range []bool{false, true} {
		t.Run("made="+strconv.FormatBool(made), func(t *testing.T) {
			t.Parallel()
			s := watchedSite(t).armed()
			remote := s.with("IRIN_SERVER="+s.Serve().Busy(made, "producer/settle"), "IRIN_TOKEN="+s.Token("operator"))
			result := succeeded(t, remote.once(costing("1"), "--sign-key="+s.Path("keys", "signer.pem")))
			assert.Contains(t, result.Stdout, "answered")
			assert.Equal(t, guard.Dollar, s.spend().Today)
			assert.Len(t, s.directives(), 1)
		})
	}
}

func TestAProducerUnderNohupOutlastsAHangUp(t *testing.T) {
	t.Parallel()
	s := freeSite(t)
	s.OK("sentinel", "add", "hangup", "--", "sh", "-c", `kill -HUP "$PRODUCER"`)
	succeeded(t, s.Finish(s.Program("sh", "-c", `PRODUCER=$$ exec nohup irin dispatch --once -- cat reply`)))
	require.Len(t, s.directives(), 1)
}
