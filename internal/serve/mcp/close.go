package mcp

import (
	"cmp"
	"context"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

type handInInput struct {
	inRun
	Report    string     `json:"report" jsonschema:"what the order asked you to hand in"`
	Artifacts []artifact `json:"artifacts,omitzero" jsonschema:"text files that go with the report; the order must allow the verb report"`
}

type artifact struct {
	Name string `json:"name" jsonschema:"a file name with no slash, such as findings.csv"`
	Text string `json:"text" jsonschema:"the content itself, never a path"`
}

// Some clients cannot pass on a schema whose type is a list, as that of a slice is.
func (handInInput) narrow(p map[string]*jsonschema.Schema) {
	p["artifacts"].Type, p["artifacts"].Types = "array", nil
}

func (a *Agent) handIn(ctx context.Context, in handInInput) (standing, error) {
	hand, err := a.hand(in.Run)
	if err != nil {
		return standing{}, err
	}
	account, err := in.account(ctx, hand)
	if err != nil {
		return standing{}, err
	}
	changed, err := client.Ack.Do(ctx, a.Service, client.AckRequest{Hold: hand.Hold, Account: account})
	if fault.Is(err, fault.GateRefused) {
		return standing{}, withVerdict(ctx, hand, fault.Classify(err))
	}
	now := ended(in.Run, changed.Row.Status)
	if changed.Repeated {
		now.Next = "It was handed in before, and that first account stands. " + now.Next
	}
	return now, err
}

// account puts what is handed in into evidence, once its names are known to be good.
func (in handInInput) account(ctx context.Context, hand client.Hand) (account record.Account, err error) {
	for _, file := range in.Artifacts {
		account.Artifacts = append(account.Artifacts, record.Artifact{Name: file.Name})
	}
	if err := outbox.CheckAccount(&account); err != nil {
		return account, err
	}
	for i, file := range in.Artifacts {
		if account.Artifacts[i], err = hand.Keep(ctx, file.Name, strings.NewReader(file.Text)); err != nil {
			return account, err
		}
	}
	report, err := hand.Account(ctx, strings.NewReader(in.Report))
	return report.With(account.Artifacts), err
}

// withVerdict adds what the gate printed to its refusal, so that the next attempt can do better.
func withVerdict(ctx context.Context, hand client.Hand, refusal *fault.Error) *fault.Error {
	run, err := client.ShowRun.Do(ctx, hand.Conn, client.RunRequest{Target: hand.Target, Handle: hand.Handle})
	if err != nil || run.Gate == nil || run.Gate.Output == "" {
		return refusal
	}
	return refusal.WithHint("%s\n%s", cmp.Or(refusal.Hint, remedy(refusal.Code)), quote("The gate's output", run.Gate.Output))
}

type giveBackInput struct {
	inRun
	Reason       string `json:"reason" jsonschema:"why it is not done, for the operator and the next worker; up to 4 KiB"`
	DelaySeconds int64  `json:"delay_seconds,omitzero" jsonschema:"how long nobody may take it; without this, your next take may get it again"`
}

// A model may put an order off for a day at most.
func (giveBackInput) narrow(p map[string]*jsonschema.Schema) {
	between(p["delay_seconds"], 0, 24*60*60)
}

func (a *Agent) giveBack(ctx context.Context, in giveBackInput) (standing, error) {
	hand, err := a.hand(in.Run)
	if err != nil {
		return standing{}, err
	}
	changed, err := client.Nack.Do(ctx, a.Service, client.NackRequest{Hold: hand.Hold, Reason: in.Reason, DelayMS: in.DelaySeconds * 1000})
	return ended(in.Run, changed.Row.Status), err
}
