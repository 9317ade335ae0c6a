package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/irin/irin/internal/testkit"
)

// confine SCRIPT READ HIDE prints the level and what the script printed, or why no sandbox opened.
func init() {
	roles["confine"] = func(args []string) {
		box, err := Open(&Policy{Read: strings.Fields(args[1]), Hide: strings.Fields(args[2])})
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(box.Level())
		cmd := shell(args[0])
		cmd.Dir, cmd.Stdout, cmd.Stderr = ".", os.Stdout, os.Stderr
		startErr := box.Start(cmd)
		_, waitErr := box.Wait()
		if err := errors.Join(startErr, waitErr, box.Close()); err != nil {
			panic(err)
		}
	}
}

func TestTheLevelIsTheBestThatReallyWorks(t *testing.T) {
	onlyAt(t, Namespaces)
	noNamespaces := testkit.NoUserNamespaces()
	noLandlock := testkit.Refusal{Call: unix.SYS_LANDLOCK_CREATE_RULESET, Errno: unix.ENOSYS}
	noOpenat2 := testkit.Refusal{Call: unix.SYS_OPENAT2, Errno: unix.ENOSYS}
	for machine, c := range map[string]struct {
		refusals []testkit.Refusal
		want     string
	}{
		"Docker":                           {noNamespaces, "^landlock\nworks\n$"},
		"Ubuntu, which refuses the mounts": {[]testkit.Refusal{{Call: unix.SYS_MOUNT, Errno: unix.EACCES}}, "^landlock\nworks\n$"},
		"a root that cannot be left":       {[]testkit.Refusal{{Call: unix.SYS_PIVOT_ROOT, Errno: unix.EINVAL}}, "^landlock\nworks\n$"},
		"Linux 5.11":                       {[]testkit.Refusal{{Call: unix.SYS_MOUNT_SETATTR, Errno: unix.ENOSYS}, noLandlock}, "mount .* not implemented; and .* needs Landlock"},
		"no Landlock":                      {[]testkit.Refusal{noLandlock}, "^namespaces\nworks\n$"},
		"RestrictSUIDSGID":                 {[]testkit.Refusal{noOpenat2}, "^namespaces\nworks\n$"},
		"the same with no namespaces":      {append(noNamespaces, noOpenat2), "^landlock\nworks\n$"},
		"no seccomp":                       {[]testkit.Refusal{{Call: unix.SYS_SECCOMP, Errno: unix.ENOSYS}}, "seccomp: .*; and .* seccomp: "},
	} {
		t.Run(machine, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), self(t), "confine", `cd; touch f; chmod 600 f; echo works`, "", "")
			result := (&testkit.Shell{T: t}).FinishRefusing(cmd, c.refusals...)
			assert.Regexp(t, c.want, result.Stdout, result.Stderr)
		})
	}
}

func init() {
	// As under WSL2, another program already answers some of this process's calls.
	roles["under a listener"] = func(args []string) {
		runtime.LockOSThread()
		listener, err := installFilter(append(on(unix.SYS_VHANGUP)(askBroker()), allow()...), withListener)
		if err == nil {
			_, err = unix.FcntlInt(uintptr(listener), unix.F_SETFD, 0)
		}
		if err == nil {
			err = syscall.Exec(executableLink, append([]string{os.Args[0]}, args...), os.Environ())
		}
		panic(err)
	}
}

func TestAnotherListenerCostsOnlyTheLandlockLevel(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), self(t), "under a listener", "confine", "echo works", "", "").CombinedOutput()
	require.NoError(t, err, "%s", out)
	if hasNamespaces(t) {
		assert.Equal(t, "namespaces\nworks\n", string(out))
	} else {
		assert.Contains(t, string(out), "another sandbox already brokers")
	}
}

// withMounts runs a script as root with mounts and process IDs of its own. In it, confine is the role above,
// and as_nobody runs a command as an ordinary user.
func withMounts(t *testing.T, script string) string {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can mount; its run of this test covers an ordinary user")
	}
	dir, err := os.MkdirTemp("/tmp", "irin-test-") // the user could not enter t.TempDir
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.Remove(dir)) })
	cmd := exec.CommandContext(t.Context(), "unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec", `
		mount -t tmpfs none "$1"; cd "$1"; cp "$0" self; export TMPDIR="$1" HOME=/nonexistent; self="$1/self"
		as_nobody() { setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; }
		`+script, self(t), dir)
	result := (&testkit.Shell{T: t}).Finish(cmd)
	require.Zero(t, result.Status, result.Stderr)
	return result.Stdout
}

func TestHideHoldsWhateverTheMounts(t *testing.T) {
	for name, mounts := range map[string]string{
		"the store is mounted elsewhere too":            `mount --bind app/store view/deep`,
		"the folder above it is mounted twice":          `mount --bind app view`,
		"that, and the store is a mount":                `mount --bind app view; mount -t tmpfs none app/store`,
		"that, in both places":                          `mount -t tmpfs none app/store; mount --rbind app view`,
		"a part is a mount, and is mounted elsewhere":   `mount -t tmpfs none app/store/keys; mount --bind app/store/keys view/deep`,
		"the store is another place's folder":           `mount --bind view/deep app/store`,
		"the second place is deep in a readable folder": `mount --bind app view/deep; mount -t tmpfs none app/store`,
	} {
		t.Run(name, func(t *testing.T) {
			out := withMounts(t, `mkdir -p app/store/keys view/deep; `+mounts+`
				mkdir -p app/store/keys; echo key >app/store/keys/key; echo note >app/note; echo note >view/note
				for as in "" as_nobody; do for dir in app view; do
					$as "$self" confine "cat $1/$dir/note; cat $1/app/store/keys/key; grep -rhx key $1/$dir" $dir app/store
				done; done 2>/dev/null`)
			assert.Equal(t, strings.Repeat(testkit.Level(t)+"\nnote\n", 4), out)
		})
	}
}

func TestAProcessThatProcHidesDoesNotOutliveTheRun(t *testing.T) {
	out := withMounts(t, `mount -t proc -o hidepid=invisible proc /proc; cp /bin/sleep unreadable; chmod 111 unreadable
		as_nobody "$self" confine 'setsid ./unreadable 60 & until ! test -r /proc/$!/environ; do :; done' unreadable ""
		grep -hs unreadable /proc/[0-9]*/comm || :`)
	assert.Equal(t, testkit.Level(t)+"\n", out)
}
