package service_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
)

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
