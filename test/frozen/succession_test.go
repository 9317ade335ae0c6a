package frozen_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestALinkStillHolds(t *testing.T) {
	t.Parallel()
	sh := thaw(t, "format-1-succession")
	closed := sh.Path("archive", "0001-a572e667859c")
	assert.Regexp(t, `(?s)47 records, 3 directives.*\nclosed `, sh.OK("chain", "verify", "--dir", closed, "--checkpoint", closed+"/final.checkpoint"))
	assert.Regexp(t, `(?s)35 records, 1 directive.*example.com/ops, which has 47 records; the link holds`,
		sh.OK("chain", "verify", "--key", "first-log.pub", "--predecessor", closed))
	assert.Contains(t, sh.OK("status"), "900 of 1000 tokens")
	assert.Equal(t, "host-3 logs to /srv/log\n", sh.OK("doc", "show", "recall"))
}
