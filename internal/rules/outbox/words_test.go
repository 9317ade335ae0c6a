package outbox_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/rules/outbox"
)

func TestHasTextFindsTextThatTwoReadsShare(t *testing.T) {
	t.Parallel()
	const read = 32 << 10
	for at := read - 20; at <= read+1; at++ {
		file := strings.Repeat("\x80", at) + "ÄRGER 😀价格" + strings.Repeat("x", read)
		for text, want := range map[string]bool{"ärger 😀价格X": true, "ärger 😀格": false} {
			found, err := outbox.HasText(strings.NewReader(file), text)
			require.NoError(t, err)
			require.Equal(t, want, found, "%q at %d", text, at)
		}
	}
}
