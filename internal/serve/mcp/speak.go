package mcp

import (
	"context"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
)

// inRun is what every input but take's begins with.
type inRun struct {
	Run string `json:"run" jsonschema:"the run, exactly as take gave it"`
}

func (a *Agent) speak(ctx context.Context, in inRun, speech client.Speech) (standing, error) {
	hand, err := a.hand(in.Run)
	if err != nil {
		return standing{}, err
	}
	entry, err := hand.Speak(ctx, speech)
	if err != nil {
		return standing{}, err
	}
	now, err := standingOf(&entry)
	if speech.Say == nil {
		return now, err
	}
	if fell := speech.Say.Fell(entry.Row.Run); fell != "" {
		now.Next = "Note that " + fell + ". Give spent the run's total, or add_spent an amount to add. " + now.Next
	}
	return now, err
}

type sayInput struct {
	inRun
	Text     string `json:"text,omitzero" jsonschema:"a line on where the work stands, up to 4 KiB; it is kept for good"`
	Spent    int64  `json:"spent,omitzero" jsonschema:"this run's total so far, in the budget's unit; not the amount since the last say"`
	AddSpent int64  `json:"add_spent,omitzero" jsonschema:"in place of spent, the amount since the last say, which is added to the total"`
}

func (sayInput) narrow(p map[string]*jsonschema.Schema) {
	between(p["spent"], 0, canon.MaxInt)
	between(p["add_spent"], 0, canon.MaxInt)
}

func (a *Agent) say(ctx context.Context, in sayInput) (standing, error) {
	say := &client.Say{Text: in.Text, Spent: in.Spent, AddSpent: in.AddSpent}
	return a.speak(ctx, in.inRun, client.Speech{Say: say})
}

type acceptInput struct {
	inRun
	Amount int64 `json:"amount" jsonschema:"how much to add to what this run has accepted, in the budget's unit"`
}

func (acceptInput) narrow(p map[string]*jsonschema.Schema) { between(p["amount"], 1, canon.MaxInt) }

func (a *Agent) accept(ctx context.Context, in acceptInput) (standing, error) {
	return a.speak(ctx, in.inRun, client.Speech{Accept: &in.Amount})
}

type messageInput struct {
	inRun
	Verb fence.Action `json:"verb" jsonschema:"notify to inform, review to ask for a look at something, escalate to raise what is beyond this job"`
	Text string       `json:"text" jsonschema:"up to 4 KiB; it is kept for good"`
}

func (messageInput) narrow(p map[string]*jsonschema.Schema) {
	p["verb"].Enum = []any{string(fence.Notify), string(fence.Review), string(fence.Escalate)}
}

func (a *Agent) tellOperator(ctx context.Context, in messageInput) (standing, error) {
	return a.speak(ctx, in.inRun, client.Speech{Message: &client.Message{Verb: in.Verb, Text: in.Text}})
}
