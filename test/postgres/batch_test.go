package postgres_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestAnotherServerAnswersTheRepeatOfABatch(t *testing.T) {
	t.Parallel()
	s := newSite(t, testkit.StartPostgres(t))
	first, second := s.pair()
	ids := []string{first.submit(), first.submit()}
	to := func(n *node) http.Handler {
		return httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: n.address})
	}
	var lost atomic.Bool
	balancer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if lost.Swap(true) {
			to(second).ServeHTTP(w, r)
			return
		}
		to(first).ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer balancer.Close()
	conn, err := client.New(balancer.URL, s.token, "")
	require.NoError(t, err)

	var claims, acks client.Batch
	claim := client.ClaimRequest{Limit: 1, LeaseMS: 300_000, Worker: "w", Hand: client.FreeHand}
	claimed := []client.Promise[client.Entries]{client.Claim.Add(&claims, claim), client.Claim.Add(&claims, claim)}
	missed := client.Claim.Add(&claims, claim)
	require.NoError(t, claims.Send(t.Context(), conn))
	_, err = missed.Result()
	assert.Equal(t, client.NothingToClaim, client.CodeOf(err))
	for i, promise := range claimed {
		answer, err := promise.Result()
		require.NoError(t, err)
		assert.Equal(t, ids[i], answer.Entries[0].Row.ID.String())
		client.Ack.Add(&acks, client.AckRequest{Hold: answer.Entries[0].Row.Hold()})
	}
	require.NoError(t, acks.Send(t.Context(), conn))
	assert.Equal(t, 2, strings.Count(s.sharedChain(), `"kind":"ack"`))
	s.agree(first, second)
}
