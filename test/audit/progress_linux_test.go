package audit_test

import (
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// longWork is how long a command is held up, which is longer than irin waits before it shows progress.
const longWork = 250 * time.Millisecond

// onTerminalAndPipe gives run a command line twice, and expects a meter, then wiped, only on the terminal.
func onTerminalAndPipe(s site, line, meter string, run func(program string, args ...string) result) {
	terminal := run(testkit.Need(s.T, "script"), "-qec", line, "/dev/null")
	s.passes(terminal)
	assert.Regexp(s.T, "^(\r"+meter+`: \d+%)+\r\x1b\[K\w`, terminal.Stdout)
	pipe := run("sh", "-c", line)
	s.passes(pipe)
	assert.Empty(s.T, pipe.Stderr)
}

func TestALongAuditShowsProgress(t *testing.T) {
	t.Parallel()
	s := newSite(t, "progress")
	checkpoint, slow := s.OK("chain", "checkpoint"), s.Work+"/slow"
	require.NoError(t, syscall.Mkfifo(slow, 0o600))
	onTerminalAndPipe(s, "irin chain verify --checkpoint slow", "verifying", func(program string, args ...string) result {
		go func() {
			// This open returns once irin has started its work.
			if file, err := os.OpenFile(slow, os.O_WRONLY, 0); err == nil {
				defer file.Close()
				time.Sleep(longWork)
				_, _ = file.WriteString(checkpoint)
			}
		}()
		return s.Finish(s.Program(program, args...))
	})
}

func TestALongRebuildShowsProgress(t *testing.T) {
	t.Parallel()
	s := newSite(t, "progress")
	f, filler := s.forge(), record.Body(&record.Config{Key: "lane.internal", Value: "2"})
	f.Seal(slices.Repeat([]record.Body{filler}, 20_000)...)
	f.Seal(filler)
	onTerminalAndPipe(s, "irin status", "indexing the chain", func(program string, args ...string) result {
		require.NoError(t, os.RemoveAll(s.Path("index.db")))
		holdUp := sync.OnceFunc(func() { time.Sleep(longWork) })
		got, _ := s.Intercept(s.Program(program, args...), func(_ int, call testkit.Call) error {
			if strings.HasPrefix(call.Path, s.Dir) {
				holdUp()
			}
			return nil
		})
		return got
	})
}
