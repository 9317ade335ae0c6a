package mcp

import (
	"context"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/irin/irin/client"
)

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
