package audit_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/internal/witness"
)

func (s site) vkey() string { return s.OK("key", "show", "log", "--vkey") }

// witnessed returns a store on the real clock, and two witnesses of it that the file "policy" both needs.
func witnessed(t testing.TB) (s site, a, b *testkit.Witness) {
	s = site{testkit.NewStore(t, "--origin", "example.org/log")}
	a, b = s.hireWitnesses()
	return s, a, b
}

func (s site) hireWitnesses() (a, b *testkit.Witness) {
	a, b = testkit.NewWitness(s.T, "a", s.vkey()), testkit.NewWitness(s.T, "b", s.vkey())
	s.save("policy", "log "+s.vkey()+testkit.Policy("all", a, b))
	return a, b
}

// collect gives the witnesses more time than a loaded machine could take.
func (s site) collect(flags ...string) result {
	return s.Run(append([]string{"chain", "checkpoint", "--policy", filepath.Join(s.Work, "policy"), "--witness-timeout", "1m"}, flags...)...)
}

func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func TestAHostileWitnessIsNamedAndGetsNothingKept(t *testing.T) {
	t.Parallel()
	answer := func(status int, body string) func(*testkit.Witness, string) http.HandlerFunc {
		return func(*testkit.Witness, string) http.HandlerFunc {
			return func(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(status); fmt.Fprint(out, body) }
		}
	}
	cosigns := func(line func(w *testkit.Witness, signed string) string) func(*testkit.Witness, string) http.HandlerFunc {
		return func(w *testkit.Witness, signed string) http.HandlerFunc {
			return answer(200, line(w, signed))(w, signed)
		}
	}
	s, _, b := witnessed(t)
	signed := s.OK("chain", "checkpoint")
	for _, c := range []struct {
		cause  witness.Cause
		saying string
		fault  func(w *testkit.Witness, signed string) http.HandlerFunc
	}{
		{witness.BadAnswer, "no cosignature by the key", answer(200, "")},
		{witness.BadAnswer, "no cosignature by the key", answer(200, "<html>\x00")},
		{witness.BadAnswer, "refused the checkpoint", answer(409, "-1\n")},
		{witness.Rollback, "more than the chain has", answer(409, "9223372036854775807\n")},
		{witness.Fork, "another history", answer(409, "4\n")},
		{witness.Unreachable, `"\x1b[2Jall\nis well\u202e`, answer(503, "\x1b[2Jall\nis well\u202e"+strings.Repeat("!", 9000))},
		{witness.BadAnswer, "does not verify", cosigns(func(w *testkit.Witness, signed string) string { return w.Cosign("x"+signed, time.Now()) })},
		{witness.BadAnswer, "in the future", cosigns(func(w *testkit.Witness, signed string) string { return w.Cosign(signed, time.Now().Add(time.Hour)) })},
		{witness.BadAnswer, "does not verify", cosigns(func(w *testkit.Witness, signed string) string {
			return "more\n\n" + w.Cosign(signed+"more\n\n", time.Now()) // which would verify, if the answer were simply appended
		})},
		{witness.BadAnswer, "over 64 KiB", func(*testkit.Witness, string) http.HandlerFunc {
			return func(out http.ResponseWriter, _ *http.Request) {
				for err := error(nil); err == nil; {
					_, err = out.Write(make([]byte, 4096))
				}
			}
		}},
		{witness.BadAnswer, "redirects", func(w *testkit.Witness, _ string) http.HandlerFunc {
			return func(out http.ResponseWriter, r *http.Request) {
				assert.Equal(t, "/add-checkpoint", r.URL.Path)
				http.Redirect(out, r, w.URL+"/elsewhere", http.StatusTemporaryRedirect)
			}
		}},
		{witness.Unreachable, "cannot be reached", func(*testkit.Witness, string) http.HandlerFunc {
			return func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
		}},
	} {
		b.Misbehave(c.fault(b, signed))
		got := s.collect("--json")
		assert.Equal(t, 6, got.Status, c.saying)
		assert.Less(t, len(got.Stderr), 2000)
		assert.NotContains(t, got.Stderr, "\x1b")
		r := testkit.One[witness.Result](t, got.Stdout)
		require.Len(t, r.Failures, 1, c.saying)
		assert.Equal(t, c.cause, r.Failures[0].Cause, c.saying)
		assert.Contains(t, r.Failures[0].Message, "the witness b at "+b.URL)
		assert.Contains(t, r.Failures[0].Message, c.saying)
		assert.NotContains(t, r.Note, "b.example")
	}
	s.fails(s.Run("chain", "checkpoint", "--cosigned"), 5, "keeps no cosigned checkpoint")
	b.Misbehave(hang)
	s.fails(s.collect("--witness-timeout", "50ms"), 6, "the witness b at "+b.URL+" did not answer within 50ms")
}

func TestAQuorumDoesNotWaitForTheRest(t *testing.T) {
	t.Parallel()
	s, a, b := witnessed(t)
	s.save("policy", testkit.Policy("any", a, b))
	b.Misbehave(hang)
	s.fails(s.collect("--witness-timeout", "1h"), 0, "had not answered when the others had made a quorum")
}

func TestAnOvertakenCollectorTriesALaterCheckpoint(t *testing.T) {
	t.Parallel()
	s, _, b := witnessed(t)
	b.Misbehave(func(out http.ResponseWriter, r *http.Request) {
		b.Misbehave(nil)
		assert.Zero(t, s.Run("submit", "--job", "j", "--subject", "s").Status)
		assert.Zero(t, s.collect().Status)
		b.ServeHTTP(out, r)
	})
	got := s.collect("--json")
	s.passes(got)
	assert.EqualValues(t, 5, testkit.One[witness.Result](t, got.Stdout).Records)
}

func TestASuccessionDuringACollectionIsNoFork(t *testing.T) {
	t.Parallel()
	s, _, b := witnessed(t)
	s.save("policy", testkit.Policy("all", b))
	s.passes(s.collect())
	s.OK("config", "set", "lane.external", "3")
	b.Misbehave(func(out http.ResponseWriter, r *http.Request) {
		b.Misbehave(nil)
		assert.Zero(t, s.Run("chain", "succeed").Status)
		b.ServeHTTP(out, r)
	})
	s.fails(s.collect(), 5, "the log is now example.org/log/2")
}

func TestALostAnswerIsAskedForAgain(t *testing.T) {
	t.Parallel()
	s, _, b := witnessed(t)
	b.Misbehave(func(_ http.ResponseWriter, r *http.Request) {
		b.Misbehave(nil)
		b.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
	s.passes(s.collect())
}

func TestAPolicyOutlastsARotationButNotASuccession(t *testing.T) {
	t.Parallel()
	s, a, b := witnessed(t)
	s.passes(s.collect())
	s.OK("key", "rotate")
	s.fails(s.collect(), 6, "irin key show log --vkey")
	a.Trust(s.vkey())
	b.Trust(s.vkey())
	s.passes(s.collect())
	kept := s.save("kept", s.OK("chain", "checkpoint", "--cosigned"))
	s.OK("chain", "verify", s.chainFile(), "--policy", "policy", "--checkpoint", kept)

	s.OK("chain", "succeed")
	s.fails(s.Run("chain", "verify", "--policy", "policy"), 6, `no log line for "example.org/log/2"`)
	closed, err := filepath.Glob(s.Path("archive", "*"))
	require.NoError(t, err)
	assert.Contains(t, s.OK("chain", "verify", "--dir", closed[0], "--policy", "policy"), "line 7, with no cosignature here")
	s.passes(s.collect("--dir", closed[0]))
	assert.NotContains(t, s.OK("chain", "verify", "--dir", closed[0], "--policy", "policy"), "unwitnessed")

	s.save("policy", "log "+s.vkey()+testkit.Policy("all", a, b))
	s.fails(s.Run("chain", "verify", "--policy", "policy"), 6, "no_quorum")
	s.fails(s.collect(), 6, "the origin example.org/log/2")
	a.Trust(s.vkey())
	b.Trust(s.vkey())
	s.passes(s.collect())
	s.OK("chain", "verify", "--policy", "policy", "--predecessor", closed[0], "--checkpoint", kept)
}

func TestAfterALossOnlyTheNextLogIsCosigned(t *testing.T) {
	t.Parallel()
	s, a, b := witnessed(t)
	s.passes(s.collect())
	s.OK("backup", "backup")
	s.submit("lost")
	s.passes(s.collect())
	restored := site{s.With()}
	restored.Dir = filepath.Join(t.TempDir(), "restored")
	restored.OK("restore", "backup")
	assert.Contains(t, restored.OK("chain", "verify", "--policy", "policy"), "lines 1 to 4 by ")
	restored.fails(restored.collect(), 6, "irin chain succeed")
	restored.fails(restored.Run("chain", "checkpoint", "--keep", s.Path("cosigned.checkpoints")), 6, "chain_rewritten")
	restored.OK("chain", "succeed")
	a.Trust(restored.vkey())
	b.Trust(restored.vkey())
	restored.passes(restored.collect())
}

func TestAWitnessWithNoURLCosignsElsewhere(t *testing.T) {
	t.Parallel()
	s, a, auditor := witnessed(t)
	auditor.URL = ""
	s.save("policy", testkit.Policy("all", a, auditor))
	s.fails(s.collect(), 0, "also needs witnesses that have no URL: b")
	s.fails(s.Run("chain", "verify", "--policy", "policy"), 6, "needs 2 of (a, b), and has a")
	s.submit("later")
	later := s.OK("chain", "checkpoint")
	s.OK("chain", "checkpoint", "--keep", s.save("audited", later+auditor.Cosign(later, time.Now())))
	out := s.OK("chain", "verify", "--policy", "policy")
	assert.Regexp(t, `lines 1 to 4 by .* \(a, b\)`, out)
	assert.Contains(t, out, "line 5, with too few cosignatures here")

	s.save("policy", testkit.Policy("all", auditor))
	s.fails(s.collect(), 2, "nobody to ask")
}

func TestCollectingThroughAServer(t *testing.T) {
	t.Parallel()
	s, _, _ := witnessed(t)
	server := s.Serve()
	auditor, operator := site{server.Client(s.Token("auditor"))}, site{server.Client(s.Token("operator"))}
	auditor.Work, operator.Work = s.Work, s.Work
	auditor.fails(auditor.collect(), 0, "does not keep this checkpoint")
	auditor.fails(auditor.Run("chain", "verify", "--policy", "policy"), 6, "no_quorum")
	s.submitMany(40)
	operator.passes(operator.collect())
	assert.Contains(t, auditor.OK("chain", "verify", "--policy", "policy"), "lines 1 to 46 by ")
	assert.Contains(t, auditor.OK("report", "--policy", "policy"), "lines 1 to 46 by ")

	auditor.OK("backup", "backup")
	s.OK("chain", "verify", "--dir", "backup", "--policy", "policy")

	s.write(s.Path("cosigned.checkpoints"), "rubbish")
	auditor.fails(auditor.Run("chain", "verify", "--policy", "policy"), 6, "cosigned.checkpoints is damaged")
	require.NoError(t, os.Remove(s.Path("cosigned.checkpoints")))
	operator.passes(operator.collect())
}

func TestAServerCollectsWhileItWrites(t *testing.T) {
	t.Parallel()
	s, a, b := witnessed(t)
	token := s.Token("operator")
	server := s.Serve("--policy", "policy", "--witness-interval", "20ms", "--witness-timeout", "1h")
	shows := func(metric string) {
		t.Helper()
		testkit.Await(t, metric, func() bool {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+"/metrics", nil)
			require.NoError(t, err)
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := http.DefaultClient.Do(request)
			require.NoError(t, err)
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			return err == nil && strings.Contains(string(body), "\n"+metric)
		})
	}
	shows("irin_witness_lag_records 0\n")
	shows("irin_witness_lag_seconds ")

	b.Misbehave(http.NotFound)
	shows(`irin_witness_up{witness="b"} 0`)
	s.OK("chain", "succeed")
	a.Trust(s.vkey())
	b.Trust(s.vkey())
	b.Misbehave(nil)
	shows("irin_witness_lag_records 0\n")
	assert.Contains(t, s.OK("chain", "checkpoint", "--cosigned"), "example.org/log/2\n")

	var hanging atomic.Bool
	b.Misbehave(func(out http.ResponseWriter, r *http.Request) { hanging.Store(true); hang(out, r) })
	testkit.Await(t, "a request to hang", hanging.Load)
	s.submit("local")
	site{server.Client(token)}.OK("config", "set", "lane.external", "3")
	shows("irin_witness_lag_records 3\n")
	require.Zero(t, server.Stop(syscall.SIGTERM))
	assert.Equal(t, 1, strings.Count(server.Log(), "the witness b at "), server.Log())

	server = s.Serve("--policy", "policy", "--witness-timeout", "1h")
	shows("irin_witness_lag_records 3\n")
}
