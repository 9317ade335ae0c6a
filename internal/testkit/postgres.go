package testkit

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Postgres is a PostgreSQL cluster of a test's own, on loopback. Its superuser is irin.
type Postgres struct {
	Address  string
	Password string

	t        testing.TB
	bin, dir string
	owner    *syscall.Credential // nil unless the test runs as root, which PostgreSQL refuses
	stop     func()
}

// StartPostgres makes a cluster and starts it. It is stopped and deleted with the test.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	p := newPostgres(t, rand.Text())
	p.run("initdb", "--pgdata=data", "--username=irin", "--pwfile=password",
		"--auth=scram-sha-256", "--locale=C", "--encoding=UTF8", "--no-sync")
	p.Start()
	return p
}

// StartStandby starts a copy of the cluster that streams from it.
func (p *Postgres) StartStandby() *Postgres {
	p.t.Helper()
	standby := newPostgres(p.t, p.Password)
	standby.run("pg_basebackup", "--pgdata=data", "--dbname="+p.URL(p.Address, "postgres"),
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	standby.Start()
	return standby
}

// Promote makes a standby that is running a primary.
func (p *Postgres) Promote() { p.run("pg_ctl", "promote", "--pgdata=data", "--wait") }

func (p *Postgres) run(program string, args ...string) {
	p.t.Helper()
	out, err := p.command(filepath.Join(p.bin, program), args...).CombinedOutput()
	require.NoError(p.t, err, "%s", out)
}

func newPostgres(t testing.TB, password string) *Postgres {
	t.Helper()
	p := &Postgres{t: t, bin: postgresBin(t), Address: QuietAddress(t), Password: password, stop: func() {}}
	var err error
	p.dir, err = os.MkdirTemp("", "irin-postgres-") //nolint:usetesting // Another user cannot enter t.TempDir.
	require.NoError(t, err)
	t.Cleanup(func() {
		p.Crash()
		require.NoError(t, os.RemoveAll(p.dir))
	})
	require.NoError(t, os.WriteFile(filepath.Join(p.dir, "password"), []byte(p.Password), 0o644))
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		require.NoError(t, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		require.NoError(t, os.Chown(p.dir, uid, gid))
	}
	return p
}

func postgresBin(t testing.TB) string {
	t.Helper()
	// Debian keeps the server's programs off the PATH.
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		Unavailable(t, "PostgreSQL is not installed")
	}
	return filepath.Dir(initdb)
}

func (p *Postgres) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = p.dir, []string{"PATH=" + os.Getenv("PATH")}, &syscall.SysProcAttr{Credential: p.owner}
	return cmd
}

// Start starts a cluster that is down, and waits until it takes connections.
func (p *Postgres) Start() {
	p.t.Helper()
	log, err := os.Create(filepath.Join(p.dir, "log"))
	require.NoError(p.t, err)
	defer log.Close()
	host, port, _ := net.SplitHostPort(p.Address)
	// The server lives as long as the shell's stdin, and so never outlives a test that is killed.
	cmd := p.command("sh", "-c", `"$@" & read -r _; kill -QUIT $!; wait`, "sh",
		filepath.Join(p.bin, "postgres"), "-D", "data", "-h", host, "-p", port, "-k", "",
		"-c", "shared_buffers=16MB", "-c", "max_connections=200", "-c", "wal_retrieve_retry_interval=100ms",
		// Only processes crash here, so the kernel loses nothing. With fsync, each recovery would flush every file first.
		"-c", "fsync=off")
	cmd.Stderr = log
	lifeline, err := cmd.StdinPipe()
	require.NoError(p.t, err)
	require.NoError(p.t, cmd.Start())
	p.stop = func() { _, _ = lifeline.Close(), cmd.Wait() }

	Await(p.t, "PostgreSQL to start", func() bool {
		said, err := os.ReadFile(log.Name())
		require.NoError(p.t, err)
		require.NotContains(p.t, string(said), "database system is shut down")
		return strings.Contains(string(said), "ready to accept") // a standby's are "read-only connections"
	})
}

// Crash stops the cluster at once, with nothing written out, so that it must recover when it starts.
func (p *Postgres) Crash() {
	p.stop()
	p.stop = func() {}
}

// URL returns the URL of a database, reached at an address: the cluster's own, or a proxy's.
func (p *Postgres) URL(address, database string) string {
	return fmt.Sprintf("postgres://irin:%s@%s/%s?sslmode=disable", p.Password, address, database)
}
