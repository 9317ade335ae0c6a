// Package frozen_test holds every version to a store that the first one wrote.
package frozen_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

const head = "05c6db740f6f44e54982269c2a6b75bde991c9c3feaa9e42d9f4834b46f1d26c"

// thaw returns a shell in a copy of a frozen folder, an hour after that was written.
func thaw(t *testing.T, folder string) *testkit.Shell {
	t.Helper()
	sh := testkit.NewShell(t).With("IRIN_NOW=2027-01-02T10:00:00Z")
	require.NoError(t, os.CopyFS(sh.Work, os.DirFS(filepath.Join(testkit.Root(), "testdata", folder))))
	sh.Dir = filepath.Join(sh.Work, "store")
	for _, name := range []string{"log.pem", "signer.pem", "worker.pem"} {
		require.NoError(t, os.Chmod(sh.Path("keys", name), 0o600))
	}
	return sh
}

func audit(sh *testkit.Shell, args ...string) string {
	return sh.OK(append([]string{"chain", "verify", "--checkpoint", "first-checkpoint.txt", "--checkpoint", "checkpoint.txt"}, args...)...)
}

func TestItVerifies(t *testing.T) {
	t.Parallel()
	sh := thaw(t, "format-1")
	assert.Regexp(t, "(?s)114 records, 12 directives.*a test store.*"+head, audit(sh))
	for _, key := range []string{"first-log.pub", "store/keys/log.pub"} {
		assert.Contains(t, audit(sh, sh.Path(chain.ChainFile), "--key", key), head)
		assert.Regexp(t, "(?s)acked .* after 4 attempts.*verified_exact", sh.OK("verify", "receipt.json", "--key", key))
	}
}

func TestItVerifiesWithoutIrin(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"jq", "sha256sum", "openssl"} {
		testkit.Need(t, program)
	}
	sh := thaw(t, "format-1")
	result := sh.Finish(sh.Program(filepath.Join(testkit.Root(), "scripts", "check-chain.sh"), sh.Path(chain.ChainFile), "first-log.pub"))
	assert.Zero(t, result.Status, result.Stderr)
	assert.Contains(t, result.Stdout, "head: "+head)
}

func TestItMeansWhatItMeant(t *testing.T) {
	t.Parallel()
	sh := thaw(t, "format-1")
	statuses := map[string]string{}
	for _, row := range testkit.Lines[client.Row](t, sh.OK("outbox", "list", "--json")) {
		statuses[row.InResponseTo] = string(row.Status)
	}
	assert.Equal(t, map[string]string{
		"staged": "staged", "answered": "staged", "by-hand": "staged",
		"delivered": "acked", "confined": "acked", "by-operator": "acked",
		"returned": "returned", "overspent": "returned", "cancelled": "cancelled", "revoked": "cancelled",
		"expired": "expired", "dismissed": "dismissed",
	}, statuses)
	assert.Equal(t, "path,used\r\n/var,61%\r\n", sh.OK("runs", "artifact", "961859db", "usage.csv"))
	assert.Equal(t, "not UTF-8: \xff\n", sh.OK("outbox", "result", "55f09f5d"))
	assert.Equal(t, "Keep the disks below 80%.\n", sh.OK("doc", "show", "plan"))
	assert.Contains(t, sh.OK("doc", "show", "recall"), "host-3 keeps its logs in /srv/log")
	assert.Contains(t, sh.OK("spend"), "$2.2812 of $50.00")

	// Ed25519 is deterministic, so the same tree gives the same note.
	checkpoint, err := os.ReadFile(filepath.Join(sh.Work, "checkpoint.txt"))
	require.NoError(t, err)
	assert.Equal(t, string(checkpoint), sh.OK("chain", "checkpoint"))
}

func TestItTakesNewWork(t *testing.T) {
	t.Parallel()
	sh := thaw(t, "format-1")
	fresh := testkit.One[client.Row](t, sh.OK("submit", "--json", "--job", "Check it again.", "--subject", "host-3"))
	for _, id := range []string{fresh.ID.String(), "10dbac13"} { // the second was left staged
		claimed := testkit.One[client.Row](t, sh.OK("claim", id, "--json"))
		sh.OK("outbox", "ack", id, "--handle", claimed.WorkerProvenance.OpaqueHandle, "--report", "62%", "--worker-key", "store/keys/worker.pem")
		receipt := sh.Pipe(sh.OK("chain", "prove", id), "verify", "--key", "first-log.pub")
		assert.Contains(t, receipt.Stdout, "verified_exact", receipt.Stderr)
	}
	assert.Contains(t, audit(sh), "13 directives")
}

func TestVerdictsAndReleasesMeanWhatTheyMeant(t *testing.T) {
	t.Parallel()
	sh := thaw(t, "format-1-verdict")
	assert.Contains(t, sh.OK("chain", "verify"), "1 directive")
	row := testkit.One[client.Row](t, sh.OK("outbox", "list", "--json"))
	assert.Equal(t, []any{client.Acked, int64(2)}, []any{row.Status, row.Attempts})
	first := testkit.One[client.RunRow](t, sh.OK("runs", "show", row.ID.String(), "--attempt", "1", "--json"))
	assert.Equal(t, []any{false, "too short"}, []any{first.Gate.Passed, first.Account.Report})
}

func TestDropsMeanWhatTheyMeant(t *testing.T) {
	t.Parallel()
	sh := thaw(t, "format-1-drops")
	assert.Regexp(t, `dropped +3 evidence files .*, 1 as lost, 1 since handed in again`, sh.OK("chain", "verify"))
	assert.Regexp(t, `dropped +\w+ was dropped at \S+: it holds a key`, sh.OK("verify", "receipt.json", "--key", "store/keys/log.pub"))
	assert.Equal(t, "Keep the disks below 80%.\n", sh.OK("doc", "show", "plan"))
	assert.Contains(t, sh.Run("doc", "show", "roadmap").Stderr, "was declared lost")
}

func TestGrantsAndCallsMeanWhatTheyMeant(t *testing.T) {
	t.Parallel()
	sh := thaw(t, "format-1-hands")
	assert.Contains(t, sh.OK("chain", "verify"), "53 records, 5 directives")
	rows := map[string]string{}
	for _, row := range testkit.Lines[client.Row](t, sh.OK("outbox", "list", "--json")) {
		rows[row.InResponseTo] = fmt.Sprint(row.Status, " ", *row.Run.EndCause, " ", row.Run.Spent, " ", row.Run.HandVouchedBy)
	}
	assert.Equal(t, map[string]string{
		"mended": "acked delivered 1 worker_key", "hog": "returned limit 0 claimer", "runaway": "returned budget 500 claimer",
		"capped": "staged budget 0 claimer", "cancelled": "cancelled cancelled 0 claimer",
	}, rows)
	assert.Regexp(t, `(?s)large-1 +2 +2300 +2150 +\$0.037695\*\n.* 400 +100 +unpriced\*\n.*4950 of 100000 used today, and 95050 left`, sh.OK("spend"))
	assert.Regexp(t, `(?s)budget .* 500 tokens\* .*delivered .* \$0.003945 .*gate_refused .* \$0.03375\* `, sh.OK("runs", "list"))
	assert.Contains(t, sh.OK("status"), "4950 of 100000 tokens, and $0.037695")
	assert.Equal(t, "late patch\n", sh.OK("runs", "artifact", "996a591c", "changes.patch"))
	assert.Regexp(t, `(?s)/usr/bin/claude .*arguments +-p\n.*1300 tokens in and 150 out, \$0.003945\n +250 tokens more`, sh.OK("runs", "show", "8ddb5cf7"))
	assert.Regexp(t, `(?s)large-1 +1300 +150 .*evil.example:443 .*REFUSED 2 times`, sh.OK("runs", "net", "8ddb5cf7"))
	assert.Regexp(t, `large-1 +1000\* +2000\*`, sh.OK("runs", "net", "8ddb5cf7", "--attempt", "1"))

	receipt := sh.OK("verify", "receipt.json", "--key", "store/keys/log.pub")
	assert.Regexp(t, `(?s)attempt 1 +ended as gate_refused.*\$0.03375.*check +refused.*`+
		`\nprogram +/usr/bin/claude .*\ngrant +level namespaces, as an enrolled worker key vouches.*\nrefused +2 .*evil.example.*\ncheck +passed`, receipt)
}

func TestAlertsAndAuthorsMeanWhatTheyMeant(t *testing.T) {
	t.Parallel()
	sh := thaw(t, "format-1-alerts")
	sh.OK("chain", "verify")
	var found []string
	for _, e := range testkit.Lines[client.Escalation](t, sh.OK("escalation", "list", "--json")) {
		if found = append(found, fmt.Sprint(e.Reason, ", ", e.Status, ", ", e.By.Brief())); e.Cancelled != nil {
			found = append(found, e.Cancelled.By.Brief()+": "+e.Cancelled.Reason)
		}
	}
	assert.Equal(t, []string{
		"DiskFull on host-2 is firing, cancelled, token:monitor", "token:ops: a scratch disk", "DiskFull on host-1 is firing, pending, token:monitor",
	}, found)
	assert.Contains(t, sh.OK("status"), "sentinel gate    open")

	// What was written before records had authors has none.
	assert.Contains(t, thaw(t, "format-1").OK("outbox", "show", "961859db"), "submitted by an unknown author")
}
