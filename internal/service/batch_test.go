package service_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
)

func TestABatchOnALocalStore(t *testing.T) {
	s := newSite(t)
	target := s.stage()
	var batch client.Batch
	claim := client.Claim.Add(&batch, claimPooled)
	shown := client.Show.Add(&batch, client.ShowRequest{Target: target})
	list := client.ListDirectives.Add(&batch, client.ListRequest{})
	require.NoError(t, batch.Send(t.Context(), s.operator))

	// With no request record after it, the claim is the line that the seal changes.
	sealed := s.show(target).Row.Run.ClaimHash
	assert.Equal(t, sealed, must(claim.Result())(t).Entries[0].Row.Run.ClaimHash)
	assert.Equal(t, sealed, must(shown.Result())(t).Row.Run.ClaimHash)
	assert.Equal(t, client.Usage, codeOf(list.Result()))
}

func TestClaimsInABatchTakeWhatTheyWouldOneByOne(t *testing.T) {
	s := newSite(t)
	var staged []string
	for range 6 {
		staged = append(staged, s.stage().ID)
	}
	var batch client.Batch
	var claims []client.Promise[client.Entries]
	claim := func(limit int) {
		claims = append(claims, client.Claim.Add(&batch, client.ClaimRequest{Limit: limit, LeaseMS: 60_000, Worker: "w", Hand: client.FreeHand}))
	}
	claim(1)
	claim(1)
	client.Cancel.Add(&batch, client.CancelRequest{Target: client.Target{ID: staged[2]}})
	claim(2)
	claim(2)
	claim(2)
	require.NoError(t, batch.Send(t.Context(), s.operator))

	for i, want := range [][]string{staged[:1], staged[1:2], staged[3:5], staged[5:]} {
		var taken []string
		for _, entry := range must(claims[i].Result())(t).Entries {
			taken = append(taken, entry.Row.ID.String())
		}
		assert.Equal(t, want, taken, "claim %d", i)
	}
	assert.Equal(t, client.NothingToClaim, codeOf(claims[4].Result()))
}
