package server_test

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/testkit"
)

func call(op, request string) string { return fmt.Sprintf(`{"op":%q,"request":%s}`, op, request) }

func batchOf(calls ...string) request {
	return post("/v1/batch", `{"calls":[`+strings.Join(calls, ",")+`]}`)
}

// results returns the replies that the calls of a batch would have been alone.
func (s *site) results(batch reply) (replies []reply) {
	var answer struct {
		Results []struct {
			Answer  jsontext.Value `json:"answer"`
			Problem jsontext.Value `json:"problem"`
		} `json:"results"`
	}
	assert.NoError(s.t, json.Unmarshal([]byte(batch.body), &answer))
	for _, result := range answer.Results {
		var problem client.Problem
		_ = json.Unmarshal(result.Problem, &problem)
		replies = append(replies, reply{cmp.Or(problem.Status, http.StatusOK), batch.header, string(result.Answer) + string(result.Problem)})
	}
	return replies
}

func (s *site) outcomes(batch reply) (all []string) {
	for _, result := range s.results(batch) {
		all = append(all, result.outcome())
	}
	return all
}

// sendInBatch sends a request behind a call that fails, unless it must be sent alone.
func (s *site) sendInBatch(r request) (reply, bool) {
	op := routes()[r.path]
	if op == nil || !op.Batchable() {
		return reply{}, false
	}
	batch := batchOf(call("outbox/nack", "{}"), call(op.Name(), cmp.Or(r.body, "{}")))
	batch.header = r.with(client.SecretHeader, cmp.Or(r.header.Get(client.SecretHeader), newSecret())).header
	answer, err := batch.sendTo(s.URL)
	assert.NoError(s.t, err) //nolint:testifylint // A proxy calls this, on a goroutine of its own.
	if answer.status != http.StatusOK {
		return answer, true
	}
	answer = s.results(answer)[1]
	// The tour's ack has a file, and so only its refusals are a batch's.
	return answer, op != client.Ack.Spec || answer.status != http.StatusOK && !strings.Contains(answer.body, "Send it alone")
}

func batchingSite(t *testing.T) *site {
	t.Helper()
	if testing.Short() {
		t.Skip("it repeats another test")
	}
	t.Parallel()
	s := newSite(t)
	s.batches = true
	return s
}

func TestEveryCallOfABatchAgainstEveryRole(t *testing.T) { batchingSite(t).tourAgainstEveryRole() }

func TestEveryLostAnswerToACallIsGivenAgain(t *testing.T) {
	s := batchingSite(t)
	s.tour(s.lossy())
}

func TestABatchIsOneCommitWithOneRequestRecord(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.stock(client.MaxBatchCalls - 2)
	ctx, worker, before := t.Context(), dial(t, proxy(t, s.lossy()), s.worker), len(s.chain())
	claims, acks := client.Batch{Minimal: true}, client.Batch{Minimal: true}
	var claimed []client.Promise[client.Entries]
	claim := client.ClaimRequest{Limit: 1, LeaseMS: 60_000, Worker: "w", Hand: client.FreeHand}
	for range client.MaxBatchCalls {
		claimed = append(claimed, client.Claim.Add(&claims, claim))
	}
	assert.Equal(t, client.Usage, codeOf(claimed[0].Result()), "it has not been sent")
	require.NoError(t, claims.Send(ctx, worker))
	assert.Equal(t, client.NothingToClaim, codeOf(claimed[len(claimed)-1].Result()))

	signer := must(client.ReadPublicKey(s.Path("keys", "signer.pub")))(t)
	var acked []client.Promise[client.Changed]
	for _, promise := range claimed[:len(claimed)-2] {
		row := must(promise.Result())(t).Entries[0].Row
		must(row.Verify([]ed25519.PublicKey{signer}, claim))(t)
		acked = append(acked, client.Ack.Add(&acks, client.AckRequest{Hold: row.Hold()}))
	}
	require.NoError(t, acks.Send(ctx, worker))
	for _, promise := range acked {
		assert.Equal(t, client.Acked, must(promise.Result())(t).Row.Status)
	}
	for text, want := range map[string]int{`"kind":"ack"`: len(acked), `"kind":"request"`: 2, `"sig":`: 2} {
		assert.Equal(t, want, strings.Count(s.chain()[before:], text), text)
	}
	s.OK("chain", "verify")
}

func TestAMixedBatchAndItsRepeat(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	disk, foreign := s.order("disk", "--budget", "10"), s.order("fan", "--tenant", "beta")
	hold := s.claim(dial(t, s.URL, s.worker), disk, "w", client.FreeHand)
	held := func(more string) string { return fmt.Sprintf(`{"id":%q,"handle":%q%s}`, disk, hold.Handle, more) }
	s.stock(3)
	batch := batchOf(
		call("outbox/cancel", `{"id":"`+disk+`"}`),
		call("runs/speak", held(`,"say":{"text":"begun"}`)),
		call("outbox/show", held("")),
		call("outbox/claim", strings.Replace(claimOne, "1", "2", 1)),
		call("outbox/claim", `{"id":"`+foreign+`",`+claimOne[1:]),
		call("outbox/claim", claimOne),
		call("outbox/claim", claimOne),
		call("outbox/claim", `{"wait_ms":1,`+claimOne[1:]),
		call("outbox/show", `{"id":"`+disk+`","handle":"wrong"}`),
		call("outbox/nack", held(`,"raisin":"hush"`)),
		call("no/such", "{}"), call("batch", `{"calls":[]}`), call("evidence/get", "{}"),
		call("outbox/heartbeat", held(`,"lease_ms":90000`)),
	).as(s.worker)
	want := []string{
		"403 forbidden", "200", "200", "200", "404 not_found", "200", "404 nothing_to_claim", "400 usage", "400 invalid_handle",
		"400 usage", "404 not_found", "400 usage", "400 usage", "200",
	}
	first := s.send(batch)
	require.Equal(t, want, s.outcomes(first))
	assert.NotContains(t, first.body, "hush")

	late := s.order("late")
	s.restart(func() { require.NoError(t, os.RemoveAll(s.Path("index.db"))) })
	before := s.chain()
	again := s.send(batch)
	assert.Equal(t, want, s.outcomes(again))
	for _, i := range []int{3, 5, 13} {
		assert.Equal(t, s.results(first)[i].body, s.results(again)[i].body, "call %d", i)
	}
	assert.Equal(t, "409 conflict", s.send(batch.withJSON(batchOf(call("outbox/claim", claimOne)).body)).outcome())
	assert.Equal(t, before, s.chain())
	assert.Equal(t, client.Staged, s.row(late).Status)
	s.OK("chain", "verify")
}

func TestACallSeesThoseBeforeItAndARepeatKeepsThatOrder(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	item := s.signed("disk")
	id := testkit.One[struct {
		Envelope struct {
			ID string `json:"id"`
		} `json:"envelope"`
	}](t, string(item.Directive)).Envelope.ID
	target := `{"id":"` + id + `"}`
	batch := batchOf(
		call("outbox/cancel", target),
		// Its first item is staged, and taken back when the second fails.
		call("outbox/append", fmt.Sprintf(`{"require_new":true,"items":[{"directive":%s},{"directive":%[1]s}]}`, item.Directive)),
		call("outbox/show", target),
		call("outbox/append", fmt.Sprintf(`{"items":[{"directive":%s}]}`, item.Directive)),
		call("outbox/claim", claimOne), call("outbox/show", target),
	).as(s.operator)
	first := s.send(batch)
	require.Equal(t, []string{"404 not_found", "409 conflict", "404 not_found", "200", "200", "200"}, s.outcomes(first))
	assert.Equal(t, s.row(id).Run, testkit.One[client.Entry](t, s.results(first)[5].body).Row.Run)
	assert.Equal(t, "409 conflict", s.outcomes(s.send(batch))[0])
	assert.Equal(t, client.Claimed, s.row(id).Status)

	own := call("tokens/revoke", `{"id":"`+chain.Sum([]byte(s.operator)).String()+`"}`)
	assert.Equal(t, []string{"200", "401 unauthorized"}, s.outcomes(s.send(batchOf(own, call("outbox/cancel", target)).as(s.operator))))
	s.OK("chain", "verify")
}

func TestABatchPastALimitMakesNoCall(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.order("disk")
	before, claim := s.chain(), call("outbox/claim", claimOne)
	page := call("outbox/claim", strings.Replace(claimOne, "1", "200", 1))
	for name, batch := range map[string]request{
		"calls": batchOf(claim + strings.Repeat(",{}", 300_000)),
		"rows":  batchOf(page, page),
	} {
		assert.Equal(t, "413 too_large", s.send(batch.as(s.worker)).outcome(), name)
	}
	// This one is refused unread, so net/http might report its failed write in place of the answer.
	long := batchOf(claim, call("outbox/nack", `{"reason":"`+strings.Repeat("x", client.MaxBatchBody)+`"}`)).body
	answer, _ := io.ReadAll(s.speak(announce("/v1/batch", s.worker, len(long), client.SecretHeader+": "+newSecret()+"\r\n") + long))
	assert.Regexp(t, `(?s)^HTTP/1.1 413 .*"error":"too_large"`, string(answer))
	assert.Equal(t, "400 out_of_range", s.send(batchOf().as(s.worker)).outcome())
	assert.Equal(t, "400 usage", s.send(batchOf(claim).as(s.worker).with(client.SecretHeader, "")).outcome())
	artifacts := call("outbox/ack", `{"account":{"artifacts":[{}`+strings.Repeat(",{}", 60_000)+`]}}`)
	assert.Equal(t, []string{"403 forbidden", "413 too_large"}, s.outcomes(s.send(batchOf(artifacts, artifacts).as(s.worker))))
	assert.Equal(t, before, s.chain())
}

func TestAMinimalAnswer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.order("disk")
	minimal := func(path, body string) string {
		return s.send(post(path, body).as(s.operator).with("Prefer", `wait=1, Return="minimal"; x`)).body
	}
	claimed := minimal("/v1/outbox/claim", claimOne)
	assert.NotContains(t, claimed, `"envelope":`)
	assert.EqualValues(t, s.row(id).Envelope, testkit.One[client.Entries](t, claimed).Entries[0].Row.EnvelopeJSONCanonical)
	cancelled := `{"row":{"id":"` + id + `","status":"cancelled"}`
	assert.Equal(t, cancelled+`}`, minimal("/v1/outbox/cancel", `{"id":"`+id+`"}`))
	assert.Equal(t, cancelled+`,"repeated":true}`, minimal("/v1/outbox/cancel", `{"id":"`+id+`"}`))
	twice := fmt.Sprintf(`{"items":[{"directive":%s},{"directive":%[1]s}]}`, s.signed("fan").Directive)
	assert.Regexp(t, `^{"rows":\[({"id":"\w+","status":"staged"},?){2}],"old":\[1]}$`, minimal("/v1/outbox/append", twice))
}

func TestACallWithoutAResultHasNotSucceeded(t *testing.T) {
	t.Parallel()
	for _, body := range []string{`{}`, `{"results":[]}`, `{"results":[{}]}`, `{"results":[{"answer":null}]}`, `{"results":[{"answer":{}},{}]}`} {
		var batch client.Batch
		ack := client.Ack.Add(&batch, client.AckRequest{})
		_ = batch.Send(t.Context(), dial(t, proxy(t, func(request) reply { return reply{status: http.StatusOK, body: body} }), "token"))
		assert.Equal(t, client.IO, codeOf(ack.Result()), body)
	}
}

func TestTheWorkerClaimsWithAnAckOnlyWhatItStarts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		gate   string
		stopAt int // the job during which it is shut down
		routes string
	}{
		"drained":   {routes: "outbox/claim batch batch batch outbox/claim"},
		"shut down": {stopAt: 2, routes: "outbox/claim batch outbox/ack"},
		"gated":     {gate: "true", stopAt: 3, routes: "outbox/claim batch outbox/ack outbox/claim outbox/ack outbox/claim outbox/ack"},
	} {
		s := newSite(t)
		if s.stock(3); c.gate != "" {
			s.OK("config", "set", "gate.command", c.gate)
		}
		var routes []string
		url := proxy(t, func(r request) reply {
			if r.path == "/v1/outbox/show" || r.path == "/v1/outbox/heartbeat" { // of a slow run's lease
				return reply{}
			}
			routes = append(routes, strings.TrimPrefix(r.path, "/v1/"))
			return s.send(r)
		})
		ctx, shutDown := context.WithCancel(t.Context())
		started := 0
		worker := client.Worker{
			Conn: dial(t, url, s.worker), Signers: []ed25519.PublicKey{must(client.ReadPublicKey(s.Path("keys", "signer.pub")))(t)},
			Drain: true, Lease: guard.MaxLease,
			Handler: func(context.Context, *client.Job) ([]byte, error) {
				if started++; started == c.stopAt {
					shutDown()
				}
				return []byte("fine"), nil
			},
		}
		require.NoError(t, worker.Run(ctx), name)
		shutDown()
		assert.Equal(t, c.routes, strings.Join(routes, " "), name)
		assert.Equal(t, started, strings.Count(s.chain(), `"kind":"claim"`), name)
		assert.Equal(t, started, strings.Count(s.chain(), `"kind":"ack"`), name)
	}
}
