// Package testkit runs the real binaries for tests. Nothing that ships imports it.
package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// Root returns the repository's top folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Bin returns a folder with the binaries as `make build` makes them.
func Bin(t testing.TB) string {
	t.Helper()
	dir, err := plain()
	require.NoError(t, err)
	return dir
}

// CheckedBin is [Bin] with the race detector built in, if the test itself has it. Those binaries
// start many times more slowly, so tests that run thousands of commands use [Bin].
func CheckedBin(t testing.TB) string {
	t.Helper()
	if !raceEnabled {
		return Bin(t)
	}
	dir, err := raced()
	require.NoError(t, err)
	return dir
}

var (
	plain = sync.OnceValues(func() (string, error) { return build("plain", "CGO_ENABLED=0", "-trimpath") })
	raced = sync.OnceValues(func() (string, error) { return build("race", "CGO_ENABLED=1", "-race") })
)

// build keeps its output under bin/, where the go command leaves a binary alone if it is current.
// So all test packages share one link.
func build(name, cgo string, flags ...string) (string, error) {
	if Demoted() {
		return os.Getenv(builtVariable), nil
	}
	dir := filepath.Join(Root(), "bin", "test-"+name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()
	args := append([]string{"build", "-buildvcs=false", "-tags", "urfave_cli_no_docs", "-o", dir + "/"}, flags...)
	cmd := exec.Command("go", append(args, "./cmd/...")...)
	cmd.Dir, cmd.Env = Root(), append(os.Environ(), cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return dir, nil
}

// Need returns the path of a program. Without it the test is skipped, or in CI fails.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Unavailable(t, "%s is not installed", program)
	}
	return path
}

// Unavailable skips a test that this machine cannot run, or fails it if IRIN_TEST_REQUIRE is set.
func Unavailable(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("IRIN_TEST_REQUIRE") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Vectors returns a folder of outside test files, which are read from IRIN_VECTORS or skipped.
func Vectors(t testing.TB, name string) string {
	t.Helper()
	if os.Getenv("IRIN_VECTORS") == "" {
		t.Skip("IRIN_VECTORS is not set")
	}
	return filepath.Join(os.Getenv("IRIN_VECTORS"), name)
}
