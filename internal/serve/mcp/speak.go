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
	if fell := speech.Say.Warning(entry.Row.Run); fell != "" {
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

type documentInput struct {
	inRun
	Name string `json:"name" jsonschema:"which document"`
}

func (documentInput) narrow(p map[string]*jsonschema.Schema) {
	p["name"].Enum = []any{"plan", "roadmap", "progress", "identity", "recall"}
}

type document struct {
	Name    string `json:"name"`
	Version int64  `json:"version" jsonschema:"0 if it was never written, and for identity and recall"`
	Note    string `json:"note"`
	Text    string `json:"text"`
}

func (d document) words() string {
	if d.Text == "" {
		return d.Note
	}
	return quote("The document "+d.Name, d.Text)
}

func (a *Agent) readDocument(ctx context.Context, in documentInput) (document, error) {
	hand, err := a.hand(in.Run)
	if err != nil {
		return document{}, err
	}
	found, err := hand.Doc(ctx, in.Name)
	if err != nil {
		return document{}, err
	}
	doc := document{Name: in.Name, Version: found.Version, Note: "The document " + in.Name + " is empty."}
	if text := found.Text; text != nil && *text != "" {
		doc.Text, doc.Note = *text, "The field text holds the document. "+dataNotice
	}
	return doc, nil
}

type progressInput struct {
	inRun
	Text string `json:"text" jsonschema:"the whole document, up to 1 MiB"`
}

func (a *Agent) writeProgress(ctx context.Context, in progressInput) (standing, error) {
	return a.speak(ctx, in.inRun, client.Speech{Progress: &in.Text})
}

type rememberInput struct {
	inRun
	Shelf string `json:"shelf" jsonschema:"identity for who the workers are and how they work, recall for facts worth keeping"`
	Text  string `json:"text" jsonschema:"up to 64 KiB"`
}

func (rememberInput) narrow(p map[string]*jsonschema.Schema) {
	p["shelf"].Enum = []any{"identity", "recall"}
}

func (a *Agent) askToRemember(ctx context.Context, in rememberInput) (standing, error) {
	return a.speak(ctx, in.inRun, client.Speech{Remember: &client.Remember{Shelf: in.Shelf, Text: in.Text}})
}
