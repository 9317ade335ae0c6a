package work

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestAPoolPausesInAnOutageAndGoesOnAfterIt(t *testing.T) {
	s := newSite(t)
	for range 3 {
		s.submit("false", "--max-attempts", "1")
	}
	pool := s.start("pool", "$IRIN_JOB")
	testkit.Await(t, "the pool to pause", func() bool { return strings.Contains(pool.Printed(), "pauses for 5s") })
	var lastFailure int64
	for _, run := range testkit.Lines[client.RunRow](t, s.OK("runs", "list", "--json")) {
		lastFailure = max(lastFailure, *run.ClosedAtMS)
	}
	// The hands tell the time, since a claim that was waiting may be made just before the pause ends.
	for _, id := range []string{s.submit("date +%s%3N"), s.submit("date +%s%3N")} {
		s.OK("outbox", "wait", id)
		assert.GreaterOrEqual(t, testkit.One[int64](t, s.OK("outbox", "result", id)), lastFailure+5000)
		assert.EqualValues(t, 1, s.row(id).Attempts)
	}
	pool.Signal(syscall.SIGTERM).Exits(0)
}

func TestBadJobsAmongGoodOnesDoNotPauseAPool(t *testing.T) {
	s := newSite(t)
	s.OK("config", "set", "retry.delay", "10ms")
	s.submit("false")
	s.submit("false")
	for range 4 {
		s.submit("true")
	}
	printed := s.start("pool", "$IRIN_JOB", "--drain").Exits(7)
	assert.NotContains(t, printed, "pauses")
	assert.Equal(t, 10, strings.Count(printed, "exit status 1"))
	assert.Contains(t, printed, "2 directives went undelivered")
}

func TestAFailureOfTheMachineUsesNoAttemptAndStopsAPool(t *testing.T) {
	localAndRemote(t, func(t *testing.T, s *site) {
		ids := []string{s.submit("job"), s.submit("job"), s.submit("job")}
		// A file written by this process could be busy, open in a child that was forked meanwhile.
		s.Start(s.Program("install", s.write("text", "#!/no/such/interpreter\n"), "program")).Exits(0)
		for _, verb := range []string{"run", "pool"} {
			assert.Contains(t, s.command(verb, "--", "./program").Exits(1), "cannot run")

			noScratch := *s
			noScratch.worker = s.worker.With("TMPDIR=/no/such/folder")
			assert.Contains(t, noScratch.start(verb, "true").Exits(1), "/no/such/folder")
		}
		for _, id := range ids {
			s.untouched(id)
		}
	})
}

func TestATerminalShowsOutputAsItComes(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	const line = `irin run -- sh -c 'printf "a \033[2J\033]0;title\007 b\n"; printf "no end of line" >&2; sleep 600'`
	terminal := s.Start(s.worker.Program(testkit.Need(t, "script"), "-qec", line, "/dev/null"))
	testkit.Await(t, "the output to be shown", func() bool {
		return strings.Contains(terminal.Printed(), "no end of line") && strings.Contains(terminal.Printed(), " b")
	})
	assert.Equal(t, client.Claimed, s.row(id).Status)
	s.OK("outbox", "cancel", id)
	shown := terminal.Exits(7)
	assert.Contains(t, shown, `a \x1b[2J\x1b]0;title\a b`)
	assert.NotContains(t, shown, "\x1b")
}

func TestBadFlagsClaimNothing(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	for want, flags := range map[string][]string{
		"such as 500M or 2G": {"--memory", "lots"},
		"with a unit":        {"--disk", "500"},
		"is 0G":              {"--disk", "0G"},
		"under 8192T":        {"--memory", "99999999999T"},
		"above zero":         {"--processes", "0"},
		"needs --workspace":  {"--check", "true"},
		"no such file":       {"--within", "missing"},
		"is not a folder":    {"--within", "notes.txt"},
		"do not go together": {"--workspace", "--unconfined"},
	} {
		assert.Contains(t, s.run("true", flags...).Exits(2), want)
	}
	s.worker.Work = filepath.Dir(s.Work)
	assert.Contains(t, s.run("true", "--workspace").Exits(2), "home folder")
	s.untouched(id)
}
