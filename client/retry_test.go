package client_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestARetriedWriteIsMadeOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds irind")
	}
	sh := testkit.NewStore(t)
	id := testkit.One[client.Row](t, sh.OK("submit", "--json", "--job", "look", "--subject", "host-3", "--max-attempts", "1")).ID.String()
	conn, err := client.New(sh.Serve().Busy(true, "outbox/extend"), sh.Token("operator"), "")
	require.NoError(t, err)

	for _, want := range []int{2, 3} { // The same request in another Retry is another write.
		changed, err := client.Retry(t.Context(), func(ctx context.Context) (client.Changed, error) {
			return client.Extend.Do(ctx, conn, client.ExtendRequest{Target: client.Target{ID: id}, Extension: client.Extension{Attempts: 1}})
		})
		require.NoError(t, err)
		assert.EqualValues(t, want, changed.Limits.MaxAttempts)
	}
}
