// Package succession_test closes logs with the real programs: while others use them, and through crashes.
package succession_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/engine/successor"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func TestMain(m *testing.M) { testkit.SlowSuite(m) }

// A site is an operator's shell.
type site struct{ *testkit.Shell }

func newSite(t *testing.T) site {
	t.Parallel()
	return site{testkit.NewStore(t)}
}

// stillSite has a clock that stands still, so that no test of a day's spending meets midnight.
func stillSite(t *testing.T) site {
	t.Parallel()
	s := site{testkit.NewShell(t).With("IRIN_NOW=2027-01-02T09:00:00Z", "IRIN_SEED=succession")}
	s.OK("init", "--test", "--tenant", "acme", "--origin", "example.com/ops")
	return s
}

func (s site) succeed() successor.Result {
	s.T.Helper()
	return testkit.One[successor.Result](s.T, s.OK("chain", "succeed", "--json"))
}

func (s site) checkLinks() {
	s.T.Helper()
	assert.Contains(s.T, s.OK("chain", "verify", "--predecessor", s.Path("archive")), "the link holds")
}

// at returns the shell with another store.
func (s site) at(dir string) site {
	other := *s.Shell
	other.Dir = dir
	return site{&other}
}

func (s site) clone(t *testing.T) site {
	c := s.at(filepath.Join(t.TempDir(), "store"))
	c.T = t
	require.NoError(t, exec.Command("cp", "-pR", s.Dir, c.Dir).Run())
	return c
}

func (s site) write(name, content string) string {
	require.NoError(s.T, os.WriteFile(filepath.Join(s.Work, name), []byte(content), 0o600))
	return name
}

func (s site) chain() string {
	data, err := os.ReadFile(s.Path(chain.ChainFile))
	require.NoError(s.T, err)
	return string(data)
}

func (s site) refuses(code fault.Code, cause string, args ...string) string {
	s.T.Helper()
	result := s.Run(args...)
	assert.Contains(s.T, result.Stderr, string(code), args)
	assert.Contains(s.T, result.Stderr, cause, args)
	assert.Equal(s.T, code.Exit(), result.Status, args)
	return result.Stderr
}

func order(name string, flags ...string) []string {
	return append([]string{"submit", "--json", "--job", "Look.", "--subject", "host-3", "--in-response-to", name}, flags...)
}

func (s site) submit(name string, flags ...string) client.Row {
	s.T.Helper()
	return testkit.One[client.Row](s.T, s.OK(order(name, flags...)...))
}

// hand claims a directive, and returns the shell of its worker.
func (s site) hand() site {
	row := testkit.One[client.Row](s.T, s.OK("claim", "--json"))
	return site{s.With("IRIN_ID="+row.ID.String(), "IRIN_HANDLE="+row.WorkerProvenance.OpaqueHandle)}
}

// fill gives a still site some of all that is carried. It returns a live token and a revoked one.
func (s site) fill() (live, revoked string) {
	for _, name := range []string{"laptop", "stolen"} {
		s.OK("key", "generate", name)
		s.OK("key", "enroll", name+".pub", "--tenants", "acme,beta")
	}
	s.OK("key", "revoke", "stolen")
	s.OK("key", "rotate")
	live, revoked = s.Token("auditor", "--name", "live"), s.Token("operator", "--name", "lost")
	s.OK("token", "revoke", "lost")
	s.OK("price", "set", "large-*", "--input", "3", "--output", "15")
	s.OK("config", "set", "hands.daily_tokens", "1000")
	s.OK("config", "set", "charge_unit", "0")
	s.OK("arm", "enroll", s.write("desk.pub", testkit.NewSecurityKey(s.T, ssh.KeyAlgoSKED25519).Text()+"\n"))
	s.OK("sentinel", "add", "probe", "--", "true")
	s.OK("sentinel", "add", "other", "--tenant", "beta", "--", "true")
	s.OK("doc", "put", "plan", s.write("plan", "An old plan.\n"))
	s.OK("doc", "put", "plan", s.write("plan", "Keep the disks below 80%.\n"))
	s.OK("doc", "put", "roadmap", s.write("roadmap", "The password is hunter2.\n"))

	s.submit("first")
	hand := s.hand()
	hand.OK("hand", "doc", "put", "progress", s.write("progress", "Half done.\n"))
	hand.OK("hand", "remember", "recall", "host-3 logs to /srv/log")
	hand.OK("outbox", "ack", "--report", "61%", "--artifact", s.write("usage.csv", "/var,61%\n"))
	s.OK("librarian", "approve", s.request("pending"))
	s.spend()
	s.OK("config", "set", "canary_tenant", "acme")
	return live, revoked
}

// spend seals what a metered hand and a producer would write: 900 tokens, and an overshoot of $2.
func (s site) spend() {
	f := testkit.NewForge(s.T, s.Dir)
	const roadmap = "The password is hunter2.\n"
	f.Seal(record.Drop{File: record.File{SHA256: chain.Sum([]byte(roadmap)), Size: int64(len(roadmap))}, Reason: "it leaked"})
	d := f.Directive("metered")
	id := d.Order.ID
	f.Seal(d)
	f.Seal(record.Claim{Ref: f.Ref(id), Attempt: 1, Hand: record.Confined, Worker: "w", LeaseUntilMS: f.Now + 10_000})
	f.Seal(record.Granted{Ref: f.Ref(id), Grant: record.Grant{Program: "/bin/agent", Level: "namespaces", API: []string{"openai"}}})
	f.Seal(record.CallReserve{Ref: f.Ref(id), Model: "large-1", Input: 900, Total: record.Usage{Calls: 1, InputTokens: 900, Cost: 2700, AtReserve: 1}})
	f.Seal(record.Output{Ref: f.Ref(id), Attempt: 1})
	ack := f.Seal(record.Ack{Ref: f.Ref(id), Account: record.Account{Report: "done"}})
	f.Seal(record.Request{First: ack.Seq, SHA256: chain.Sum([]byte("a request"))})

	f.Seal(record.WriterClaim{Holder: "producer"}, record.Firing{Sentinel: "probe", Alarms: []chain.Hash{chain.Sum([]byte("id disk"))}})
	alarm := f.Seal(record.Escalation{Alarm: record.Alarm{ID: "disk", Reason: "91% full", Urgency: "high"}, Sentinel: "probe", Tenant: "acme"})
	reserve := f.Seal(record.Reserve{Escalation: alarm.Seq, Holder: "producer"})
	f.Seal(record.Settle{Reserve: reserve.Seq, Cost: 2 * guard.Dollar, Reported: new(2 * guard.Dollar), EndedWell: true, Overshoot: true})
	answer := f.Directive("disk")
	f.Seal(answer, record.Answered{Escalation: alarm.Seq})
	f.Seal(record.Cancel{Ref: f.Ref(answer.Order.ID)})
}

// request returns the number of the one request to the Librarian that has a status.
func (s site) request(status string) string {
	return strconv.FormatInt(testkit.One[client.Memory](s.T, s.OK("librarian", "list", "--json", "--status", status)).Request, 10)
}
