package cmdline_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/cli/cmdline"
)

func TestCellsStayText(t *testing.T) {
	var out strings.Builder
	require.NoError(t, cmdline.Table(&out, []string{"sha256", "job"}, [][]string{{" a", "x\n\x1by"}}))
	assert.Equal(t, "sha256  job\n a      x\\n\\x1by\n", out.String())
}
