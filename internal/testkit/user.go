package testkit

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// builtVariable names a folder with irin in it, for a user who can neither build nor read the repository.
	builtVariable = "IRIN_TEST_BIN"
	levelVariable = "IRIN_TEST_LEVEL"

	nobody = 65534
)

// Demoted reports whether this process was started by [AgainEverywhere].
func Demoted() bool { return os.Getenv(builtVariable) != "" }

// Level returns the level of the sandbox that irin has in this process: "namespaces" or "landlock".
func Level(t testing.TB) string {
	t.Helper()
	if !userNamespacesWork() && os.Getenv(levelVariable) == "" {
		if os.Getenv("IRIN_TEST_REQUIRE") != "" {
			t.Fatal("this machine has no user namespaces")
		}
		return "landlock"
	}
	return cmp.Or(os.Getenv(levelVariable), "namespaces")
}

// AgainEverywhere runs the calling package's tests three more times, so that they have run at both levels of
// the sandbox, as root and as an ordinary user. The arguments, such as -test.run, are for those runs.
func AgainEverywhere(t *testing.T, args ...string) {
	t.Helper()
	if Demoted() {
		t.Skip("this is one of those runs")
	}
	t.Run("landlock", func(t *testing.T) { again(t, "landlock", os.Geteuid(), args) })
	if os.Geteuid() == 0 {
		t.Run("ordinary user", func(t *testing.T) { again(t, Level(t), nobody, args) })
		t.Run("ordinary user, landlock", func(t *testing.T) { again(t, "landlock", nobody, args) })
	}
}

func again(t *testing.T, level string, user int, args []string) {
	t.Helper()
	home, err := os.MkdirTemp("", "irin-user-") // the user could not enter t.TempDir
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(home)) })
	self, err := os.Executable()
	require.NoError(t, err)
	bin := filepath.Join(home, "programs")
	// A copy made here would be open for writing in any process forked meanwhile, and so busy.
	out, err := exec.Command("install", "-D", "-m", "755", "-t", bin, self, filepath.Join(Bin(t), "irin"), filepath.Join(Bin(t), "irind")).CombinedOutput()
	require.NoError(t, err, "%s", out)

	cmd := exec.CommandContext(t.Context(), filepath.Join(bin, filepath.Base(self)), append([]string{"-test.timeout=8m"}, args...)...)
	cmd.Dir = home
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home, "GOCOVERDIR=" + home,
		builtVariable + "=" + bin, levelVariable + "=" + level, "IRIN_TEST_REQUIRE=" + os.Getenv("IRIN_TEST_REQUIRE"),
	}
	if user != os.Geteuid() {
		if err := os.Chown(home, user, user); err != nil {
			Unavailable(t, "there is no other user to become: %v", err)
		}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(user), Gid: uint32(user)}}
	}
	var refused []Refusal
	if level == "landlock" {
		refused = NoUserNamespaces()
	}
	result := (&Shell{T: t}).FinishRefusing(cmd, refused...)
	require.Zero(t, result.Status, "%s%s", result.Stdout, result.Stderr)
}

// A Refusal makes a system call fail, as a container or an old kernel would.
type Refusal struct {
	Call  uint32
	Errno syscall.Errno
	// If Bits is not 0, only calls whose first argument has one of them fail.
	Bits uint32
}

// NeedSandbox skips a test, or in CI fails it, where irin cannot confine a command.
func NeedSandbox(t testing.TB) {
	t.Helper()
	Bin(t)
	if out, err := doctor(); err != nil {
		Unavailable(t, "%s", out)
	}
}

var doctor = sync.OnceValues(func() ([]byte, error) {
	dir, _ := plain()
	return exec.Command(filepath.Join(dir, "irin"), "doctor").CombinedOutput()
})
