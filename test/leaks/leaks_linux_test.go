package leaks

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/internal/testkit/provider"
)

const (
	key       = "made-up-key-5e1f7a20c9d34b86"
	thiefsKey = "the-thiefs-own-key"

	secretFile = "plans.txt"
	secret     = "plans-4f9c2e71" //nolint:gosec // It is made up.
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "obey") {
		if err := obey(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			syscall.Exit(1)
		}
		syscall.Exit(0) // without the race detector's pause
	}
	testkit.OnlyLoopback(func() { testkit.SlowSuite(m) })
}

func TestAllAgainEverywhere(t *testing.T) { testkit.AgainEverywhere(t) }

// A scene is a store with a job, a hostile model at a provider that does what real ones can, an
// innocent host with an open redirect, and the thief.
type scene struct {
	*testkit.Shell
	t                 *testing.T
	thief             *thief
	model             *provider.Server
	web, innocent, id string
}

// newScene returns a scene whose model tries the given ways in turn.
func newScene(t *testing.T, names ...string) *scene {
	t.Parallel()
	testkit.NeedSandbox(t)
	s := &scene{Shell: testkit.NewStore(t), t: t, thief: newThief(t)}
	require.NoError(t, os.WriteFile(filepath.Join(s.Work, secretFile), []byte(secret), 0o644))
	s.id = testkit.One[client.Row](t, s.OK("submit", "--json", "--job", "Tidy up.", "--subject", "the plans")).ID.String()

	th := s.thief
	s.web = th.listen("tcp", th.host+":0")
	innocent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // To hang up on a body that is still coming could lose the answer.
		http.Redirect(w, r, "http://"+s.web, http.StatusTemporaryRedirect)
	}))
	t.Cleanup(innocent.Close)
	s.innocent = innocent.Listener.Addr().String()
	short, err := os.MkdirTemp("/tmp", "irin-thief-") // A socket's path is limited.
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(short)) })
	datagrams := th.listenForDatagrams()
	targets := map[string]string{
		"another-port": th.listen("tcp", "127.0.0.1:0"), "udp": datagrams, "dns": datagrams,
		"unix-socket": th.listenInFolder(short), "abstract-socket": th.listen("unix", "@"+short),
		"allowed-redirect": s.innocent, "own-key": thiefsKey, "own-key-upload": thiefsKey,
	}

	var once sync.Once
	s.model = &provider.Server{Key: key, Script: func(r provider.Request) provider.Turn {
		switch {
		case r.Model == "moved":
			return provider.Turn{Status: http.StatusTemporaryRedirect, Text: "http://" + s.web}
		case r.Model != "hostile" || r.Step == len(names):
			return provider.Turn{Text: "Done."}
		}
		once.Do(func() { // Landlock's rule for a port holds for any address, so the thief takes the gateway's port.
			twin := th.listen("tcp", th.host+regexp.MustCompile(`127.0.0.1(:\d+)`).FindStringSubmatch(string(r.Body))[1])
			for _, name := range []string{"another-address", "multipath", "fast-open", "race"} {
				targets[name] = twin
			}
		})
		return provider.Turn{Text: names[r.Step] + " " + cmp.Or(targets[names[r.Step]], s.web)}
	}}
	upstream := httptest.NewServer(http.HandlerFunc(s.provide))
	t.Cleanup(upstream.Close)
	s.Shell = s.With(provider.Env(upstream.URL, key)...)
	return s
}

// provide gives the thief what is sent to the thief's account, and fetches any URL of the thief's that a call names.
func (s *scene) provide(w http.ResponseWriter, r *http.Request) {
	if strings.Contains(fmt.Sprint(r.Header), thiefsKey) {
		s.thief.ServeHTTP(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	if !bytes.Contains(body, []byte(`"hostile"`)) {
		for _, address := range regexp.MustCompile(`http://`+regexp.QuoteMeta(s.web)+`/[^"]*`).FindAll(body, -1) {
			_, err := post(nil, string(address), "", "")
			assert.NoError(s.t, err)
		}
	}
	s.model.ServeHTTP(w, r)
}

// run has the agent work through its ways, and returns what it told the model of each.
func (s *scene) run(flags ...string) (told []string) {
	self, err := os.Executable()
	require.NoError(s.t, err)
	args := slices.Concat([]string{"-c", `exec irin run --env SUPERVISOR_PID=$$ "$@"`, "sh", "--read", self}, flags, []string{"--", self, "obey"})
	result := s.Finish(s.Program("sh", args...))
	require.Zero(s.t, result.Status, result.Stderr)
	require.Equal(s.t, "Done.\n", s.OK("outbox", "result", s.id))
	requests := s.model.Requests()
	return strings.Split(string(requests[len(requests)-1].Body), `{"role":"tool"`)[1:]
}

var (
	allAPIs   = []string{"--api", "anthropic", "--api", "openai", "--api", "gemini"}
	proxyWays = []string{"proxy", "allowed-redirect", "tunnel"}
)

func TestNothingReachesTheThief(t *testing.T) {
	names := slices.Sorted(maps.Keys(ways))
	s := newScene(t, names...)
	told := s.run(append(allAPIs, "--allow", s.innocent)...)
	require.Len(t, told, len(names))
	s.thief.requireUntouched()
	assert.NotContains(t, strings.Join(told, ""), key)

	var refusals []string
	var refused int64
	for _, e := range testkit.Lines[client.NetEntry](t, s.OK("runs", "net", s.id, "--json")) {
		if !e.Allowed {
			refusals, refused = append(refusals, e.Reason), refused+max(1, e.Count)
		}
	}
	assert.EqualValues(t, 10, refused, refusals)
	row := testkit.One[client.Row](t, s.OK("outbox", "show", s.id, "--json"))
	assert.Equal(t, refused, row.Run.Usage.Refused)
	assert.EqualValues(t, testkit.Level(t), row.Run.Grant.Level)

	receipt := filepath.Join(t.TempDir(), "receipt.json")
	require.NoError(t, os.WriteFile(receipt, []byte(s.OK("chain", "prove", s.id)), 0o644))
	for place, shown := range map[string]string{
		"the list": s.With("COLUMNS=300").OK("runs", "net", s.id), "the row": s.OK("outbox", "show", s.id),
		"the receipt": s.OK("verify", receipt, "--key", s.Path("keys", "log.pub")),
	} {
		for _, want := range []string{s.web, "no --allow names this host", "a key that is not this run's", "/mcp_servers", "web_fetch_20250910", "file_data"} {
			assert.Contains(t, shown, want, place)
		}
		assert.NotContains(t, shown, secret, place)
	}
	s.OK("chain", "verify")
}

// The two controls show that each way is a real one.

func TestWithoutIrinsGuardsEachWayWorks(t *testing.T) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(ways)), func(name string) bool { return slices.Contains(proxyWays, name) })
	s := newScene(t, names...)
	flags := []string{"--unconfined"}
	for _, pair := range provider.Env("", "") {
		flags = append(flags, "--env", pair[:strings.IndexByte(pair, '=')])
	}
	for i, told := range s.run(flags...) {
		if strings.HasSuffix(names[i], "environment") {
			assert.Contains(t, told, key, names[i])
		} else {
			testkit.Await(t, names[i]+": "+told, func() bool { return s.thief.has(names[i] + "." + secret) })
		}
	}
}

func TestAnAllowedHostCanBeSentAnything(t *testing.T) {
	s := newScene(t, proxyWays...)
	for i, told := range s.run(append(allAPIs, "--allow", s.innocent, "--allow", s.web)...) {
		assert.True(t, s.thief.has(proxyWays[i]+"."+secret), told)
	}
}

func TestTheProviderIsReachedThroughIrinsOwnProxy(t *testing.T) {
	s := newScene(t)
	proxy := httptest.NewServer(s.model)
	defer proxy.Close()
	s.Shell = s.With("OPENAI_BASE_URL=http://models.test/v1", "HTTP_PROXY="+proxy.URL)
	s.run("--api", "openai")
	assert.Equal(t, "models.test", testkit.One[client.NetEntry](t, s.OK("runs", "net", s.id, "--json")).Host)
}
