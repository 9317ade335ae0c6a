package server_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

func (s *site) claim(worker client.Conn, id, name string, hand record.Hand) client.Hold {
	s.t.Helper()
	claimed := must(client.Claim.Do(s.t.Context(), worker, client.ClaimRequest{ID: id, Limit: 1, LeaseMS: 300_000, Worker: name, Hand: hand}))(s.t)
	return claimed.Entries[0].Row.Hold()
}

func codeOf[T any](_ T, err error) fault.Code {
	if err == nil {
		return ""
	}
	return fault.Classify(err).Code
}

// followed returns the holds of an ended run and of the later one that has delivered a file.
func (s *site) followed(worker client.Conn) (first, second client.Hold, file record.File) {
	t, ctx := s.t, s.t.Context()
	id := s.order("disk")
	first = s.claim(worker, id, "early", record.Confined)
	must(client.Nack.Do(ctx, worker, client.NackRequest{Hold: first, Reason: "busy"}))(t)
	second = s.claim(worker, id, "LATER", record.Confined)
	must(client.WriteLog.Do(ctx, worker, client.LogRequest{Hold: second, Data: []byte("LATER")}))(t)
	file = must(client.PutEvidence.Do(ctx, worker, client.Upload{Hold: second, Content: strings.NewReader("LATER")}))(t)
	must(client.Ack.Do(ctx, worker, client.AckRequest{Hold: second, Account: record.Account{Report: "LATER"}, Transcript: client.Transcript{Log: &file}}))(t)
	return first, second, file
}

func TestAnEndedRunsHandleReadsNoLaterRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	worker, ctx := dial(t, s.URL, s.worker), t.Context()
	first, second, file := s.followed(worker)
	ask := func(route, more string) reply {
		return s.send(post("/v1/"+route, fmt.Sprintf(`{"id":%q,"handle":%q%s}`, first.ID, first.Handle, more)).as(s.worker))
	}
	for _, route := range []string{"outbox/show", "runs/show", "runs/read-log"} {
		answer := ask(route, "")
		assert.Contains(t, answer.body, `"worker":"early"`, route)
		assert.NotContains(t, answer.body, "LATER", route)
		assert.NotContains(t, answer.body, file.SHA256.String(), route)
	}
	assert.Equal(t, "400 invalid_handle", ask("runs/show", `,"attempt":2`).outcome())
	assert.Equal(t, "400 invalid_handle", ask("runs/read-log", `,"attempt":2`).outcome())
	assert.Equal(t, "409 not_actionable", ask("docs/show", `,"name":"progress"`).outcome())
	assert.Equal(t, fault.NotFound, codeOf(client.GetEvidence.Do(ctx, worker, client.Download{Target: first.Target, Handle: first.Handle, File: file})))

	// Its supervisor still finishes its own output, and reads that.
	log := must(client.PutEvidence.Do(ctx, worker, client.Upload{Hold: first, Content: strings.NewReader("my own")}))(t)
	must(client.Stop.Do(ctx, worker, client.StopRequest{Hold: first, Cause: record.Exited, Reason: "late", Transcript: client.Transcript{Log: &log}}))(t)
	for _, hold := range []client.Hold{first, second} {
		content := must(client.GetEvidence.Do(ctx, worker, client.Download{Target: hold.Target, Handle: hold.Handle, File: log}))(t)
		assert.Equal(t, "my own", string(must(io.ReadAll(content))(t)))
		require.NoError(t, content.Close())
	}
}

func TestUploadsAreBoundedByRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	worker, ctx := dial(t, s.URL, s.worker), t.Context()
	var serial atomic.Int64
	// kept sends more files than any quota has, many at once, and returns how many were taken.
	kept := func(hold client.Hold, refusal fault.Code) int {
		before, _ := os.ReadDir(s.Path("evidence"))
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				for range 40 {
					code := codeOf(client.PutEvidence.Do(ctx, worker, client.Upload{Hold: hold, Content: strings.NewReader(fmt.Sprint(serial.Add(1)))}))
					assert.Contains(t, []fault.Code{"", refusal}, code)
				}
			})
		}
		wg.Wait()
		return len(must(os.ReadDir(s.Path("evidence")))(t)) - len(before)
	}
	pooled := s.claim(worker, s.order("disk"), "w", record.Confined)
	assert.Equal(t, 260, kept(pooled, fault.TooLarge))
	s.OK("outbox", "cancel", pooled.ID)
	assert.Equal(t, 110, kept(pooled, fault.TooLarge), "its output, and its last artifacts")

	free := s.claim(worker, s.order("fan"), "w", record.Free)
	report := must(client.PutEvidence.Do(ctx, worker, client.Upload{Hold: free, Content: strings.NewReader("\xff")}))(t)
	must(client.Ack.Do(ctx, worker, client.AckRequest{Hold: free, Account: record.Account{ReportFile: &report}}))(t)
	assert.Zero(t, kept(free, fault.NotActionable))
	assert.Equal(t, report, must(client.PutEvidence.Do(ctx, worker, client.Upload{Hold: free, Content: strings.NewReader("\xff")}))(t), "a delivery can be repeated")
}

func TestUploadsUnderWayCountAgainstARunsBytes(t *testing.T) {
	if testing.Short() {
		t.Skip("it sends 280 MiB")
	}
	t.Parallel()
	s := newSite(t)
	hold := s.claim(dial(t, s.URL, s.worker), s.order("disk"), "w", record.Confined)
	s.OK("outbox", "cancel", hold.ID)
	header := fmt.Sprintf("%s: {\"id\":%q,\"handle\":%q}\r\n", client.RequestHeader, hold.ID, hold.Handle)
	megabyte := make([]byte, 1<<20)
	send := func(megabytes int) net.Conn {
		conn := s.speak(announce("/v1/evidence/put", s.worker, record.MaxEvidence, header))
		for range megabytes {
			_, _ = conn.Write(megabyte) // it may have been refused by now
		}
		return conn
	}
	send(200)
	assert.Equal(t, 413, statusFrom(t, send(80)))
}

func TestAnotherTenantsDirectiveIsLikeNone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	other, absent := s.order("fan", "--tenant", "beta"), strings.Repeat("0", 32)
	requests := func(id string) (all []request) {
		for _, action := range []string{"/heartbeat", "/worker_ack", "/nack"} {
			all = append(all, watch(id+action, holding("h", `"error_reason":"no"`)).as(s.worker))
		}
		for route, more := range map[string]string{
			"outbox/show": `"handle":"h"`, "runs/show": `"handle":"h"`, "runs/read-log": `"handle":"h"`,
			"outbox/nack": `"handle":"h","reason":"no"`, "outbox/heartbeat": `"handle":"h","lease_ms":1000`,
			"docs/show": `"handle":"h","name":"plan"`, "outbox/claim": `"limit":1,"lease_ms":1000,"worker":"w","hand":"free"`,
		} {
			all = append(all, post("/v1/"+route, fmt.Sprintf(`{"id":%q,%s}`, id, more)).as(s.worker))
		}
		cursor := base64.StdEncoding.EncodeToString([]byte("1:" + id))
		return append(all, get("/watch/outbox/acme/"+id).as(s.producer), get("/watch/outbox/acme?cursor="+url.QueryEscape(cursor)).as(s.producer))
	}
	answers := func(id string) (all []string) {
		for _, r := range requests(id) {
			answer := s.send(r)
			assert.GreaterOrEqual(t, answer.status, 400, r.path)
			all = append(all, strings.ReplaceAll(answer.body, id, "ID"))
		}
		return all
	}
	for _, canary := range []string{"acme", "beta"} {
		assert.ElementsMatch(t, answers(absent), answers(other))
		assert.ElementsMatch(t, answers(absent[:6]), answers(other[:6]))
		s.OK("config", "set", "canary_tenant", canary)
	}
	assert.ElementsMatch(t, answers(absent), answers(other))
}

func TestTheAnswerToARepeatOrAStopShowsNoLaterRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	worker, id := dial(t, s.URL, s.worker), s.order("disk")
	ending := func(route string, hold client.Hold, more string) request {
		r := post("/v1/"+route, fmt.Sprintf(`{"id":%q,"handle":%q,"reason":"busy"%s}`, id, hold.Handle, more)).as(s.worker)
		require.Equal(t, "200", s.send(r).outcome())
		return r
	}
	release := ending("outbox/release", s.claim(worker, id, "unseen", record.Confined), "")
	first := s.claim(worker, id, "early", record.Confined)
	nack := ending("outbox/nack", first, "")
	s.claim(worker, id, "LATER", record.Confined)
	for _, r := range []request{nack, nack.with(client.SecretHeader, newSecret()), ending("runs/stop", first, `,"cause":"exited"`)} {
		answer := s.send(r)
		assert.Contains(t, answer.body, `"worker":"early"`, r.path)
		assert.NotContains(t, answer.body, "LATER", r.path)
	}
	assert.Contains(t, s.send(release).body, `"run":null`)
}
