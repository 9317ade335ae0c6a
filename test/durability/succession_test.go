package durability

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/testkit"
)

// A reader can neither finish a succession nor undo it. test/succession has the faults at every step.
func TestAReaderDoesNotTakeAKilledSuccessionForDamage(t *testing.T) {
	t.Parallel()
	// Each is killed just before it renames a file to that name.
	for name, readable := range map[string]bool{".next/commit": true, chain.HeadFile: false, chain.ChainFile: false} {
		t.Run(filepath.Base(name), func(t *testing.T) {
			s := newSite(t)
			killed, _ := s.Intercept(s.Command("chain", "succeed"), func(_ int, call testkit.Call) error {
				if call.Op == testkit.Rename && call.Path == s.Path(name) {
					return testkit.ErrKill
				}
				return nil
			})
			require.Equal(t, -1, killed.Status, killed.Stderr)
			run := s.readOnly()
			for _, args := range [][]string{{"status"}, {"chain", "verify"}} {
				if result := run(args...); readable {
					require.Zero(t, result.Status, result.Stderr)
				} else {
					require.Regexp(t, "^irin: io_error: .*the next one is not yet in its place", result.Stderr)
				}
			}
		})
	}
}
