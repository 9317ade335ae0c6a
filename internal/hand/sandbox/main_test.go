package sandbox

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

// patience is how long a test waits for what should happen at once. It is less than any "sleep 60".
const patience = 45 * time.Second

// roles are the parts that the test binary can play besides running tests, by first argument.
var roles = map[string]func(args []string){}

func TestMain(m *testing.M) {
	Main()
	if len(os.Args) > 1 {
		if play, ok := roles[os.Args[1]]; ok {
			play(os.Args[2:])
			syscall.Exit(0)
		}
	}
	testkit.OnlyLoopback(func() { testkit.SlowSuite(m) })
}

func TestAgainEverywhere(t *testing.T) {
	t.Parallel()
	testkit.AgainEverywhere(t)
}

func hasNamespaces(t testing.TB) bool { return Level(testkit.Level(t)) == Namespaces }

func onlyAt(t testing.TB, level Level) {
	t.Helper()
	if Level(testkit.Level(t)) != level {
		t.Skipf("it is about the %s level", level)
	}
}

func self(t testing.TB) string {
	t.Helper()
	path, err := os.Executable()
	require.NoError(t, err)
	return path
}

func needProgram(t testing.TB, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skipf("%s is not installed", name)
	}
}

func needConfinement(t testing.TB) {
	t.Helper()
	if err := available(); err != nil {
		testkit.Unavailable(t, "%v", err)
	}
}

var available = sync.OnceValue(Available)

// bothKinds runs a test on a confined sandbox's policy and on an unconfined one's.
func bothKinds(t *testing.T, test func(*testing.T, *Policy)) {
	t.Helper()
	t.Run("confined", func(t *testing.T) { test(t, &Policy{}) })
	t.Run("unconfined", func(t *testing.T) { test(t, nil) })
}

// newSandbox opens a sandbox, and checks at the end of the test that it closes without a trace.
func newSandbox(t *testing.T, policy *Policy) *Sandbox {
	t.Helper()
	if policy != nil {
		needConfinement(t)
	}
	box, err := Open(policy)
	require.NoError(t, err)
	if policy != nil {
		require.EqualValues(t, testkit.Level(t), box.Level())
	}
	return closedAfterTest(t, box)
}

// everyKernel runs a test with the Landlock of this kernel, and with that of the oldest that has this level.
func everyKernel(t *testing.T, test func(t *testing.T, abi int)) {
	t.Helper()
	oldest := abiTruncate
	if hasNamespaces(t) {
		oldest = 0
	}
	t.Run("oldest kernel", func(t *testing.T) { test(t, oldest) })
	t.Run("this kernel", func(t *testing.T) { test(t, LandlockABI()) })
}

func sandboxWithABI(t *testing.T, abi int, policy *Policy) *Sandbox {
	t.Helper()
	needConfinement(t)
	box, err := open(setup{level: Level(testkit.Level(t)), landlockABI: abi, net: policy.Net}, policy)
	require.NoError(t, err)
	return closedAfterTest(t, box)
}

func closedAfterTest(t *testing.T, box *Sandbox) *Sandbox {
	t.Helper()
	box.KillAt(patience)
	t.Cleanup(func() {
		assert.NoError(t, box.Close())
		assert.NoDirExists(t, box.folder)
	})
	return box
}

func command(args ...string) Command {
	return Command{Args: args, Env: []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}}
}

func shell(script string, args ...string) Command {
	return command(append([]string{"sh", "-ec", script, "sh"}, args...)...)
}

// run returns how a command ended and all that it printed.
func run(t *testing.T, box *Sandbox, cmd Command) (Exit, string) {
	t.Helper()
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	require.NoError(t, box.Start(cmd))
	return wait(t, box), out.String()
}

func succeed(t *testing.T, box *Sandbox, cmd Command) string {
	t.Helper()
	exit, out := run(t, box, cmd)
	require.Equal(t, Exit{}, exit, out)
	return out
}

func wait(t *testing.T, box *Sandbox) Exit {
	t.Helper()
	exit, err := box.Wait()
	require.NoError(t, err)
	return exit
}

// start starts a command and returns its output, to be read as it comes.
func start(t *testing.T, box *Sandbox, cmd Command) *bufio.Reader {
	t.Helper()
	out, w := outputPipe(t)
	cmd.Stdout, cmd.Stderr = w, w
	require.NoError(t, box.Start(cmd))
	return out
}

func outputPipe(t *testing.T) (*bufio.Reader, io.Writer) {
	t.Helper()
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { closeFiles(r, w) })
	require.NoError(t, r.SetReadDeadline(time.Now().Add(patience)))
	return bufio.NewReader(r), w
}

func readLine(t *testing.T, out *bufio.Reader) string {
	t.Helper()
	line, err := out.ReadString('\n')
	require.NoError(t, err)
	return line[:len(line)-1]
}

// tree makes a folder of files, each holding its own name, and returns its real path.
func tree(t *testing.T, files ...string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for _, name := range files {
		writeFile(t, filepath.Join(root, name), name+"\n", 0o600)
	}
	return root
}

func writeFile(t *testing.T, path, content string, mode os.FileMode) {
	t.Helper()
	// A fork by another test would hold the file open for writing, and running it would then fail.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), mode))
}

func killed() Exit { return Exit{Code: -1, Signal: syscall.SIGKILL} }
