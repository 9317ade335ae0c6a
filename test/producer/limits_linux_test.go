package producer_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

// detach leaves a process behind that has its own session and holds stdout, and goes on once it runs.
const detach = `exec 4>&1; read -r < <(setsid bash -c 'echo; exec sleep 3141 >&4' &); `

// processes returns those that run in the site's folder with a text in their command line.
func (s site) processes(text string, except ...int) (pids []int) {
	s.t.Helper()
	dirs, err := filepath.Glob("/proc/[0-9]*")
	require.NoError(s.t, err)
	work, err := filepath.EvalSymlinks(s.Work)
	require.NoError(s.t, err)
	for _, dir := range dirs {
		// Any of them may end while it is looked at.
		if cwd, _ := os.Readlink(dir + "/cwd"); cwd != work {
			continue
		}
		line, _ := os.ReadFile(dir + "/cmdline")
		if pid, _ := strconv.Atoi(filepath.Base(dir)); strings.Contains(string(line), text) && !slices.Contains(except, pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestCommandsAreBoundedAndLeaveNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, timeout, says string }{
		"ends":  {"exit 9", "5m", "exit status 9"},
		"hangs": {"sleep 3141", "1s", "it ran out of its 1s"},
		// Far longer than the test may take, so that only the limit on output can end it.
		"floods": {"head -c 1048577 /dev/zero; sleep 3141", "10m", "its output is over the limit"},
	} {
		t.Run("a council "+name, func(t *testing.T) {
			t.Parallel()
			s := freeSite(t)
			assert.Contains(t, succeeded(t, s.once(detach+c.script, "--timeout", c.timeout)).Stdout, c.says)
			assert.Empty(t, s.processes(""))
		})
		t.Run("a sentinel "+name, func(t *testing.T) {
			t.Parallel()
			s := freeSite(t)
			s.OK("sentinel", "add", "bad", "--timeout", c.timeout, "--", "bash", "-c", detach+"echo hot; "+c.script)
			assert.Contains(t, succeeded(t, s.once("cat reply")).Stderr, c.says)
			assert.Len(t, s.escalations(), 1, "the other sentinel is heard")
			assert.Empty(t, s.processes(""))
		})
	}
}

func TestACouncilDiesWithItsProducer(t *testing.T) {
	t.Parallel()
	s := freeSite(t)
	producer, pipe := s.stall(detach + "exec sleep 2718")
	require.NoError(t, pipe.Close())
	testkit.Await(t, "it has a stray child", func() bool { return len(s.processes("sleep\x003141")) == 1 })
	require.NoError(t, producer.Process.Kill())
	testkit.Await(t, "nothing is left", func() bool { return len(s.processes("")) == 0 })
}
