package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// builtVariable names a folder with irin in it, for a user who can neither build nor read the repository.
const builtVariable = "IRIN_TEST_BIN"

// Demoted reports whether this process was started by [AgainAsOrdinaryUser].
func Demoted() bool { return os.Getenv(builtVariable) != "" }

// AgainAsOrdinaryUser runs the calling package's tests in a process that is not root's.
func AgainAsOrdinaryUser(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("this is an ordinary user already")
	}
	const nobody = 65534
	home, err := os.MkdirTemp("", "irin-user-") // the user could not enter t.TempDir
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(home)) })
	if err := os.Chown(home, nobody, nobody); err != nil {
		Unavailable(t, "there is no other user to become: %v", err)
	}
	self, err := os.Executable()
	require.NoError(t, err)
	bin := filepath.Join(home, "programs")
	// A copy made here would be open for writing in any process forked meanwhile, and so busy.
	out, err := exec.Command("install", "-D", "-m", "755", "-t", bin, self, filepath.Join(Bin(t), "irin"), filepath.Join(Bin(t), "irind")).CombinedOutput()
	require.NoError(t, err, "%s", out)

	cmd := exec.CommandContext(t.Context(), filepath.Join(bin, filepath.Base(self)), "-test.v", "-test.timeout=8m")
	cmd.Dir = home
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home, "GOCOVERDIR=" + home,
		builtVariable + "=" + bin, "IRIN_TEST_REQUIRE=" + os.Getenv("IRIN_TEST_REQUIRE"),
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	out, err = cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}
