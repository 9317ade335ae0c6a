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

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// A tour uses every /v1 route with success, through the real client, and has relay carry each request.
type tour struct {
	*site
	producer, worker, sentinel, auditor, operator client.Conn
}

var (
	acme    = client.Scope{Tenant: "acme"}
	onePage = client.Page{Limit: 10}
)

func (s *site) tour(relay func(request) reply) {
	s.t.Helper()
	visited := map[string]bool{}
	url := proxy(s.t, func(r request) reply {
		visited[r.path] = true
		return relay(r)
	})
	u := tour{site: s, producer: dial(s.t, url, s.producer), worker: dial(s.t, url, s.worker), auditor: dial(s.t, url, s.auditor), operator: dial(s.t, url, s.operator)}
	u.sentinel = dial(s.t, url, s.sentinel)
	u.work()
	u.operate()
	u.dispatch()
	assert.ElementsMatch(s.t, slices.Collect(maps.Keys(routes())), slices.Collect(maps.Keys(visited)))
	s.OK("chain", "verify")
}

func routes() map[string]*client.Spec {
	byPath := map[string]*client.Spec{}
	for _, route := range client.Specs() {
		byPath[route.Path] = route
	}
	delete(byPath, client.SendBatch.Path) // A site that batches makes the whole tour through it.
	return byPath
}

func (u tour) open(name string, hand record.Hand, terms ...string) client.Hold {
	t, ctx := u.t, u.t.Context()
	appended := must(client.Append.Do(ctx, u.producer, client.AppendRequest{Scope: acme, Items: []client.Input{u.signed(name, terms...)}, RequireNew: true}))(t)
	claim := client.ClaimRequest{Scope: acme, ID: appended.Rows[0].ID.String(), Limit: 1, LeaseMS: 60_000, Worker: "w", Hand: hand}
	must(client.CheckBacklog.Do(ctx, u.worker, client.BacklogRequest{ClaimRequest: claim}))(t)
	row := must(client.Claim.Do(ctx, u.worker, claim))(t).Entries[0].Row
	return client.Hold{Target: client.Target{Scope: acme, ID: claim.ID}, Handle: row.WorkerProvenance.OpaqueHandle}
}

// work leaves its first run open.
func (u tour) work() {
	t, ctx := u.t, u.t.Context()
	must(client.Identify.Do(ctx, u.worker, client.Empty{}))(t)
	must(client.ListKeys.Do(ctx, u.worker, client.Empty{}))(t)
	hold := u.open("disk", record.Confined, "--queue", "steps")
	must(client.Heartbeat.Do(ctx, u.worker, client.HeartbeatRequest{Hold: hold, LeaseMS: 90_000}))(t)
	args := client.Quoted(`["-p"]`)
	grant := client.Grant{Program: "/bin/agent", Level: client.LevelLandlock, API: []string{"openai"}, Args: &client.File{SHA256: chain.Sum(args), Size: 6}}
	must(client.RecordGrant.Do(ctx, u.worker, client.GrantRequest{Hold: hold, Grant: grant, Args: args}))(t)
	must(client.ListInputs.Do(ctx, u.worker, client.InputsRequest{Hold: hold}))(t)
	must(client.SetPrice.Do(ctx, u.operator, client.Price{Model: "m", Rates: &guard.Rates{Input: guard.Dollar}}))(t)
	must(client.ListPrices.Do(ctx, u.worker, client.Empty{}))(t)
	call := must(client.ReserveCall.Do(ctx, u.worker, client.ReserveCallRequest{Hold: hold, Model: "m", InputTokens: 9, OutputTokens: 9}))(t)
	must(client.SettleCall.Do(ctx, u.worker, client.SettleCallRequest{Hold: hold, Call: call.Call, Used: &guard.Tokens{Input: 7}}))(t)
	must(client.WriteLog.Do(ctx, u.worker, client.LogRequest{Hold: hold, Data: []byte("61%\n")}))(t)
	file := must(client.PutEvidence.Do(ctx, u.worker, client.Upload{Hold: hold, Artifact: true, Content: strings.NewReader("\xff usage")}))(t)
	for _, speech := range []client.Speech{
		{Say: &client.Say{Text: "half way"}}, {Attach: &record.Artifact{Name: "df", File: file}},
		{Progress: new("begun")}, {Remember: &client.Remember{Shelf: "recall", Text: "host-3 is old"}},
	} {
		must(client.Speak.Do(ctx, u.worker, client.SpeakRequest{Hold: hold, Speech: speech}))(t)
	}
	content := must(client.GetEvidence.Do(ctx, u.worker, client.Download{Target: hold.Target, Handle: hold.Handle, File: file}))(t)
	assert.Equal(t, "\xff usage", string(must(io.ReadAll(content))(t)))
	require.NoError(t, content.Close())
	run := client.RunRequest{Target: hold.Target, Handle: hold.Handle}
	must(client.Show.Do(ctx, u.worker, client.ShowRequest{Target: hold.Target, Handle: hold.Handle}))(t)
	must(client.ShowRun.Do(ctx, u.worker, run))(t)
	assert.Equal(t, "61%\n", string(must(client.ReadLog.Do(ctx, u.worker, client.ReadLogRequest{RunRequest: run}))(t).Data))
	assert.Equal(t, "begun", *must(client.ShowDoc.Do(ctx, u.worker, client.DocRequest{Scope: acme, ID: hold.ID, Handle: hold.Handle, Name: "progress"}))(t).Text)

	done := u.open("fan", record.Free)
	must(client.Ack.Do(ctx, u.worker, client.AckRequest{Hold: done, Account: record.Account{Report: "fine", Artifacts: []record.Artifact{{Name: "df", File: file}}}}))(t)
	must(client.Nack.Do(ctx, u.worker, client.NackRequest{Hold: u.open("psu", record.Free), Reason: "busy"}))(t)
	must(client.Stop.Do(ctx, u.worker, client.StopRequest{Hold: u.open("led", record.Confined), Cause: record.Exited, Reason: "exit 1", Transcript: client.Transcript{Log: &file}}))(t)

	assert.Len(t, must(client.ListDirectives.Do(ctx, u.producer, client.ListRequest{Scope: acme, Page: onePage}))(t).Items, 4)
	assert.Len(t, must(client.ListRuns.Do(ctx, u.producer, client.RunsRequest{Scope: acme, Page: onePage}))(t).Items, 4)
	must(client.ListQueues.Do(ctx, u.producer, client.QueueRequest{Scope: acme, Page: onePage}))(t)
	must(client.ShowQueue.Do(ctx, u.producer, client.QueueRequest{Scope: acme, Page: onePage, Name: "steps"}))(t)
	must(client.Prove.Do(ctx, u.auditor, done.Target))(t)
	held := must(client.SignCheckpoint.Do(ctx, u.auditor, client.Empty{}))(t)
	must(client.ProveAgainst.Do(ctx, u.auditor, client.ProveRequest{Target: done.Target, Checkpoints: []string{held.Note}}))(t)
	must(client.Release.Do(ctx, u.worker, client.ReleaseRequest{Hold: u.open("usb", record.Free), Reason: "unseen"}))(t)
}

func (u tour) operate() {
	t, ctx := u.t, u.t.Context()
	target := func(name string) client.Target { return client.Target{Scope: acme, ID: u.order(name)} }
	must(client.Extend.Do(ctx, u.operator, client.ExtendRequest{Target: target("usb"), Extension: record.Extension{Attempts: 1}}))(t)
	must(client.Cancel.Do(ctx, u.operator, client.CancelRequest{Target: target("nic")}))(t)
	must(client.OperatorAck.Do(ctx, u.operator, client.OperatorAckRequest{Target: target("ram")}))(t)
	must(client.SetConfig.Do(ctx, u.operator, client.SetRequest{Key: "lane.external", Value: "8"}))(t)
	must(client.PutDoc.Do(ctx, u.operator, client.PutDocRequest{Scope: acme, Name: "plan", Text: "look first"}))(t)
	must(client.ListDocVersions.Do(ctx, u.auditor, client.DocLogRequest{Scope: acme, Page: onePage, Name: "plan"}))(t)
	asked := must(client.ListMemories.Do(ctx, u.auditor, client.MemoriesRequest{Scope: acme, Page: onePage, Status: client.Pending}))(t)
	memory := client.MemoryRequest{Scope: acme, Request: asked.Items[0].Request}
	must(client.ShowMemory.Do(ctx, u.operator, memory))(t)
	must(client.CopyMemory.Do(ctx, u.operator, client.CopyMemoryRequest{SHA256: asked.Items[0].SHA256}))(t)
	plan := must(client.ListEvidence.Do(ctx, u.auditor, client.EvidenceRequest{Page: onePage, Prefix: chain.Sum([]byte("look first")).String()}))(t)
	must(client.DropEvidence.Do(ctx, u.operator, client.DropRequest{Hashes: []string{plan.Items[0].SHA256.String()}, Reason: "outdated"}))(t)
	must(client.CollectEvidence.Do(ctx, u.operator, client.CollectRequest{}))(t)
	must(client.DecideMemory.Do(ctx, u.operator, client.DecideRequest{MemoryRequest: memory, Approve: true}))(t)

	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	require.NoError(t, keyfile.WriteSigner(u.Work+"/other.pem", private))
	must(client.EnrollKey.Do(ctx, u.operator, record.Enroll{Key: public, Name: "other", Role: record.Signer}))(t)
	u.order("cpu", "--sign-key", "other.pem")
	assert.EqualValues(t, 1, must(client.RevokeKey.Do(ctx, u.operator, record.Revoke{KeyID: directive.KeyID(public)}))(t).Cancelled)
	must(client.CreateToken.Do(ctx, u.operator, client.TokenRequest{Name: "guest", Role: record.AsAuditor}))(t)
	must(client.RevokeToken.Do(ctx, u.operator, client.RevokeTokenRequest{ID: "guest"}))(t)

	must(client.ListTokens.Do(ctx, u.auditor, client.Empty{}))(t)
	must(client.ListSettings.Do(ctx, u.auditor, client.Empty{}))(t)
	must(client.Summarize.Do(ctx, u.auditor, acme))(t)
	must(client.ReadEvents.Do(ctx, u.auditor, client.EventsRequest{Scope: acme, Limit: 5}))(t)
	signed := must(client.SignCheckpoint.Do(ctx, u.auditor, client.Empty{}))(t)
	must(client.ProveConsistency.Do(ctx, u.auditor, client.ConsistencyRequest{From: 1, To: signed.Records}))(t)
	must(client.KeepCosigned.Do(ctx, u.operator, client.KeepRequest{Note: signed.Note}))(t)
	must(client.ListCosigned.Do(ctx, u.auditor, client.Empty{}))(t)
	must(client.ReadChain.Do(ctx, u.auditor, client.ChainRequest{Limit: 100}))(t)
	must(client.SignCheckpoint.Do(ctx, u.auditor, client.Empty{}))(t)
}

func (u tour) dispatch() {
	t, ctx, op := u.t, u.t.Context(), u.operator
	const holder = "h"
	must(client.AddSentinel.Do(ctx, op, record.Sentinel{Name: "df", Command: []string{"true"}, EveryMS: 1000, TimeoutMS: 1000}))(t)
	key := testkit.NewSecurityKey(t, ssh.KeyAlgoSKED25519)
	must(client.SetArmKey.Do(ctx, op, record.ArmKey{Key: key.Text(), Name: "yubi"}))(t)
	challenge := must(client.StageArm.Do(ctx, op, client.StageArmRequest{WindowMS: 60_000}))(t)
	must(client.ConfirmArm.Do(ctx, op, client.ConfirmArmRequest{Signature: key.Answer(challenge.Text)}))(t)
	must(client.ClaimWriter.Do(ctx, op, record.WriterClaim{Holder: holder}))(t)
	must(client.RenewWriter.Do(ctx, op, record.WriterRenew{Holder: holder}))(t)
	alarms := []record.Alarm{{Reason: "full", Urgency: "high"}}
	observed := must(client.Observe.Do(ctx, op, client.ObserveRequest{Holder: holder, Sentinel: "df", Alarms: alarms}))(t)
	require.Len(t, observed.Raised, 1)

	signer := must(keyfile.ReadPublic(u.Path("keys", "signer.pub")))(t)
	call := func(over guard.Micros) client.Escalation {
		reserved := must(client.Reserve.Do(ctx, op, client.ReserveRequest{Holder: holder, Signer: signer}))(t)
		return must(client.Settle.Do(ctx, op, client.SettleRequest{
			Holder: holder, Reserve: reserved.Seq, Reported: new(reserved.Amount + over), EndedWell: true, Reply: []byte("no"), Refusal: "no proposal",
		}))(t)
	}
	for status := client.Pending; status != client.Waiting; {
		status = call(0).Status
	}
	item := must(client.ListInbox.Do(ctx, u.auditor, client.InboxRequest{Scope: acme, Page: onePage, Kinds: []client.InboxKind{record.ConcernWaiting}}))(t).Items[0]
	must(client.InboxNews.Do(ctx, u.auditor, client.InboxNewsRequest{Scope: acme, Limit: 10}))(t)
	assert.Len(t, must(client.ClearInbox.Do(ctx, op, client.ClearRequest{Scope: acme, Items: []int64{item.ID}}))(t).Cleared, 1)
	must(client.RetryEscalation.Do(ctx, op, client.EscalationRequest{Scope: acme, ID: observed.Raised[0]}))(t)
	call(1)
	must(client.Acknowledge.Do(ctx, op, client.Empty{}))(t)
	added := client.EscalationRequest{Scope: acme, ID: must(client.AddEscalation.Do(ctx, u.sentinel, client.EscalateRequest{Scope: acme, Alarm: alarms[0]}))(t).ID}
	must(client.RaiseAlarms.Do(ctx, u.sentinel, client.RaiseRequest{Scope: acme, Alarms: []client.Alarm{{ID: "pushed", Reason: "r", Urgency: "low"}}}))(t)
	must(client.CancelEscalation.Do(ctx, op, client.CancelEscalationRequest{EscalationRequest: added, Reason: "known"}))(t)
	must(client.ShowEscalation.Do(ctx, u.auditor, added))(t)
	must(client.ListEscalations.Do(ctx, u.auditor, client.EscalationsRequest{Scope: acme, Page: onePage}))(t)
	must(client.ShowProducer.Do(ctx, u.auditor, client.Empty{}))(t)
	must(client.ReadSpend(ctx, u.auditor, acme, client.Period{}))(t)
	must(client.ReleaseWriter.Do(ctx, op, record.WriterRelease{Holder: holder}))(t)
	must(client.Disarm.Do(ctx, op, record.Disarm{Reason: "done"}))(t)
	must(client.RemoveSentinel.Do(ctx, op, record.Unload{Name: "df"}))(t)
}
