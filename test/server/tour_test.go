package server_test

import (
	"crypto/ed25519"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/keyfile"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/server"
	"github.com/irin/irin/internal/testkit"
)

// A tour uses every /v1 route with success, through the real client, and has relay carry each request.
type tour struct {
	*site
	producer, worker, auditor, operator api.Service
}

var (
	acme    = api.Scope{Tenant: "acme"}
	onePage = api.Page{Limit: 10}
)

func (s *site) tour(relay func(request) reply) {
	s.t.Helper()
	visited := map[string]bool{}
	url := proxy(s.t, func(r request) reply {
		visited[r.path] = true
		return relay(r)
	})
	u := tour{site: s, producer: dial(s.t, url, s.producer), worker: dial(s.t, url, s.worker), auditor: dial(s.t, url, s.auditor), operator: dial(s.t, url, s.operator)}
	u.work()
	u.operate()
	u.dispatch()
	assert.ElementsMatch(s.t, slices.Collect(maps.Keys(routes())), slices.Collect(maps.Keys(visited)))
	s.OK("chain", "verify")
}

func routes() map[string]server.Route {
	byPath := map[string]server.Route{}
	for _, route := range server.Routes() {
		byPath[route.Path] = route
	}
	return byPath
}

func (u tour) open(name string, hand record.Hand, terms ...string) api.Hold {
	t, ctx := u.t, u.t.Context()
	appended := must(u.producer.Append(ctx, api.AppendRequest{Scope: acme, Items: []api.Input{u.signed(name, terms...)}, RequireNew: true}))(t)
	claim := api.ClaimRequest{Scope: acme, ID: appended.Rows[0].ID.String(), Limit: 1, LeaseMS: 60_000, Worker: "w", Hand: hand}
	must(u.worker.Backlog(ctx, claim))(t)
	row := must(u.worker.Claim(ctx, claim))(t).Entries[0].Row
	return api.Hold{Target: api.Target{Scope: acme, ID: claim.ID}, Handle: row.WorkerProvenance.OpaqueHandle}
}

// work leaves its first run open.
func (u tour) work() {
	t, ctx := u.t, u.t.Context()
	must(u.worker.Identity(ctx, api.Empty{}))(t)
	must(u.worker.Keys(ctx, api.Empty{}))(t)
	hold := u.open("disk", record.Confined, "--queue", "steps")
	must(u.worker.Heartbeat(ctx, api.HeartbeatRequest{Hold: hold, LeaseMS: 90_000}))(t)
	must(u.worker.WriteLog(ctx, api.LogRequest{Hold: hold, Data: []byte("61%\n")}))(t)
	file := must(u.worker.PutEvidence(ctx, api.Upload{Hold: hold, Artifact: true}, strings.NewReader("\xff usage")))(t)
	for _, speech := range []api.Speech{
		{Say: &api.Say{Text: "half way"}}, {Attach: &record.Artifact{Name: "df", File: file}},
		{Progress: new("begun")}, {Remember: &api.Remember{Shelf: "recall", Text: "host-3 is old"}},
	} {
		must(u.worker.Speak(ctx, api.SpeakRequest{Hold: hold, Speech: speech}))(t)
	}
	content := must(u.worker.GetEvidence(ctx, api.Download{Target: hold.Target, Handle: hold.Handle, File: file}))(t)
	assert.Equal(t, "\xff usage", string(must(io.ReadAll(content))(t)))
	require.NoError(t, content.Close())
	run := api.RunRequest{Target: hold.Target, Handle: hold.Handle}
	must(u.worker.Show(ctx, api.ShowRequest{Target: hold.Target, Handle: hold.Handle}))(t)
	must(u.worker.Run(ctx, run))(t)
	assert.Equal(t, "61%\n", string(must(u.worker.ReadLog(ctx, api.ReadLogRequest{RunRequest: run}))(t).Data))
	assert.Equal(t, "begun", *must(u.worker.Doc(ctx, api.DocRequest{Scope: acme, ID: hold.ID, Handle: hold.Handle, Name: "progress"}))(t).Text)

	done := u.open("fan", record.Free)
	must(u.worker.Ack(ctx, api.AckRequest{Hold: done, Account: record.Account{Report: "fine", Artifacts: []record.Artifact{{Name: "df", File: file}}}}))(t)
	must(u.worker.Nack(ctx, api.NackRequest{Hold: u.open("psu", record.Free), Reason: "busy"}))(t)
	must(u.worker.Stop(ctx, api.StopRequest{Hold: u.open("led", record.Confined), Cause: record.Exited, Reason: "exit 1", Transcript: api.Transcript{Log: &file}}))(t)

	assert.Len(t, must(u.producer.List(ctx, api.ListRequest{Scope: acme, Page: onePage}))(t).Items, 4)
	assert.Len(t, must(u.producer.Runs(ctx, api.RunsRequest{Scope: acme, Page: onePage}))(t).Items, 4)
	must(u.producer.Queues(ctx, api.QueueRequest{Scope: acme, Page: onePage}))(t)
	must(u.producer.Queue(ctx, api.QueueRequest{Scope: acme, Page: onePage, Name: "steps"}))(t)
	must(u.auditor.Prove(ctx, done.Target))(t)
	must(u.worker.Release(ctx, api.ReleaseRequest{Hold: u.open("usb", record.Free), Reason: "unseen"}))(t)
}

func (u tour) operate() {
	t, ctx := u.t, u.t.Context()
	target := func(name string) api.Target { return api.Target{Scope: acme, ID: u.order(name)} }
	must(u.operator.Extend(ctx, api.ExtendRequest{Target: target("usb"), Extension: record.Extension{Attempts: 1}}))(t)
	must(u.operator.Cancel(ctx, api.CancelRequest{Target: target("nic")}))(t)
	must(u.operator.OperatorAck(ctx, api.OperatorAckRequest{Target: target("ram")}))(t)
	must(u.operator.Set(ctx, api.SetRequest{Key: "lane.external", Value: "8"}))(t)
	must(u.operator.PutDoc(ctx, api.PutDocRequest{Scope: acme, Name: "plan", Text: "look first"}))(t)
	must(u.auditor.DocLog(ctx, api.DocLogRequest{Scope: acme, Page: onePage, Name: "plan"}))(t)
	asked := must(u.auditor.Memories(ctx, api.MemoriesRequest{Scope: acme, Page: onePage, Status: api.Pending}))(t)
	memory := api.MemoryRequest{Scope: acme, Request: asked.Items[0].Request}
	must(u.operator.Memory(ctx, memory))(t)
	must(u.operator.Rule(ctx, api.RuleRequest{MemoryRequest: memory, Approve: true}))(t)

	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	require.NoError(t, keyfile.WritePrivate(u.Work+"/other.pem", private))
	must(u.operator.Enroll(ctx, record.Enroll{Key: public, Name: "other", Role: record.Signer}))(t)
	u.order("cpu", "--sign-key", "other.pem")
	assert.EqualValues(t, 1, must(u.operator.Revoke(ctx, record.Revoke{KeyID: directive.KeyID(public)}))(t).Cancelled)
	must(u.operator.CreateToken(ctx, api.TokenRequest{Name: "guest", Role: record.AsAuditor}))(t)
	must(u.operator.RevokeToken(ctx, api.RevokeTokenRequest{ID: "guest"}))(t)

	must(u.auditor.Tokens(ctx, api.Empty{}))(t)
	must(u.auditor.Settings(ctx, api.Empty{}))(t)
	must(u.auditor.Summary(ctx, acme))(t)
	must(u.auditor.Events(ctx, api.EventsRequest{Scope: acme, Limit: 5}))(t)
	must(u.auditor.Checkpoint(ctx, api.Empty{}))(t)
}

func (u tour) dispatch() {
	t, ctx, op := u.t, u.t.Context(), u.operator
	const holder = "h"
	must(op.AddSentinel(ctx, record.Sentinel{Name: "df", Command: []string{"true"}, EveryMS: 1000, TimeoutMS: 1000}))(t)
	key := testkit.NewSecurityKey(t, ssh.KeyAlgoSKED25519)
	must(op.SetArmKey(ctx, record.ArmKey{Key: key.Text(), Name: "yubi"}))(t)
	challenge := must(op.StageArm(ctx, api.StageArmRequest{WindowMS: 60_000}))(t)
	must(op.ConfirmArm(ctx, api.ConfirmArmRequest{Signature: key.Answer(challenge.Text)}))(t)
	must(op.ClaimWriter(ctx, record.WriterClaim{Holder: holder}))(t)
	must(op.RenewWriter(ctx, record.WriterRenew{Holder: holder}))(t)
	alarms := []record.Alarm{{Reason: "full", Urgency: "high"}}
	observed := must(op.Observe(ctx, api.ObserveRequest{Holder: holder, Sentinel: "df", Alarms: alarms}))(t)
	require.Len(t, observed.Raised, 1)

	signer := must(keyfile.ReadPublic(u.Path("keys", "signer.pub")))(t)
	call := func(over guard.Micros) api.Escalation {
		reserved := must(op.Reserve(ctx, api.ReserveRequest{Holder: holder, Signer: signer}))(t)
		return must(op.Settle(ctx, api.SettleRequest{
			Holder: holder, Reserve: reserved.Seq, Reported: new(reserved.Amount + over), EndedWell: true, Reply: []byte("no"), Refusal: "no proposal",
		}))(t)
	}
	for status := api.Pending; status != api.Waiting; {
		status = call(0).Status
	}
	must(op.Retry(ctx, api.EscalationRequest{Scope: acme, ID: observed.Raised[0]}))(t)
	call(1)
	must(op.Acknowledge(ctx, api.Empty{}))(t)
	must(op.Escalate(ctx, api.EscalateRequest{Scope: acme, Alarm: alarms[0]}))(t)
	must(u.auditor.Escalations(ctx, api.EscalationsRequest{Scope: acme, Page: onePage}))(t)
	must(u.auditor.Producer(ctx, api.Empty{}))(t)
	must(op.ReleaseWriter(ctx, record.WriterRelease{Holder: holder}))(t)
	must(op.Disarm(ctx, record.Disarm{Reason: "done"}))(t)
	must(op.RemoveSentinel(ctx, record.Unload{Name: "df"}))(t)
}
