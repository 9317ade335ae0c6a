package install_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func TestAnotherModuleAuditsAChainAndAReceipt(t *testing.T) {
	t.Parallel()
	module := t.TempDir()
	linked := build(t, module, `cp "$1/go.mod" "$1/go.sum" "$1/examples/audit/main.go" .
		go mod edit -module example.com/auditor -require "$2@v0.0.0" -replace "$2=$1"
		go build -o audit . && go list -deps .`, testkit.Root(), "github.com/irin/irin")
	assert.NotRegexp(t, `irin/(client|internal/engine/store)\n`, linked)

	sh := testkit.NewStore(t)
	sh.OK("submit", "--job", "Check the disk.", "--subject", "host-3")
	row := testkit.One[client.Row](t, sh.OK("claim", "--json"))
	sh.OK("outbox", "ack", row.ID.String(), "--handle", row.WorkerProvenance.OpaqueHandle,
		"--report", "61% full", "--worker-key", sh.Path("keys", "worker.pem"))
	receipt := sh.OK("chain", "prove", row.ID.String())
	audit := func(receipt string) testkit.Result {
		path := filepath.Join(sh.Work, "receipt.json")
		require.NoError(t, os.WriteFile(path, []byte(receipt), 0o600))
		return sh.Finish(sh.Program(filepath.Join(module, "audit"), sh.Path("keys", "log.pub"), sh.Path(chain.ChainFile), path))
	}

	got := audit(receipt)
	require.Zero(t, got.Status, got.Stderr)
	assert.Equal(t, "all 7 records keep the rules\n\"Check the disk.\" is acked, with provenance verified_exact\n", got.Stdout)

	got = audit(strings.Replace(receipt, "61% full", "16% full", 1))
	assert.Equal(t, 1, got.Status)
	assert.Contains(t, got.Stderr, "it or its proof was changed")

	// The log key seals this, so only the rules can refuse it.
	forge := testkit.NewForge(t, sh.Dir)
	line := forge.Seal(&record.Cancel{Ref: forge.Ref(row.ID)}).Seq + 1
	sh.OK("chain", "verify", "--quick")
	got = audit(receipt)
	assert.Equal(t, 1, got.Status)
	assert.Contains(t, got.Stderr, fmt.Sprintf("line %d: the cancel record breaks a rule", line))
}
