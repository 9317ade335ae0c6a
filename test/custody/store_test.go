package custody_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/testkit"
)

func TestAStoreLivesWithoutAPrivateKey(t *testing.T) {
	t.Parallel()
	s := siteOf(t, testkit.StartSSHAgent(t, append(roles, "next")...))
	id := submit(s.Shell, "disk")
	claimed := testkit.One[client.Row](t, s.OK("claim", "--json"))
	s.OK("outbox", "ack", id, "--handle", claimed.WorkerProvenance.OpaqueHandle, "--report", "fine", "--worker-key", s.agent.Public("worker"))
	assert.Equal(t, guard.VerifiedExact, row(s.Shell).WorkerProvenance.Status)
	s.OK("verify", s.save("receipt", s.OK("chain", "prove", id)), "--key", s.agent.Public("log"))
	s.save("checkpoint", s.OK("chain", "checkpoint"))
	before := read(t, s.Path("chain.jsonl"))

	assert.Equal(t, 2, s.Run("key", "rotate").Status, "that would put a private key in the store")
	s.OK("key", "rotate", "--to", s.agent.Public("next"))
	assert.Equal(t, strings.Fields(read(t, s.agent.Public("next")))[:2], strings.Fields(s.OK("key", "show", "log", "--ssh"))[:2])
	s.OK("chain", "verify", "--checkpoint", "checkpoint", "--key", s.agent.Public("log"))

	// This loss reaches back past the rotation, so both log keys sign.
	require.NoError(t, os.WriteFile(s.Path("chain.jsonl"), []byte(before), 0o600))
	s.OK("chain", "recover", "--accept-loss")
	s.OK("chain", "succeed")
	closed, err := filepath.Glob(s.Path("archive", "*"))
	require.NoError(t, err)
	s.OK("chain", "prove", id, "--dir", closed[0])

	var batch strings.Builder
	for n := range 3 {
		batch.WriteString(s.OK("propose", "--job", "Check", "--subject", "host-3", "--in-response-to", fmt.Sprint("batch", n)))
	}
	s.OK("chain", "append", s.save("signed", s.OK("sign", s.save("batch", batch.String()))))

	away := s.With("SSH_AUTH_SOCK=")
	away.OK("backup", "copy")
	unavailable(t, away.Run("restore", "copy", "--dir", "restored"), "names no ssh-agent")
	s.OK("restore", "copy", "--dir", "restored")
	submit(s.With("IRIN_DIR=restored"), "after")
	assert.Empty(t, append(privateKeys(t, s.Dir), privateKeys(t, s.Work)...))
}

func TestInitMakesOnlyTheKeysThatItIsNotGiven(t *testing.T) {
	t.Parallel()
	agent := testkit.StartSSHAgent(t, "log")
	sh, log := testkit.NewShell(t), agent.Public("log")
	unavailable(t, sh.Run("init", "--log-key", log), "names no ssh-agent")
	sh = sh.With(agent.Env())
	assert.Contains(t, sh.Run("init", "--log-key", log, "--sign-key", log).Stderr, "two roles")
	assert.NoFileExists(t, sh.Path("chain.jsonl"))

	origin := func(dir string) string {
		return testkit.One[struct {
			Origin string `json:"origin"`
		}](t, sh.OK("init", "--json", "--dir", dir, "--log-key", log)).Origin
	}
	assert.NotEqual(t, origin(sh.Dir), origin("other"), "two logs of one key would look like a fork")
	assert.Equal(t, []string{"signer.pem", "worker.pem"}, privateKeys(t, sh.Dir))
}

func TestAStoreMovesItsKeysIntoAnAgent(t *testing.T) {
	t.Parallel()
	agent := testkit.StartSSHAgent(t, "l", "s", "w")
	away := testkit.NewStore(t)
	before := read(t, away.Path("chain.jsonl"))
	unavailable(t, away.Run("key", "rotate", "--to", agent.Public("l")), "names no ssh-agent")
	unavailable(t, away.Run("key", "enroll", agent.Public("s"), "--own"), "names no ssh-agent")
	require.Equal(t, before, read(t, away.Path("chain.jsonl")))

	sh := away.With(agent.Env())
	sh.OK("key", "rotate", "--to", agent.Public("l"))
	sh.OK("key", "enroll", agent.Public("s"), "--own")
	sh.OK("key", "enroll", agent.Public("w"), "--own", "--role", "worker")
	sh.OK("key", "revoke", "signer")
	assert.Len(t, privateKeys(t, sh.Path("keys", "retired")), 3)
	require.NoError(t, os.RemoveAll(sh.Path("keys", "retired")))
	assert.Empty(t, privateKeys(t, sh.Dir))
	submit(sh, "disk")

	sh.OK("key", "generate", "file") // and out again
	sh.OK("key", "rotate", "--to", "file.pem")
	away.OK("token", "create", "--role", "auditor")
	away.OK("chain", "verify")
}

func TestAnAgentOfAnotherUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("OpenSSH's agent answers only its own user and root")
	}
	submit(siteOf(t, testkit.StartSSHAgentAs(t, 65534, roles...)).Shell, "disk")
}

func TestARecordMayBeLongerThanAnAgentSigns(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.OK("key", "generate", "wide")
	args := []string{"key", "enroll", "wide.pub"}
	for group := range 5 {
		var tenants []string
		for n := range 1000 {
			tenants = append(tenants, fmt.Sprintf("t%d%058d", group, n))
		}
		args = append(args, "--tenants", strings.Join(tenants, ","))
	}
	s.OK(args...)
	assert.Contains(t, read(t, s.Path("chain.jsonl")), `"kind":"key.assume"`)

	// The long record is then the last that is carried.
	s.OK("chain", "succeed")
	assert.Contains(t, read(t, s.Path("chain.jsonl")), `"kind":"key.assume"`)
	s.OK("chain", "verify", "--predecessor", s.Path("archive"))
}

func TestOtherOpenSSHFilesAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, args := range [][]string{{"-t", "ecdsa", "-N", "", "-f", "ecdsa"}, {"-s", "ecdsa", "-I", "me", s.agent.Public("signer")}} {
		require.Zero(t, s.Finish(s.Program("ssh-keygen", args...)).Status)
	}
	signer := read(t, s.agent.Public("signer"))
	for file, says := range map[string]string{
		"ecdsa.pub":                          "ssh-keygen -t ed25519",
		s.agent.Public("signer-cert"):        "certificate",
		filepath.Join(s.agent.Dir, "signer"): "ssh-add",
		s.save("sk.pub", testkit.NewSecurityKey(t, "sk-ssh-ed25519@openssh.com").Text()): "FIDO",
		s.save("cut.pub", signer[:50]):                           "not a whole",
		s.save("two.pub", signer+read(t, s.agent.Public("log"))): "more than one key",
	} {
		for _, args := range [][]string{{"key", "enroll", file}, append(submission("disk"), "--sign-key", file)} {
			got := s.Run(args...)
			assert.Equal(t, 2, got.Status, got.Stderr)
			assert.Contains(t, got.Stderr, says)
		}
	}
	for _, key := range []string{signer, s.save("windows.pub", "\ufeff"+strings.TrimSpace(signer)+"\r\n")} {
		s.OK(append(submission("disk"), "--sign-key", key)...)
	}
}
