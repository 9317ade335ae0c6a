package server_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
)

var claimFree = client.ClaimRequest{Limit: 1, LeaseMS: 300_000, Worker: "w", Hand: client.FreeHand}

func TestRetryMakesNoCallOfABatchTwice(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.stock(3)
	// The first answer says that the second call may succeed later, as for a heartbeat that came too soon.
	tries := 0
	conn := dial(t, proxy(t, func(r request) reply {
		answer := s.send(r)
		if tries++; tries == 1 {
			answer.body = `{"results":[{"answer":` + s.results(answer)[0].body + `},{"problem":{"error":"unavailable"}}]}`
		}
		return reply{status: http.StatusOK, body: answer.body}
	}), s.operator)
	batch := client.Batch{Dependent: true}
	claim := client.Claim.Add(&batch, claimFree)
	cancel := client.Cancel.Add(&batch, client.CancelRequest{Target: client.Target{ID: "ffffffff"}})
	_, err := client.Retry(t.Context(), func(ctx context.Context) (client.Changed, error) {
		_ = batch.Send(ctx, conn)
		return cancel.Result()
	})
	assert.Equal(t, client.NotFound, client.CodeOf(err))
	assert.Len(t, must(claim.Result())(t).Entries, 1)
	assert.Equal(t, 1, strings.Count(s.chain(), `"kind":"claim"`))

	// Nor does a call that was left out invite another try of the whole.
	skipped := client.Claim.Add(&batch, claimFree)
	require.NoError(t, batch.Send(t.Context(), conn))
	assert.Equal(t, client.Conflict, codeOf(skipped.Result()))
}

func TestTheBatchOperationWorksWithoutABatch(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id, conn := s.order("disk"), dial(t, s.URL, s.worker)
	require.NoError(t, new(client.Batch).Send(t.Context(), conn), "an empty one is not sent")

	calls := []client.Call{{Op: client.Claim.Name(), Request: &claimFree}, {Op: "no/such"}}
	results := must(client.SendBatch.Do(t.Context(), conn, client.BatchRequest{Calls: calls}))(t).Results
	claimed, ok := results[0].Answer.(*client.Entries)
	require.True(t, ok)
	assert.Equal(t, id, claimed.Entries[0].Row.ID.String())
	assert.Equal(t, client.NotFound, client.CodeOf(results[1].Err))
}
