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
