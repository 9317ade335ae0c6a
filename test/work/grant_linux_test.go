package work

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// install makes the executable script job in the working folder, and returns its hash.
func (s *site) install(script string) chain.Hash {
	s.t.Helper()
	script = "#!/bin/sh\n" + script + "\n"
	// A file written by this process could be busy, open in a child that was forked meanwhile.
	s.Start(s.Program("sh", "-c", `printf %s "$0" >job; chmod +x job`, script)).Exits(0)
	return chain.Sum([]byte(script))
}

func TestAReceiptSaysWhatRanWithWhatRightsAndWhoVouches(t *testing.T) {
	localAndRemote(t, func(t *testing.T, s *site) {
		const key = "made-up-key-5f1d8c0b7a2e4d93"
		s.worker = s.worker.With("KEY=" + key)
		sum, data := s.install("echo done"), s.write("../data/table", "")
		id := s.submit("job")
		s.command("run", "--workspace", "--check", "true", "--read", data, "--env", "KEY", "--env", "MODE=fast",
			"--memory", "1.5G", "--disk", "500MiB", "--processes", "256", "--", "./job", "--token="+key, "two words").Exits(0)

		run := s.ended(id, record.Delivered)
		args, err := os.ReadFile(s.Path("evidence", run.Grant.Args.SHA256.String()))
		require.NoError(t, err)
		assert.JSONEq(t, `["--token=***","two words"]`, string(args))
		assert.Equal(t, &client.Grant{
			Program: filepath.Join(s.Work, "job"), ProgramSHA256: sum, Args: run.Grant.Args, Dir: s.Work, Read: []string{s.Work, data},
			Env: []string{"KEY", "MODE"}, Workspace: true, Check: "true", Level: client.Level(testkit.Level(t)),
			Limits: client.Resources{Memory: 3 << 29, Disk: 500 << 20, Processes: 256},
		}, run.Grant)

		receipt := s.write("../receipt", s.OK("chain", "prove", id))
		shown := s.OK("verify", receipt, "--key", s.Path("keys", "log.pub"))
		for _, fact := range []string{run.Grant.Program, sum.String(), data, "KEY", testkit.Level(t), "an enrolled worker key vouches"} {
			assert.Contains(t, shown, fact)
		}
	})
}

func TestTheGrantIsRecordedBeforeTheCommandStartsAndFollowsItsProgram(t *testing.T) {
	s := newSite(t)
	first, id := s.install("true"+forever), s.submit("job")
	pool := s.command("pool", "--", "./job")
	s.awaitStart(id)
	assert.Equal(t, first, s.row(id).Run.Grant.ProgramSHA256)
	s.OK("outbox", "cancel", id)

	second, id := s.install("TRUE"+forever), s.submit("job") // the same file, with the same size
	s.awaitStart(id)
	assert.Equal(t, second, s.row(id).Run.Grant.ProgramSHA256)
	pool.Signal(syscall.SIGTERM).Exits(0)
}

func TestTheGrantHasTheProgramAsAnEarlierStepLeftIt(t *testing.T) {
	s := newSite(t)
	s.install(`sha256sum <"$0"`)
	s.deliver(s.submit("job", "--queue", "q"), "echo true >>job", "--workspace")
	id := s.submit("job", "--queue", "q")
	s.command("run", "--workspace", "--", "./job").Exits(0)
	assert.Contains(t, s.OK("outbox", "result", id), s.row(id).Run.Grant.ProgramSHA256.String())
}

func TestALongPreparationKeepsTheLeaseAndIsNotSilence(t *testing.T) {
	s := newSite(t)
	server, err := url.Parse(s.Serve().URL)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(server)
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // A worker hangs up on its last long poll.
	// The last step of the preparation is held up until the first renewal, which takes 10 s.
	var renewals atomic.Int64
	renewed := make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/grant") {
			select {
			case <-renewed:
			case <-t.Context().Done():
			}
		}
		forward.ServeHTTP(w, r)
		if strings.HasSuffix(r.URL.Path, "/heartbeat") && renewals.Add(1) == 1 {
			close(renewed)
		}
	}))
	t.Cleanup(slow.Close)
	s.through(slow.URL)
	assert.Equal(t, "one\n", s.deliver(s.submit("job", "--silence", "9s"), "cat notes.txt", "--workspace"))
}
