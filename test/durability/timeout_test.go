package durability

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/testkit"
)

func TestOnlyAStoreThatStandsStillTimesOut(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the lock's timeout")
	}
	t.Parallel()
	stuck, advancing := indexedSite(t), indexedSite(t)
	// As a rebuild would have, in the middle of the wait.
	written := time.Now().Add(chain.LockTimeout / 2)
	require.NoError(t, os.Chtimes(advancing.Path(index.File), written, written))

	blocked := func(s site) (*chain.Lock, <-chan testkit.Result) {
		lock, err := chain.Acquire(s.Dir)
		require.NoError(t, err)
		ended := make(chan testkit.Result, 1)
		go func() { ended <- s.Run("claim") }()
		return lock, ended
	}
	lock, patient := blocked(advancing)
	time.Sleep(time.Second) // so that its 30 s are over first
	stuckLock, impatient := blocked(stuck)

	result := <-impatient
	require.Equal(t, 1, result.Status)
	require.Contains(t, result.Stderr, "irin: lock_timeout: ")
	require.NoError(t, stuckLock.Release())
	require.NoError(t, lock.Release())
	result = <-patient
	require.Zero(t, result.Status, result.Stderr)
}
