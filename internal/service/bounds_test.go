package service_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

var claimOne = client.ClaimRequest{Limit: 1, LeaseMS: 60_000, Worker: "w", Hand: record.Free}

func TestACancelledRequestWritesNothing(t *testing.T) {
	local, forge := newStore(t)
	d := forge.Directive("alarm")
	forge.Seal(d)
	path := filepath.Join(forge.Dir, chain.ChainFile)
	before, err := os.ReadFile(path)
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = client.Claim.Do(ctx, local, claimOne)
	require.ErrorIs(t, err, context.Canceled)
	_, err = client.Cancel.Do(ctx, local, client.CancelRequest{Target: client.Target{ID: d.Order.ID.String()}})
	require.ErrorIs(t, err, context.Canceled)
	_, err = client.CreateToken.Do(ctx, local, client.TokenRequest{Role: record.AsWorker})
	require.ErrorIs(t, err, context.Canceled)

	after, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, string(before), string(after))
}

func TestAFloodOfHeartbeatsIsNotRecorded(t *testing.T) {
	local, forge := newStore(t)
	forge.Seal(forge.Directive("alarm"))
	claimed, err := client.Claim.Do(t.Context(), local, claimOne)
	require.NoError(t, err)
	req := client.HeartbeatRequest{Hold: claimed.Entries[0].Row.Hold(), LeaseMS: 30_000}
	written := 0
	for range 300 {
		renewed, err := client.Heartbeat.Do(t.Context(), local, req)
		require.NoError(t, err)
		assert.Equal(t, forge.Now+req.LeaseMS, renewed.Row.Run.LeaseUntilMS)
		if !renewed.Repeated {
			written++
		}
	}
	assert.Equal(t, 100, written)

	// The clock stands still, so the gap never passes. The caller must not believe that it has the longer lease.
	req.LeaseMS = 300_000
	_, err = client.Heartbeat.Do(t.Context(), local, req)
	assert.True(t, fault.Is(err, fault.Unavailable), err)
}

func TestAReleaseFreesAPoolHandsSlot(t *testing.T) {
	local, forge := newStore(t)
	forge.Seal(forge.Directive("alarm"))
	pooled := claimOne
	pooled.Hand = record.Confined
	claimed, err := client.Claim.Do(t.Context(), local, pooled)
	require.NoError(t, err)
	require.NoError(t, client.ReleaseAll(t.Context(), local, claimed.Entries, "unseen"))
	_, err = client.Claim.Do(t.Context(), local, claimOne)
	require.NoError(t, err)
	summary, err := client.Summarize.Do(t.Context(), local, client.Scope{})
	require.NoError(t, err)
	assert.Zero(t, summary.Lanes[0].Taken)
}

func TestAClaimIsNotTakenBackWhileItsGateRuns(t *testing.T) {
	local, forge := newStore(t)
	forge.Seal(forge.Directive("alarm"))
	claimed, err := client.Claim.Do(t.Context(), local, claimOne)
	require.NoError(t, err)
	other, err := store.Open(forge.Dir, store.Options{})
	require.NoError(t, err)
	leaveGate, err := other.TryAcquire(fmt.Sprintf("run.%s.1", claimed.Entries[0].Row.ID))
	require.NoError(t, err)

	err = client.ReleaseAll(t.Context(), local, claimed.Entries, "unseen")
	assert.True(t, fault.Is(err, fault.NotActionable), err)
	leaveGate()
	assert.NoError(t, client.ReleaseAll(t.Context(), local, claimed.Entries, "unseen"))
}
