package model_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
	"github.com/irin/irin/internal/testkit"
)

// No commit marks these moments, so a waiter that was not told of them would oversleep.
func TestWaitersLearnWhenTimeAloneLetsAClaimThrough(t *testing.T) {
	t.Parallel()
	const now = "2027-01-02T09:00:00Z"
	sh := testkit.NewShell(t).With("IRIN_NOW=" + now)
	sh.OK("init", "--test", "--tenant", "acme")
	st, err := store.Open(sh.Dir, store.Options{Now: now})
	require.NoError(t, err)

	submit := func(flags ...string) { sh.OK(append([]string{"submit", "--job", "j", "--subject", "s"}, flags...)...) }
	claim := func(hand record.Hand, lease time.Duration) *testkit.Shell {
		got, err := client.Claim.Do(t.Context(), service.New(st), client.ClaimRequest{Limit: 1, LeaseMS: lease.Milliseconds(), Hand: hand, Worker: "w"})
		require.NoError(t, err)
		row := got.Entries[0].Row
		return sh.With("IRIN_ID="+row.ID.String(), "IRIN_HANDLE="+row.WorkerProvenance.OpaqueHandle)
	}
	requireNextIn := func(want time.Duration, what string) {
		require.NoError(t, st.View(func(tx *store.Tx) error {
			require.Equal(t, want.Milliseconds(), outbox.NextChange(tx, tx.Now)-tx.Now, what)
			return nil
		}))
	}

	submit("--queue", "q")
	submit("--queue", "q", "--ttl", "3m")
	claim(record.Unconfined, time.Second).OK("outbox", "ack")
	requireNextIn(3*time.Minute, "the head of a queue that holds a slot expires")

	submit()
	worker := claim(record.Free, 2*time.Minute)
	requireNextIn(2*time.Minute, "a lease ends")

	worker.OK("outbox", "nack", "--reason", "r", "--delay", "1m")
	requireNextIn(time.Minute, "a delay ends")
}
