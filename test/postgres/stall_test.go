package postgres_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// A stall passes connections on to the database. Once it is armed, the first that carries a text
// stops short of it and stays open, as if its server had frozen at that byte. From then on no
// connection carries anything, since a frozen server does not try again.
type stall struct {
	*site
	address string
	text    atomic.Pointer[string]
	frozen  atomic.Bool
}

func newStall(s *site) *stall {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s, err)
	s.Cleanup(func() { _ = listener.Close() })
	st := &stall{site: s, address: listener.Addr().String()}
	// A small window, so that the kernel does not take in a whole page for the server.
	dialer := net.Dialer{Control: func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 64<<10) })
	}}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := dialer.Dial("tcp", s.pg.Address); err == nil {
				go st.pass(near, far)
				go st.pass(far, near)
			}
		}
	}()
	return st
}

func (st *stall) pass(from, to io.ReadWriteCloser) {
	defer func() { _, _ = from.Close(), to.Close() }()
	buffer := make([]byte, 64<<10)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		if text := st.text.Load(); text != nil {
			if before, _, found := bytes.Cut(buffer[:n], []byte(*text)); found && st.frozen.CompareAndSwap(false, true) {
				_, _ = to.Write(before)
			}
		}
		if st.frozen.Load() {
			<-st.Context().Done()
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (st *stall) url() string { return st.pg.URL(st.address, st.database) }

// background runs a command that is to hang until the test ends.
func (st *stall) background(sh *testkit.Shell, args ...string) {
	cmd := sh.Command(args...)
	require.NoError(st, cmd.Start())
	st.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
}

// lockIsFreed waits for the log's row as no server does, so that PostgreSQL alone must free it.
func (s *site) lockIsFreed() {
	s.exec(`SET lock_timeout = '30s'; SELECT FROM irin.logs FOR UPDATE`)
}

// stallWhileFetching has a server wait for the lock while the given store's further records arrive,
// and stall at a text as it fetches them.
func (st *stall) stallWhileFetching(ahead *testkit.Shell, text string) {
	n := st.serve(st.home, st.url())
	holder := st.connect()
	defer func() { _ = holder.Close(st.Context()) }()
	_, err := holder.Exec(st.Context(), `BEGIN; SELECT FROM irin.logs FOR UPDATE`)
	require.NoError(st, err)
	st.background(n.remote, "config", "set", "lane.external", "2")
	st.sessions(1, `wait_event_type = 'Lock'`)
	lines := strings.Split(strings.TrimSpace(read(st, ahead.Path("chain.jsonl"))), "\n")
	st.text.Store(&text)
	_, err = holder.Exec(st.Context(), `INSERT INTO irin.records SELECT log, n - 1, convert_to(line, 'UTF8')
		FROM irin.logs, unnest($1::text[]) WITH ORDINALITY AS new (line, n) ON CONFLICT DO NOTHING`, lines)
	require.NoError(st, err)
	_, err = holder.Exec(st.Context(), `COMMIT`)
	require.NoError(st, err)
	testkit.Await(st, "the stall", st.frozen.Load)
}

func stalledInAPageLosesTheLock(s *site) {
	st := newStall(s)
	s.moveIn()
	ahead := s.copyOf(s.home, ".")
	forge := testkit.NewForge(s, ahead.Dir)
	var bodies []record.Body
	for i := range 100 {
		bodies = append(bodies, testkit.Raw{Name: "bulk", JSON: fmt.Sprintf(`{"n":%d,"text":"%s"}`, i, strings.Repeat("x", 60_000))})
	}
	forge.Seal(bodies...)
	st.stallWhileFetching(ahead, `"bulk"`)
	// A page is about as large as a socket's buffer can grow, so now and then the kernel takes it all.
	s.sessions(1, `(wait_event = 'ClientWrite' OR state = 'idle in transaction')`)
	s.lockIsFreed()
}

func stalledInAFileLosesTheLock(s *site) {
	st := newStall(s)
	ahead := s.copyOf(s.home, ".")
	const text = "the text of a plan"
	require.Zero(s, ahead.Pipe(text, "doc", "put", "plan").Status)
	s.moveIn()
	s.exec(`INSERT INTO irin.files SELECT log, 'evidence', sha256($1), 0, $1 FROM irin.logs`, []byte(text))
	st.stallWhileFetching(ahead, text)
	s.sessions(1, `state = 'idle in transaction'`)
	s.lockIsFreed()
}

func stalledInACommitLosesTheLock(s *site) {
	st := newStall(s)
	s.moveIn()
	a, b := s.serve(s.home, st.url()), s.serve(s.copyOf(s.home, "keys"), s.url())
	a.submit()
	s.sessions(2, `query LIKE 'LISTEN%'`) // which name the channel too
	st.text.Store(new("irin_"))           // the channel, which follows the lines
	st.background(a.remote, "config", "set", "lane.external", "2")
	s.sessions(1, `state = 'active' AND wait_event = 'ClientRead' AND query LIKE 'INSERT%'`)
	s.writesAgain(b)
}

func stalledImportLosesTheLock(s *site) {
	st := newStall(s)
	ahead := s.copyOf(s.home, ".")
	ahead.OK("config", "set", "lane.external", "2")
	s.moveIn()
	a := s.serve(s.home, s.url())
	st.text.Store(new("lane.external"))
	cmd := s.irind(ahead, "import", "--postgres", st.url())
	require.NoError(s, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	s.sessions(1, `state = 'active' AND query ILIKE 'copy%'`)
	s.writesAgain(a)
}

// writesAgain checks that a server's first wait for the lock, of 30 s, is enough.
func (s *site) writesAgain(n *node) {
	began := time.Now()
	n.submit()
	assert.Greater(s, time.Since(began), time.Second, "the lock was held")
	assert.NotContains(s, n.server.Log(), "not available")
	assert.NotContains(s, s.sharedChain(), "lane.external")
}

func TestAStalledHolderLosesTheLock(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits 15 s")
	}
	t.Parallel()
	pg := testkit.StartPostgres(t)
	// They only wait, so all run at once, however few the cores.
	var cases sync.WaitGroup
	for name, test := range map[string]func(*site){
		"between statements": frozenServerLosesTheLock,
		"in a page":          stalledInAPageLosesTheLock,
		"in a file":          stalledInAFileLosesTheLock,
		"in a commit":        stalledInACommitLosesTheLock,
		"in an import":       stalledImportLosesTheLock,
	} {
		cases.Go(func() { t.Run(name, func(t *testing.T) { test(newSite(t, pg)) }) })
	}
	cases.Wait()
}
