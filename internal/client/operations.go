package client

import (
	"context"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
)

var _ api.Service = (*Client)(nil)

// Each method is its route. What it does is documented at ops.Local's method of the same name.

func (c *Client) Append(ctx context.Context, req api.AppendRequest) (api.Appended, error) {
	return call[api.Appended](ctx, c, "outbox/append", req)
}

// Claim waits in steps, since a server lets one request wait only so long.
func (c *Client) Claim(ctx context.Context, req api.ClaimRequest) (api.Entries, error) {
	for {
		claimed, err := call[api.Entries](ctx, c, "outbox/claim", req)
		if req.WaitMS -= api.MaxWait.Milliseconds(); req.WaitMS <= 0 || !api.Is(err, api.NothingToClaim) {
			return claimed, err
		}
	}
}

func (c *Client) Backlog(ctx context.Context, req api.ClaimRequest) (api.Backlog, error) {
	return call[api.Backlog](ctx, c, "outbox/backlog", req)
}

func (c *Client) Heartbeat(ctx context.Context, req api.HeartbeatRequest) (api.Changed, error) {
	return call[api.Changed](ctx, c, "outbox/heartbeat", req)
}

func (c *Client) Speak(ctx context.Context, req api.SpeakRequest) (api.Changed, error) {
	return call[api.Changed](ctx, c, "runs/speak", req)
}

func (c *Client) WriteLog(ctx context.Context, req api.LogRequest) (api.Empty, error) {
	return call[api.Empty](ctx, c, "runs/write-log", req)
}

func (c *Client) Ack(ctx context.Context, req api.AckRequest) (api.Changed, error) {
	return call[api.Changed](ctx, c, "outbox/ack", req)
}

func (c *Client) Nack(ctx context.Context, req api.NackRequest) (api.Changed, error) {
	return call[api.Changed](ctx, c, "outbox/nack", req)
}

func (c *Client) Release(ctx context.Context, req api.ReleaseRequest) (api.Changed, error) {
	return call[api.Changed](ctx, c, "outbox/release", req)
}

func (c *Client) Stop(ctx context.Context, req api.StopRequest) (api.Changed, error) {
	return call[api.Changed](ctx, c, "runs/stop", req)
}

func (c *Client) Identity(ctx context.Context, req api.Empty) (api.Identity, error) {
	return call[api.Identity](ctx, c, "identity", req)
}

func (c *Client) Summary(ctx context.Context, req api.Scope) (api.Summary, error) {
	return call[api.Summary](ctx, c, "status", req)
}

func (c *Client) Settings(ctx context.Context, req api.Empty) (api.List[api.Setting], error) {
	return call[api.List[api.Setting]](ctx, c, "config/list", req)
}

func (c *Client) Keys(ctx context.Context, req api.Empty) (api.List[api.Key], error) {
	return call[api.List[api.Key]](ctx, c, "keys/list", req)
}

func (c *Client) Show(ctx context.Context, req api.ShowRequest) (api.Entry, error) {
	return call[api.Entry](ctx, c, "outbox/show", req)
}

func (c *Client) List(ctx context.Context, req api.ListRequest) (api.List[api.Row], error) {
	return call[api.List[api.Row]](ctx, c, "outbox/list", req)
}

func (c *Client) Run(ctx context.Context, req api.RunRequest) (api.RunRow, error) {
	return call[api.RunRow](ctx, c, "runs/show", req)
}

func (c *Client) Runs(ctx context.Context, req api.RunsRequest) (api.List[api.RunRow], error) {
	return call[api.List[api.RunRow]](ctx, c, "runs/list", req)
}

func (c *Client) ReadLog(ctx context.Context, req api.ReadLogRequest) (api.Log, error) {
	return call[api.Log](ctx, c, "runs/read-log", req)
}

func (c *Client) Queue(ctx context.Context, req api.QueueRequest) (api.QueueSteps, error) {
	return call[api.QueueSteps](ctx, c, "queues/show", req)
}

func (c *Client) Queues(ctx context.Context, req api.QueueRequest) (api.List[api.Queue], error) {
	return call[api.List[api.Queue]](ctx, c, "queues/list", req)
}

func (c *Client) Doc(ctx context.Context, req api.DocRequest) (api.Doc, error) {
	return call[api.Doc](ctx, c, "docs/show", req)
}

func (c *Client) DocLog(ctx context.Context, req api.DocLogRequest) (api.List[api.Doc], error) {
	return call[api.List[api.Doc]](ctx, c, "docs/log", req)
}

func (c *Client) Memories(ctx context.Context, req api.MemoriesRequest) (api.List[api.Memory], error) {
	return call[api.List[api.Memory]](ctx, c, "librarian/list", req)
}

func (c *Client) Events(ctx context.Context, req api.EventsRequest) (api.Events, error) {
	return call[api.Events](ctx, c, "chain/events", req)
}

func (c *Client) Checkpoint(ctx context.Context, req api.Empty) (api.Checkpoint, error) {
	return call[api.Checkpoint](ctx, c, "chain/checkpoint", req)
}

func (c *Client) Prove(ctx context.Context, req api.Target) (api.Receipt, error) {
	return call[api.Receipt](ctx, c, "chain/prove", req)
}

func (c *Client) Tokens(ctx context.Context, req api.Empty) (api.List[api.Token], error) {
	return call[api.List[api.Token]](ctx, c, "tokens/list", req)
}

func (c *Client) OperatorAck(ctx context.Context, req api.OperatorAckRequest) (api.Changed, error) {
	return call[api.Changed](ctx, c, "outbox/operator-ack", req)
}

func (c *Client) Cancel(ctx context.Context, req api.CancelRequest) (api.Changed, error) {
	return call[api.Changed](ctx, c, "outbox/cancel", req)
}

func (c *Client) Extend(ctx context.Context, req api.ExtendRequest) (api.Changed, error) {
	return call[api.Changed](ctx, c, "outbox/extend", req)
}

func (c *Client) Set(ctx context.Context, req api.SetRequest) (api.Setting, error) {
	return call[api.Setting](ctx, c, "config/set", req)
}

func (c *Client) Enroll(ctx context.Context, req record.Enroll) (api.Key, error) {
	return call[api.Key](ctx, c, "keys/enroll", req)
}

func (c *Client) Revoke(ctx context.Context, req record.Revoke) (api.Revoked, error) {
	return call[api.Revoked](ctx, c, "keys/revoke", req)
}

func (c *Client) PutDoc(ctx context.Context, req api.PutDocRequest) (api.Doc, error) {
	return call[api.Doc](ctx, c, "docs/put", req)
}

func (c *Client) Memory(ctx context.Context, req api.MemoryRequest) (api.Memory, error) {
	return call[api.Memory](ctx, c, "librarian/show", req)
}

func (c *Client) Rule(ctx context.Context, req api.RuleRequest) (api.Memory, error) {
	return call[api.Memory](ctx, c, "librarian/rule", req)
}

func (c *Client) CreateToken(ctx context.Context, req api.TokenRequest) (api.Token, error) {
	return call[api.Token](ctx, c, "tokens/create", req)
}

func (c *Client) RevokeToken(ctx context.Context, req api.RevokeTokenRequest) (api.Token, error) {
	return call[api.Token](ctx, c, "tokens/revoke", req)
}

func (c *Client) Producer(ctx context.Context, req api.Empty) (api.Producer, error) {
	return call[api.Producer](ctx, c, "producer/show", req)
}

func (c *Client) AddSentinel(ctx context.Context, req record.Sentinel) (record.Sentinel, error) {
	return call[record.Sentinel](ctx, c, "sentinels/add", req)
}

func (c *Client) RemoveSentinel(ctx context.Context, req record.Unload) (record.Sentinel, error) {
	return call[record.Sentinel](ctx, c, "sentinels/remove", req)
}

func (c *Client) Escalations(ctx context.Context, req api.EscalationsRequest) (api.List[api.Escalation], error) {
	return call[api.List[api.Escalation]](ctx, c, "escalations/list", req)
}

func (c *Client) Escalate(ctx context.Context, req api.EscalateRequest) (api.Escalation, error) {
	return call[api.Escalation](ctx, c, "escalations/add", req)
}

func (c *Client) Retry(ctx context.Context, req api.EscalationRequest) (api.Escalation, error) {
	return call[api.Escalation](ctx, c, "escalations/retry", req)
}

func (c *Client) SetArmKey(ctx context.Context, req record.ArmKey) (api.Producer, error) {
	return call[api.Producer](ctx, c, "arm/key", req)
}

func (c *Client) StageArm(ctx context.Context, req api.StageArmRequest) (api.Challenge, error) {
	return call[api.Challenge](ctx, c, "arm/stage", req)
}

func (c *Client) ConfirmArm(ctx context.Context, req api.ConfirmArmRequest) (api.Producer, error) {
	return call[api.Producer](ctx, c, "arm/confirm", req)
}

func (c *Client) Disarm(ctx context.Context, req record.Disarm) (api.Producer, error) {
	return call[api.Producer](ctx, c, "arm/disarm", req)
}

func (c *Client) Acknowledge(ctx context.Context, req api.Empty) (api.Producer, error) {
	return call[api.Producer](ctx, c, "producer/acknowledge", req)
}

func (c *Client) ClaimWriter(ctx context.Context, req record.WriterClaim) (api.Empty, error) {
	return call[api.Empty](ctx, c, "producer/claim", req)
}

func (c *Client) RenewWriter(ctx context.Context, req record.WriterRenew) (api.Empty, error) {
	return call[api.Empty](ctx, c, "producer/renew", req)
}

func (c *Client) ReleaseWriter(ctx context.Context, req record.WriterRelease) (api.Empty, error) {
	return call[api.Empty](ctx, c, "producer/release", req)
}

func (c *Client) Observe(ctx context.Context, req api.ObserveRequest) (api.Observed, error) {
	return call[api.Observed](ctx, c, "producer/observe", req)
}

func (c *Client) Reserve(ctx context.Context, req api.ReserveRequest) (api.Reserved, error) {
	return call[api.Reserved](ctx, c, "producer/reserve", req)
}

func (c *Client) Settle(ctx context.Context, req api.SettleRequest) (api.Escalation, error) {
	return call[api.Escalation](ctx, c, "producer/settle", req)
}
