// Package witnesses_test has the real litewitness and omniwitness cosign irin's checkpoints. It is a
// module of its own, so that they are not among irin's dependencies. `make test-witnesses` runs it.
package witnesses_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
	collector "github.com/irin/irin/internal/witness"
	"github.com/irin/irin/verify"
)

func TestMain(m *testing.M) { testkit.OnlyLoopback(func() { m.Run() }) }

// A relay stands before a witness. It notes each status, and can lose an answer.
type relay struct {
	mu       sync.Mutex
	statuses []int
	loseOK   bool // the next answer that has a cosignature
}

func (r *relay) serve(t *testing.T, address string) string {
	server := httptest.NewServer(&httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true},
		Rewrite:   func(p *httputil.ProxyRequest) { p.SetURL(&url.URL{Scheme: "http", Host: address}) },
		ModifyResponse: func(answer *http.Response) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.statuses = append(r.statuses, answer.StatusCode)
			if r.loseOK && answer.StatusCode == http.StatusOK {
				r.loseOK = false
				panic(http.ErrAbortHandler)
			}
			return nil
		},
	})
	t.Cleanup(server.Close)
	return server.URL
}

// take returns the statuses since it was last called, and says whether to lose the next cosignature.
func (r *relay) take(loseOK bool) (statuses []int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	statuses, r.statuses, r.loseOK = r.statuses, nil, loseOK
	return statuses
}

func TestRealWitnesses(t *testing.T) {
	if os.Getenv("IRIN_TEST_WITNESSES") == "" {
		testkit.Unavailable(t, "`make test-witnesses` builds the witnesses")
	}
	for name, start := range map[string]func(*testing.T) *witness{
		"litewitness":             litewitness,
		"omniwitness":             func(t *testing.T) *witness { return omniwitness(t, false) },
		"omniwitness with ML-DSA": func(t *testing.T) *witness { return omniwitness(t, true) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lifeOfALog(t, start(t))
		})
	}
}

func lifeOfALog(t *testing.T, w *witness) {
	sh, wire := testkit.NewStore(t, "--origin", "example.org/log"), new(relay)
	vkey := func() string { return strings.TrimSpace(sh.OK("key", "show", "log", "--vkey")) }
	witnesses := fmt.Sprintf("witness w %s %s\nquorum w\n", w.vkey, wire.serve(t, w.address))
	policy := filepath.Join(sh.Work, "policy")
	require.NoError(t, os.WriteFile(policy, []byte("log "+vkey()+"\n"+witnesses), 0o600))
	grow := func(sh *testkit.Shell, name string) { sh.Token("auditor", "--name", name) }
	collect := func(sh *testkit.Shell, status int) collector.Result {
		t.Helper()
		got := sh.Run("chain", "checkpoint", "--policy", policy, "--witness-timeout", "1m", "--json")
		require.Equal(t, status, got.Status, got.Stderr)
		return testkit.One[collector.Result](t, got.Stdout)
	}
	refused := func(sh *testkit.Shell, cause collector.Cause) {
		t.Helper()
		r := collect(sh, 6)
		assert.Equal(t, cause, r.Failures[0].Cause, r.Failures[0].Message)
		assert.Equal(t, 1, strings.Count(r.Note, "— "), "only the log has signed")
	}
	unwitnessed := func() int64 {
		return testkit.One[verify.Report](t, sh.OK("chain", "verify", "--policy", policy, "--json")).Witnessed.Unwitnessed
	}

	refused(sh, collector.UnknownLog)
	w.trust("example.org/log", vkey())
	collect(sh, 0)
	fork := sh.With()
	fork.Dir = filepath.Join(t.TempDir(), "fork")
	w.run("cp", "-Rp", sh.Dir, fork.Dir)

	grow(sh, "one")
	wire.take(false)
	collect(sh, 0)
	assert.Equal(t, []int{409, 200}, wire.take(true), "it learns the witness's size, and proves from there")
	grow(sh, "two")
	collect(sh, 0)
	assert.Equal(t, []int{409, 200, 409, 200}, wire.take(false), "the first cosignature was lost")
	assert.Zero(t, unwitnessed())

	grow(fork, "other")
	refused(fork, collector.Rollback)
	grow(fork, "as-long")
	refused(fork, collector.Fork)
	grow(fork, "longer")
	refused(fork, collector.Fork)

	sh.OK("key", "rotate")
	refused(sh, collector.UnknownLog)
	assert.Positive(t, unwitnessed())
	w.trust("example.org/log", vkey())
	collect(sh, 0)
	assert.Zero(t, unwitnessed())

	sh.OK("chain", "succeed")
	refused(sh, collector.UnknownLog)
	w.trust("example.org/log/2", vkey())
	require.NoError(t, os.WriteFile(policy, []byte("log "+vkey()+"\n"+witnesses), 0o600))
	collect(sh, 0)
	sh.Serve("--policy", policy, "--witness-interval", "20ms")
	grow(sh, "served")
	testkit.Await(t, "the server to have it cosigned", func() bool { return unwitnessed() == 0 })
}
