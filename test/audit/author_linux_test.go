package audit_test

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

// authors returns the kind and the author of each record, without the login, which is the machine's business.
func authors(t *testing.T, dir string) (all []string) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, chain.ChainFile))
	require.NoError(t, err)
	for line := range strings.Lines(string(data)) {
		r, err := chain.Parse([]byte(strings.TrimSpace(line)))
		require.NoError(t, err)
		by, _, _ := strings.Cut(r.By, ",login:")
		all = append(all, strings.TrimSpace(r.Kind+" "+by))
	}
	return all
}

func TestATenantIsNotToldTheNameOfTheLocalUserWhoClaimed(t *testing.T) {
	t.Parallel()
	me, err := user.Current()
	require.NoError(t, err)
	sh := testkit.NewShell(t).With("USER=" + me.Username)
	sh.OK("init", "--tenant", "acme")
	id := testkit.One[client.Row](t, sh.OK("submit", "--json", "--job", "Check the disk", "--subject", "host-3")).ID.String()
	sh.OK("claim")
	tenant := sh.Serve().Client(sh.Token("producer", "--tenant", "acme"))
	for reader, want := range map[*testkit.Shell]string{sh: me.Username, tenant: "unnamed"} {
		row := testkit.One[client.Row](t, reader.OK("outbox", "show", id, "--json"))
		run := testkit.One[client.RunRow](t, reader.OK("runs", "list", "--json"))
		assert.Equal(t, []string{want, want, want}, []string{row.Run.Worker, row.History[1].Worker, run.Worker})
	}
	assert.Contains(t, tenant.OK("outbox", "show", id), "held by an operator\n")
}

func TestALocalWriteNamesTheUserThatTheKernelDoes(t *testing.T) {
	t.Parallel()
	me, err := user.Current()
	require.NoError(t, err)
	sh := testkit.NewShell(t).With("USER=mallory", "LOGNAME=mallory", "SUDO_USER=mallory", "SUDO_UID=77")
	sh.OK("init", "--tenant", "acme")
	sh.OK("submit", "--job", "Check the disk", "--subject", "host-3")
	sh.OK("claim", "--lease", "5m")
	sh.OK("key", "rotate")
	sh.OK("chain", "recover", "--accept-loss")
	by := fmt.Sprintf(" user:%s:%s", me.Uid, me.Username)
	assert.Equal(t, []string{
		"genesis", "init" + by, "key.enroll" + by, "key.enroll" + by, "directive" + by, "claim" + by,
		"rotate" + by, "key.assume irin", "loss" + by, "stop irin",
	}, authors(t, sh.Dir))
	sh.OK("chain", "verify")
}

// The shell starts a login session as pam_loginuid does, which only a process that is in none may.
func TestALoginThatAnotherUserBeganIsNamedToo(t *testing.T) {
	t.Parallel()
	sh := testkit.NewStore(t)
	const notSet = 77
	result := sh.Finish(sh.Program("sh", "-c",
		fmt.Sprintf("printf 54321 >/proc/self/loginuid || exit %d; irin config set lane.external 1 >/dev/null; irin config list", notSet)))
	if result.Status == notSet {
		t.Skip("the login cannot be set here:", result.Stderr)
	}
	assert.Regexp(t, `lane.external +1 +user:54321>`, result.Stdout)
	assert.Contains(t, sh.OK("chain", "events", "--json"), `,login:54321"`)
	sh.OK("chain", "verify")
}

// A user namespace gives the commands a uid that the machine has no name for.
func TestAUserWithNoNameAndATestStore(t *testing.T) {
	t.Parallel()
	if testkit.Level(t) != "namespaces" {
		t.Skip("this machine has no user namespaces")
	}
	const uid = 54321
	nameless := func(cmd *exec.Cmd) *exec.Cmd {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Getgid(), Size: 1}},
		}
		return cmd
	}
	write := func(as func(*exec.Cmd) *exec.Cmd, flags string) *testkit.Shell {
		sh := testkit.NewShell(t).With("IRIN_NOW=2027-01-02T09:00:00Z", "IRIN_SEED=same")
		result := sh.Finish(as(sh.Program("sh", "-c", "irin init --tenant acme "+flags+" && irin submit --job Check --subject host-3")))
		require.Zero(t, result.Status, result.Stderr)
		return sh
	}
	assert.Equal(t, fmt.Sprint("directive user:", uid), authors(t, write(nameless, "").Dir)[4])

	mine, theirs := write(func(cmd *exec.Cmd) *exec.Cmd { return cmd }, "--test"), write(nameless, "--test")
	assert.Equal(t, mine.OK("chain", "events", "--json"), theirs.OK("chain", "events", "--json"))
}
