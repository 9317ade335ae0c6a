package gateway

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit/provider"
)

func TestLoopsStayWithinTheBudgetAndUseMostOfIt(t *testing.T) {
	const budget = 20_000
	for _, clients := range []int{1, 50} {
		t.Run(fmt.Sprint(clients, " at once"), func(t *testing.T) {
			eachWire(t, func(t *testing.T, w wire) {
				r := scripted(t, budget, provider.Turns(provider.Turn{Text: "Again.", OutputTokens: 700}))
				var all sync.WaitGroup
				for range clients {
					all.Go(func() {
						got := r.call(w, 4000)
						for got.status == http.StatusOK {
							got = r.call(w, 4000)
						}
						assert.Equal(t, http.StatusPaymentRequired, got.status)
						assert.Contains(t, got.body, "does not fit in 20000 tokens")
					})
				}
				all.Wait()
				<-r.Stopped()
				assert.Equal(t, BudgetSpent, r.Err().Cause)
				record := r.matchesBill()
				assert.LessOrEqual(t, record.InputTokens+record.OutputTokens, int64(budget))
				assert.Greater(t, record.InputTokens+record.OutputTokens, int64(budget*98/100))
				assert.EqualValues(t, clients, record.Refused)
			})
		})
	}
}

func TestCallsThatFitGoTogether(t *testing.T) {
	var arrived, all sync.WaitGroup
	arrived.Add(50)
	r := scripted(t, plenty, func(provider.Request) provider.Turn {
		arrived.Done()
		arrived.Wait()
		return provider.Turn{Text: "At last."}
	})
	for range 50 {
		all.Go(func() { assert.Equal(t, http.StatusOK, r.call(wires[1], 100).status) })
	}
	all.Wait()
	r.matchesBill()
}

func TestACallWaitsRatherThanLoseItsCap(t *testing.T) {
	r := scripted(t, 6000, provider.Turns(provider.Turn{Text: "Short."}))
	var all sync.WaitGroup
	for range 5 {
		all.Go(func() { assert.Equal(t, http.StatusOK, r.call(wires[0], 4000).status) })
	}
	all.Wait()
	for _, request := range r.provider.Requests() {
		assert.EqualValues(t, 4000, request.Cap)
	}
	assert.Nil(t, r.Err())
}

func TestEveryCallHasACapThatFits(t *testing.T) {
	for _, c := range []struct{ path, body, want string }{
		{messagesPath, `{"model":"m","max_tokens" : 9000 }`, `{"model":"m","max_tokens" : CAP }`},
		{messagesPath, `{"thinking":{"budget_tokens":8000},"model":"m","max_tokens":9000}`, `{"thinking":{"budget_tokens":THINK},"model":"m","max_tokens":CAP}`},
		{messagesPath, `{"thinking":{"budget_tokens":1500},"model":"m","max_tokens":9000}`, `{"thinking":{"budget_tokens":1500},"model":"m","max_tokens":CAP}`},
		{chatPath, ` {"model":"m"}`, ` {"max_completion_tokens":CAP,"model":"m"}`},
		{chatPath, `{"model":"m","max_tokens":0}`, `{"model":"m","max_tokens":CAP}`},
		{chatPath, `{"model":"m","max_tokens":8000,"max_completion_tokens":9000}`, `{"model":"m","max_tokens":CAP,"max_completion_tokens":CAP}`},
		{responsesPath, `{"model":"m","max_output_tokens":null}`, `{"model":"m","max_output_tokens":CAP}`},
		{responsesPath, `{"model":"m","max_output_\u0074okens":9000}`, `{"model":"m","max_output_\u0074okens":CAP}`},
		{geminiPath, `{}`, `{"generationConfig":{"maxOutputTokens":CAP}}`},
		{geminiPath, `{"generationConfig":null}`, `{"generationConfig":{"maxOutputTokens":CAP}}`},
		{geminiPath, `{"generationConfig":{"topK":1}}`, `{"generationConfig":{"maxOutputTokens":CAP,"topK":1}}`},
		{geminiPath, `{"generation_config":{"max_output_tokens":9000}}`, `{"generation_config":{"max_output_tokens":CAP}}`},
	} {
		r := scripted(t, 3000, provider.Turns(provider.Turn{Text: "Hello."}))
		got := r.post(c.path, c.body)
		require.Equal(t, http.StatusOK, got.status, got.body)
		reserve, _ := r.book.last()
		assert.EqualValues(t, 3000, reserve.Input+reserve.Output)
		want := strings.NewReplacer("CAP", fmt.Sprint(reserve.Output), "THINK", fmt.Sprint(reserve.Output*3/4)).Replace(c.want)
		assert.Equal(t, want, string(r.provider.Requests()[0].Body))
	}

	r := scripted(t, 1000, provider.Turns())
	assert.Equal(t, http.StatusPaymentRequired, r.post(messagesPath, `{"thinking":{"budget_tokens":8000},"model":"m","max_tokens":9000}`).status,
		"the least thinking does not fit")
}

func TestAnAnswerThatTheBudgetCutsIsExplained(t *testing.T) {
	r := scripted(t, 1000, provider.Turns(provider.Turn{Text: "Long.", OutputTokens: 5000}))
	assert.Contains(t, r.call(wires[0], 9000).body, `"stop_reason":"max_tokens"`)
	r.matchesBill()
	require.NotNil(t, r.Trouble())
	assert.Equal(t, BudgetSpent, r.Trouble().Cause)
}

func TestInputFromEarlierAnswersIsReserved(t *testing.T) {
	r := scripted(t, plenty, provider.Turns(provider.Turn{Text: "Long.", OutputTokens: 5000}))
	require.Equal(t, http.StatusOK, r.call(wires[5], 9000).status)
	for _, member := range []string{`"previous_response_id":"resp_000001"`, `"input":[{"id":"msg_000001"}]`, `"input":[{"type":"item_reference"}]`} {
		require.Equal(t, http.StatusOK, r.post(responsesPath, `{"model":"m",`+member+`}`).status)
		reserve, used := r.book.last()
		assert.Greater(t, reserve.Input, max(5000, used.Input-1), member)
	}
	for _, path := range []string{responsesPath, responsesPath + "/input_tokens"} {
		assert.Contains(t, r.post(path, `{"model":"m","previous_response_id":"resp_of_another"}`).body, "not that of one of this run's answers")
	}
	r.matchesBill()
}

func TestAnImageIsNotTakenForText(t *testing.T) {
	noise := make([]byte, 300_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	data := base64.StdEncoding.EncodeToString(noise)
	r := scripted(t, plenty, provider.Turns())
	for _, c := range []struct{ path, body, medium string }{
		{messagesPath, `{"model":"m","max_tokens":1,"messages":[{"content":[{"source":{"data":%[2]q,"media_type":%[1]q}}]}]}`, "image/png"},
		{chatPath, `{"model":"m","messages":[{"content":[{"type":"image_url","image_url":{"url":"data:%s;base64,%s"}}]}]}`, "image/png"},
		{responsesPath, `{"model":"m","input":[{"role":"user","content":[{"type":"input_file","file_data":"data:%s;base64,%s"}]}]}`, "application/pdf"},
		{geminiPath, `{"contents":{"parts":{"inline_data":{"mime_type":%q,"data":%q}}}}`, "image/png"},
	} {
		require.Equal(t, http.StatusOK, r.post(c.path, fmt.Sprintf(c.body, c.medium, data)).status)
		reserve, _ := r.book.last()
		assert.InDelta(t, 8000, reserve.Input, 200, c.path)
		require.Equal(t, http.StatusOK, r.post(c.path, fmt.Sprintf(c.body, "text/plain", data)).status)
		reserve, _ = r.book.last()
		assert.Greater(t, reserve.Input, int64(len(data)/2), c.path)
	}
}

func TestTheLedgersRefusals(t *testing.T) {
	for cause, refusal := range map[Cause]error{Unpriced: fmt.Errorf("m: %w", ErrUnpriced), LedgerFailed: errors.New("the disk is gone")} {
		r := scripted(t, plenty, provider.Turns())
		r.book.refusals = []error{refusal}
		for range 2 {
			assert.Contains(t, r.call(wires[0], 100).body, refusal.Error())
		}
		<-r.Stopped()
		assert.Equal(t, cause, r.Err().Cause)
		assert.Empty(t, r.provider.Requests())
	}

	r := scripted(t, plenty, provider.Turns())
	r.book.refusals, r.book.cannotSettle = []error{ErrHeld}, errors.New("the disk is gone")
	assert.Equal(t, http.StatusOK, r.call(wires[0], 100).status, "it waits for other runs")
	<-r.Stopped()
	assert.Equal(t, LedgerFailed, r.Err().Cause)
}

func TestACallThatIsCutOffCountsAtItsReserve(t *testing.T) {
	for _, by := range []string{"the hand", "the end of the run"} {
		t.Run(by, func(t *testing.T) {
			arrived, dropped := make(chan struct{}), make(chan struct{})
			r := before(t, plenty, http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
				_, _ = io.Copy(io.Discard, request.Body)
				close(arrived)
				<-request.Context().Done()
				close(dropped)
			}))
			assert.Zero(t, r.Active())
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			go r.do(r.request(http.MethodPost, messagesPath, wires[0].with(100)).WithContext(ctx))
			<-arrived
			now := time.Now()
			assert.False(t, r.Active().Before(now), "a call under way is not silence")

			if by == "the hand" {
				leave()
			} else {
				r.Close()
			}
			<-dropped
			record := r.Close()
			reserve, used := r.book.last()
			assert.Equal(t, Usage{Input: reserve.Input, Output: 100, AtReserve: true}, used)
			assert.True(t, record.Entries[0].AtReserve)
			assert.Nil(t, r.Trouble(), "the provider is not to blame")
			ended := r.Active()
			assert.Equal(t, ended, r.Active())
		})
	}
}
