package testkit

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
)

// A Shell runs commands as a user would, with IRIN_DIR set and none of the test's own variables.
type Shell struct {
	T    testing.TB
	Bin  string   // the folder of the binaries
	Work string   // the working folder
	Dir  string   // the store
	Env  []string // later entries win
}

// NewShell returns a shell in an empty folder, with no store yet.
func NewShell(t testing.TB) *Shell {
	t.Helper()
	base := t.TempDir()
	sh := &Shell{T: t, Bin: Bin(t), Work: filepath.Join(base, "work"), Dir: filepath.Join(base, "store")}
	require.NoError(t, os.Mkdir(sh.Work, 0o755))
	sh.Env = []string{"HOME=" + base, "USER=tester", "GORACE=atexit_sleep_ms=0 halt_on_error=1"}
	return sh
}

// NewStore returns a shell with a store for the tenant acme, made with any further flags.
func NewStore(t testing.TB, flags ...string) *Shell {
	t.Helper()
	sh := NewShell(t)
	sh.OK(append([]string{"init", "--tenant", "acme"}, flags...)...)
	return sh
}

// NewStoreAt is [NewStore] for a test store whose clock stands at a time in RFC 3339, from its first record on.
func NewStoreAt(t testing.TB, now string) *Shell {
	t.Helper()
	sh := NewShell(t).With("IRIN_NOW=" + now)
	sh.OK("init", "--tenant", "acme", "--test")
	return sh
}

// With returns a copy of the shell with more variables.
func (sh *Shell) With(env ...string) *Shell {
	other := *sh
	other.Env = slices.Concat(sh.Env, env)
	return &other
}

// Path returns the path of a file in the store.
func (sh *Shell) Path(name ...string) string {
	return filepath.Join(append([]string{sh.Dir}, name...)...)
}

// Command returns irin with the arguments, not yet started.
func (sh *Shell) Command(args ...string) *exec.Cmd {
	return sh.Program(filepath.Join(sh.Bin, "irin"), args...)
}

// Program returns any program, not yet started, with the binaries first on its PATH.
func (sh *Shell) Program(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = sh.Work
	cmd.Env = append([]string{"PATH=" + sh.Bin + ":" + os.Getenv("PATH"), "IRIN_DIR=" + sh.Dir}, sh.Env...)
	return cmd
}

// A Result is how a command ended. Status is -1 if a signal killed it.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Finish runs a command to its end. It may be called from any goroutine.
func (sh *Shell) Finish(cmd *exec.Cmd) Result {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			sh.T.Errorf("%v: %v", cmd.Args, err)
		}
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
}

// Run runs irin.
func (sh *Shell) Run(args ...string) Result { return sh.Finish(sh.Command(args...)) }

// Pipe runs irin with the given stdin.
func (sh *Shell) Pipe(stdin string, args ...string) Result {
	cmd := sh.Command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	return sh.Finish(cmd)
}

// OK runs irin, requires it to succeed, and returns its stdout.
func (sh *Shell) OK(args ...string) string {
	sh.T.Helper()
	result := sh.Run(args...)
	require.Zero(sh.T, result.Status, "irin %q: %s", args, result.Stderr)
	return result.Stdout
}

// Lines decodes JSON Lines.
func Lines[T any](t testing.TB, text string) []T {
	t.Helper()
	var values []T
	for line := range strings.Lines(text) {
		var value T
		require.NoError(t, json.Unmarshal([]byte(line), &value), line)
		values = append(values, value)
	}
	return values
}

// One decodes the one line of JSON that text must be.
func One[T any](t testing.TB, text string) T {
	t.Helper()
	values := Lines[T](t, text)
	require.Len(t, values, 1)
	return values[0]
}
