// Package producer_test holds the producer to its promises: no council call but through the gates,
// and no more spend than is stated.
package producer_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/testkit"
)

var (
	morning = time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC)

	dispatcherOn = "WATCH_DISPATCHER_ENABLED=1"
	bootGate     = []string{"WATCH_PRODUCER_ENABLED=1", "EXECUTION_MODE=LIVE", "WATCH_DISPATCHER_GATEWAY_KEY=gateway-secret"}
)

// A site is a test store whose clock stands still, and an operator's shell.
type site struct {
	*testkit.Shell
	t *testing.T
}

// newSite returns a site with every gate closed. Its chain must pass an audit when the test ends.
func newSite(t *testing.T) site {
	t.Helper()
	s := site{testkit.NewShell(t), t}.after(0)
	s.OK("init", "--test", "--tenant", "acme")
	s.write("reply", proposal("disk"))
	t.Cleanup(func() { s.OK("chain", "verify") })
	return s
}

func (s site) with(env ...string) site { return site{s.With(env...), s.t} }

// after returns the site as a process sees it whose clock is d past the morning.
func (s site) after(d time.Duration) site {
	return s.with("IRIN_NOW=" + morning.Add(d).Format(time.RFC3339Nano))
}

func (s site) write(name, content string) {
	s.t.Helper()
	require.NoError(s.t, os.WriteFile(filepath.Join(s.Work, name), []byte(content), 0o600))
}

func (s site) set(key, value string) site {
	s.t.Helper()
	s.OK("config", "set", "--", key, value)
	return s
}

func (s site) enroll(keyType string) *testkit.SecurityKey {
	s.t.Helper()
	key := testkit.NewSecurityKey(s.t, keyType)
	s.write("token.pub", key.Text()+" operator@desk\n")
	s.OK("arm", "enroll", "token.pub")
	return key
}

func (s site) confirm(signature string, flags ...string) testkit.Result {
	return s.Pipe(signature, append([]string{"arm", "confirm"}, flags...)...)
}

func (s site) arm(key *testkit.SecurityKey) site {
	s.t.Helper()
	succeeded(s.t, s.confirm(key.Answer(s.OK("arm", "stage"))))
	return s
}

func (s site) armed() site { return s.arm(s.enroll(ssh.KeyAlgoSKED25519)) }

func (s site) spend() client.Producer {
	s.t.Helper()
	return testkit.One[client.Producer](s.t, s.OK("spend", "--json"))
}

func (s site) escalations() []client.Escalation {
	s.t.Helper()
	return testkit.Lines[client.Escalation](s.t, s.OK("escalation", "list", "--json"))
}

func (s site) directives() []client.Row {
	s.t.Helper()
	return testkit.Lines[client.Row](s.t, s.OK("outbox", "list", "--json"))
}

// records returns the bodies of one kind that are on the chain in dir.
func records[B interface{ Kind() string }](t *testing.T, dir string) (bodies []B) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, chain.ChainFile))
	require.NoError(t, err)
	for line := range bytes.Lines(data) {
		r, err := chain.Parse(bytes.TrimSuffix(line, []byte("\n")))
		require.NoError(t, err)
		var body B
		if r.Kind == body.Kind() {
			require.NoError(t, json.Unmarshal(r.Body, &body))
			bodies = append(bodies, body)
		}
	}
	return bodies
}

// proposal returns a valid answer to an escalation of the tenant acme.
func proposal(id string) string {
	return fmt.Sprintf(`{"schema":"irin.directive.proposal.v1","authority":"recommend","verdict":"Act","in_response_to":%q,`+
		`"rationale":"It fired.","job":"Look.","stop_condition":"Seen.","return_expectation":"A figure.",`+
		`"scope":{"tenant":"acme","subject":"host-3","allowed_actions":["read"]}}`+"\n", id)
}

func succeeded(t *testing.T, result testkit.Result) testkit.Result {
	t.Helper()
	require.Zero(t, result.Status, result.Stderr)
	return result
}

func refused(t *testing.T, result testkit.Result, code fault.Code) {
	t.Helper()
	assert.Contains(t, result.Stderr, "irin: "+string(code)+": ")
	assert.Equal(t, code.Exit(), result.Status, result.Stderr)
}
