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
	"github.com/irin/irin/internal/testkit"
)

// A tour uses every /v1 route with success, through the real client, and has relay carry each request.
type tour struct {
	*site
	producer, worker, auditor, operator api.Conn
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

func routes() map[string]*api.Spec {
	byPath := map[string]*api.Spec{}
	for _, route := range api.Specs() {
		byPath[route.Path] = route
	}
	return byPath
}

func (u tour) open(name string, hand record.Hand, terms ...string) api.Hold {
	t, ctx := u.t, u.t.Context()
	appended := must(api.Append.Do(ctx, u.producer, api.AppendRequest{Scope: acme, Items: []api.Input{u.signed(name, terms...)}, RequireNew: true}))(t)
	claim := api.ClaimRequest{Scope: acme, ID: appended.Rows[0].ID.String(), Limit: 1, LeaseMS: 60_000, Worker: "w", Hand: hand}
	must(api.CheckBacklog.Do(ctx, u.worker, claim))(t)
	row := must(api.Claim.Do(ctx, u.worker, claim))(t).Entries[0].Row
	return api.Hold{Target: api.Target{Scope: acme, ID: claim.ID}, Handle: row.WorkerProvenance.OpaqueHandle}
}

// work leaves its first run open.
func (u tour) work() {
	t, ctx := u.t, u.t.Context()
	must(api.Identify.Do(ctx, u.worker, api.Empty{}))(t)
	must(api.ListKeys.Do(ctx, u.worker, api.Empty{}))(t)
	hold := u.open("disk", record.Confined, "--queue", "steps")
	must(api.Heartbeat.Do(ctx, u.worker, api.HeartbeatRequest{Hold: hold, LeaseMS: 90_000}))(t)
	must(api.WriteLog.Do(ctx, u.worker, api.LogRequest{Hold: hold, Data: []byte("61%\n")}))(t)
	file := must(api.PutEvidence.Do(ctx, u.worker, api.Upload{Hold: hold, Artifact: true, Content: strings.NewReader("\xff usage")}))(t)
	for _, speech := range []api.Speech{
		{Say: &api.Say{Text: "half way"}}, {Attach: &record.Artifact{Name: "df", File: file}},
		{Progress: new("begun")}, {Remember: &api.Remember{Shelf: "recall", Text: "host-3 is old"}},
	} {
		must(api.Speak.Do(ctx, u.worker, api.SpeakRequest{Hold: hold, Speech: speech}))(t)
	}
	content := must(api.GetEvidence.Do(ctx, u.worker, api.Download{Target: hold.Target, Handle: hold.Handle, File: file}))(t)
	assert.Equal(t, "\xff usage", string(must(io.ReadAll(content))(t)))
	require.NoError(t, content.Close())
	run := api.RunRequest{Target: hold.Target, Handle: hold.Handle}
	must(api.Show.Do(ctx, u.worker, api.ShowRequest{Target: hold.Target, Handle: hold.Handle}))(t)
	must(api.ShowRun.Do(ctx, u.worker, run))(t)
	assert.Equal(t, "61%\n", string(must(api.ReadLog.Do(ctx, u.worker, api.ReadLogRequest{RunRequest: run}))(t).Data))
	assert.Equal(t, "begun", *must(api.ShowDoc.Do(ctx, u.worker, api.DocRequest{Scope: acme, ID: hold.ID, Handle: hold.Handle, Name: "progress"}))(t).Text)

	done := u.open("fan", record.Free)
	must(api.Ack.Do(ctx, u.worker, api.AckRequest{Hold: done, Account: record.Account{Report: "fine", Artifacts: []record.Artifact{{Name: "df", File: file}}}}))(t)
	must(api.Nack.Do(ctx, u.worker, api.NackRequest{Hold: u.open("psu", record.Free), Reason: "busy"}))(t)
	must(api.Stop.Do(ctx, u.worker, api.StopRequest{Hold: u.open("led", record.Confined), Cause: record.Exited, Reason: "exit 1", Transcript: api.Transcript{Log: &file}}))(t)

	assert.Len(t, must(api.ListDirectives.Do(ctx, u.producer, api.ListRequest{Scope: acme, Page: onePage}))(t).Items, 4)
	assert.Len(t, must(api.ListRuns.Do(ctx, u.producer, api.RunsRequest{Scope: acme, Page: onePage}))(t).Items, 4)
	must(api.ListQueues.Do(ctx, u.producer, api.QueueRequest{Scope: acme, Page: onePage}))(t)
	must(api.ShowQueue.Do(ctx, u.producer, api.QueueRequest{Scope: acme, Page: onePage, Name: "steps"}))(t)
	must(api.Prove.Do(ctx, u.auditor, done.Target))(t)
	must(api.Release.Do(ctx, u.worker, api.ReleaseRequest{Hold: u.open("usb", record.Free), Reason: "unseen"}))(t)
}

func (u tour) operate() {
	t, ctx := u.t, u.t.Context()
	target := func(name string) api.Target { return api.Target{Scope: acme, ID: u.order(name)} }
	must(api.Extend.Do(ctx, u.operator, api.ExtendRequest{Target: target("usb"), Extension: record.Extension{Attempts: 1}}))(t)
	must(api.Cancel.Do(ctx, u.operator, api.CancelRequest{Target: target("nic")}))(t)
	must(api.OperatorAck.Do(ctx, u.operator, api.OperatorAckRequest{Target: target("ram")}))(t)
	must(api.SetConfig.Do(ctx, u.operator, api.SetRequest{Key: "lane.external", Value: "8"}))(t)
	must(api.PutDoc.Do(ctx, u.operator, api.PutDocRequest{Scope: acme, Name: "plan", Text: "look first"}))(t)
	must(api.ListDocVersions.Do(ctx, u.auditor, api.DocLogRequest{Scope: acme, Page: onePage, Name: "plan"}))(t)
	asked := must(api.ListMemories.Do(ctx, u.auditor, api.MemoriesRequest{Scope: acme, Page: onePage, Status: api.Pending}))(t)
	memory := api.MemoryRequest{Scope: acme, Request: asked.Items[0].Request}
	must(api.ShowMemory.Do(ctx, u.operator, memory))(t)
	must(api.DecideMemory.Do(ctx, u.operator, api.DecideRequest{MemoryRequest: memory, Approve: true}))(t)

	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	require.NoError(t, keyfile.WritePrivate(u.Work+"/other.pem", private))
	must(api.EnrollKey.Do(ctx, u.operator, record.Enroll{Key: public, Name: "other", Role: record.Signer}))(t)
	u.order("cpu", "--sign-key", "other.pem")
	assert.EqualValues(t, 1, must(api.RevokeKey.Do(ctx, u.operator, record.Revoke{KeyID: directive.KeyID(public)}))(t).Cancelled)
	must(api.CreateToken.Do(ctx, u.operator, api.TokenRequest{Name: "guest", Role: record.AsAuditor}))(t)
	must(api.RevokeToken.Do(ctx, u.operator, api.RevokeTokenRequest{ID: "guest"}))(t)

	must(api.ListTokens.Do(ctx, u.auditor, api.Empty{}))(t)
	must(api.ListSettings.Do(ctx, u.auditor, api.Empty{}))(t)
	must(api.Summarize.Do(ctx, u.auditor, acme))(t)
	must(api.ReadEvents.Do(ctx, u.auditor, api.EventsRequest{Scope: acme, Limit: 5}))(t)
	must(api.SignCheckpoint.Do(ctx, u.auditor, api.Empty{}))(t)
}

func (u tour) dispatch() {
	t, ctx, op := u.t, u.t.Context(), u.operator
	const holder = "h"
	must(api.AddSentinel.Do(ctx, op, record.Sentinel{Name: "df", Command: []string{"true"}, EveryMS: 1000, TimeoutMS: 1000}))(t)
	key := testkit.NewSecurityKey(t, ssh.KeyAlgoSKED25519)
	must(api.SetArmKey.Do(ctx, op, record.ArmKey{Key: key.Text(), Name: "yubi"}))(t)
	challenge := must(api.StageArm.Do(ctx, op, api.StageArmRequest{WindowMS: 60_000}))(t)
	must(api.ConfirmArm.Do(ctx, op, api.ConfirmArmRequest{Signature: key.Answer(challenge.Text)}))(t)
	must(api.ClaimWriter.Do(ctx, op, record.WriterClaim{Holder: holder}))(t)
	must(api.RenewWriter.Do(ctx, op, record.WriterRenew{Holder: holder}))(t)
	alarms := []record.Alarm{{Reason: "full", Urgency: "high"}}
	observed := must(api.Observe.Do(ctx, op, api.ObserveRequest{Holder: holder, Sentinel: "df", Alarms: alarms}))(t)
	require.Len(t, observed.Raised, 1)

	signer := must(keyfile.ReadPublic(u.Path("keys", "signer.pub")))(t)
	call := func(over guard.Micros) api.Escalation {
		reserved := must(api.Reserve.Do(ctx, op, api.ReserveRequest{Holder: holder, Signer: signer}))(t)
		return must(api.Settle.Do(ctx, op, api.SettleRequest{
			Holder: holder, Reserve: reserved.Seq, Reported: new(reserved.Amount + over), EndedWell: true, Reply: []byte("no"), Refusal: "no proposal",
		}))(t)
	}
	for status := api.Pending; status != api.Waiting; {
		status = call(0).Status
	}
	must(api.RetryEscalation.Do(ctx, op, api.EscalationRequest{Scope: acme, ID: observed.Raised[0]}))(t)
	call(1)
	must(api.Acknowledge.Do(ctx, op, api.Empty{}))(t)
	must(api.AddEscalation.Do(ctx, op, api.EscalateRequest{Scope: acme, Alarm: alarms[0]}))(t)
	must(api.ListEscalations.Do(ctx, u.auditor, api.EscalationsRequest{Scope: acme, Page: onePage}))(t)
	must(api.ShowProducer.Do(ctx, u.auditor, api.Empty{}))(t)
	must(api.ReleaseWriter.Do(ctx, op, record.WriterRelease{Holder: holder}))(t)
	must(api.Disarm.Do(ctx, op, record.Disarm{Reason: "done"}))(t)
	must(api.RemoveSentinel.Do(ctx, op, record.Unload{Name: "df"}))(t)
}
