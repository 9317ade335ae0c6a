package manual_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/internal/testkit"
)

// runElsewhere names the pages whose blocks another test runs, with more checks than this one.
var runElsewhere = map[string]string{"docs/hands.md": "test/hands", "docs/format.md": "test/tamper"}

// given has what a page takes its reader to have done already.
var given = map[string]string{
	"docs/alerts.md":   "irin init --tenant acme\n",
	"docs/audit.md":    "irin init --tenant acme\n",
	"docs/receipts.md": "irin init --tenant acme\n",
	"docs/report.md":   "irin init --tenant acme\n",
	"docs/producer.md": "irin init --tenant acme; printf '#!/bin/sh\\n' >check-disk.sh; chmod +x check-disk.sh\n",
}

func TestShellBlocksRun(t *testing.T) {
	t.Parallel()
	for name, page := range pages(t) {
		var script strings.Builder
		for _, block := range fenced.FindAllStringSubmatch(page, -1) {
			if block[1] == "sh" {
				script.WriteString(block[2])
			}
		}
		if script.Len() == 0 || runElsewhere[name] != "" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testkit.Need(t, "jq")
			if strings.Contains(script.String(), "irin run ") {
				testkit.NeedSandbox(t)
			}
			sh := testkit.NewShell(t).With("IRIN_DIR=")
			result := sh.Finish(sh.Program("bash", "-euxo", "pipefail", "-c", given[name]+script.String()))
			assert.Zero(t, result.Status, result.Stderr)
			// The shell goes on after a failure to the left of &&, in a loop's condition or in the background.
			assert.NotRegexp(t, `(?m)^irin: \w+: `, result.Stderr)
		})
	}
}
