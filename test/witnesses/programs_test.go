package witnesses_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/mod/sumdb/note"

	"github.com/irin/irin/internal/testkit"
)

// A witness is a real one, with a database in a folder of its own.
type witness struct {
	*testkit.Shell
	address, vkey string
	// trust does what the witness's operator would, when given a log's new key.
	trust func(origin, vkey string)
}

// ports counts through those below the kernel's own range. Nothing else is in the network namespace.
var ports atomic.Int32

func newWitness(t *testing.T) *witness {
	return &witness{Shell: testkit.NewShell(t), address: fmt.Sprintf("127.0.0.1:%d", 7000+ports.Add(1))}
}

func program(name string) string { return filepath.Join(os.Getenv("IRIN_TEST_WITNESSES"), name) }

func (w *witness) run(name string, args ...string) {
	got := w.Finish(w.Program(name, args...))
	require.Zero(w.T, got.Status, got.Stderr)
}

func (w *witness) start(name string, args ...string) *testkit.Process {
	p := w.Start(w.Program(program(name), append(args, "-listen", w.address)...))
	w.T.Cleanup(func() { w.T.Logf("%s printed: %.2000s", name, p.Printed()) })
	testkit.Await(w.T, name+" to listen", func() bool {
		conn, err := net.Dial("tcp", w.address)
		return err == nil && conn.Close() == nil
	})
	return p
}

func (w *witness) write(name, content string) {
	require.NoError(w.T, os.WriteFile(filepath.Join(w.Work, name), []byte(content), 0o600))
}

func litewitness(t *testing.T) *witness {
	w := newWitness(t)
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	plain, err := note.NewEd25519VerifierKey("lite.example", public)
	require.NoError(t, err)
	w.vkey, err = cosignature.VKeyToCosignatureV1(plain)
	require.NoError(t, err)
	sshKey, err := ssh.NewPublicKey(public)
	require.NoError(t, err)

	known := map[string]bool{}
	w.trust = func(origin, vkey string) {
		if !known[origin] {
			w.run(program("witnessctl"), "add-log", "-origin", origin)
		}
		known[origin] = true
		w.run(program("witnessctl"), "add-key", "-origin", origin, "-key", vkey)
	}
	p := w.start("litewitness", "-name", "lite.example", "-ssh-agent", serveAgent(t, private), "-key", ssh.FingerprintSHA256(sshKey))
	testkit.Await(t, "its key", func() bool { return strings.Contains(p.Printed(), w.vkey) })
	return w
}

// serveAgent returns the socket of an ssh-agent that has the key, and takes one connection.
func serveAgent(t *testing.T, key ed25519.PrivateKey) string {
	keyring := agent.NewKeyring()
	require.NoError(t, keyring.Add(agent.AddedKey{PrivateKey: key}))
	listener, err := net.Listen("unix", "@irin-test-"+rand.Text())
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_ = agent.ServeAgent(keyring, conn)
		}
	}()
	return listener.Addr().String()
}

// omniwitness signs with an Ed25519 key and an ML-DSA key. The policy has the one that postQuantum says.
func omniwitness(t *testing.T, postQuantum bool) *witness {
	w := newWitness(t)
	private, vkey, err := note.GenerateKey(rand.Reader, "omni.example")
	require.NoError(t, err)
	w.write("ed25519", private)
	private, w.vkey, err = cosignature.GenerateMLDSAKey("omni.example")
	require.NoError(t, err)
	w.write("mldsa", private)
	if !postQuantum {
		w.vkey = vkey
	}
	start := func(origin, vkey string) *testkit.Process {
		w.write("logs.yaml", fmt.Sprintf("Logs:\n  - Origin: %s\n    PublicKey: %s\n", origin, vkey))
		return w.start("omniwitness", "-metrics_listen=", "-db_file", "db", "-additional_logs", "logs.yaml",
			"-private_key_path", "ed25519", "-private_key_path", "mldsa")
	}
	p := start("omni.example", vkey) // any log but ours
	w.trust = func(origin, vkey string) {
		p.Signal(syscall.SIGKILL).Wait()
		// It never replaces a key that is in its database.
		w.run(testkit.Need(t, "python3"), "-c",
			`import sqlite3, sys; sqlite3.connect("db", isolation_level=None).execute("UPDATE logs SET vkey = ? WHERE origin = ?", sys.argv[1:])`, vkey, origin)
		p = start(origin, vkey)
	}
	return w
}
