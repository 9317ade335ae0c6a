package supervisor

import (
	"context"
	"io"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// A Call is one use of `irin hand`.
type Call struct {
	client.Speech
	// File, if set, is the name of an artifact whose content comes with the call.
	File string `json:"file,omitzero"`
	// Doc, if set, is a document to read.
	Doc string `json:"doc,omitzero"`
}

// An Answer is the row after a call, or the document that it asked for.
type Answer struct {
	Entry *client.Entry `json:"entry,omitzero"`
	Doc   *client.Doc   `json:"doc,omitzero"`
	Error *fault.Error  `json:"error,omitzero"` // only on the way through a mailbox
}

// A Hand makes calls for whoever has a run's handle: a free hand, or a pool hand's supervisor.
type Hand struct {
	Service client.Conn
	client.Hold
}

// Call makes a call. The content is read only for a file.
func (h Hand) Call(ctx context.Context, call Call, content io.Reader) (Answer, error) {
	if call.Doc != "" {
		doc, err := client.ShowDoc.Do(ctx, h.Service, client.DocRequest{Scope: h.Scope, ID: h.ID, Handle: h.Handle, Name: call.Doc})
		return Answer{Doc: &doc}, err
	}
	// A hand attaches bytes that it has. Were it to name a hash, it could attach another's evidence.
	call.Attach = nil
	if call.File != "" {
		artifact, err := h.Keep(ctx, call.File, content)
		if err != nil {
			return Answer{}, err
		}
		call.Attach = &artifact
	}
	changed, err := client.Speak.Do(ctx, h.Service, client.SpeakRequest{Hold: h.Hold, Speech: call.Speech})
	return Answer{Entry: &changed.Entry}, err
}

// Account returns an account that has the report, which goes into evidence unless it is short text.
func (h Hand) Account(ctx context.Context, report io.Reader) (record.Account, error) {
	text, file, err := record.InlineOrFile(report, func(r io.Reader) (record.File, error) { return h.put(ctx, r) })
	if err != nil {
		return record.Account{}, err
	}
	return record.Account{Report: text, ReportFile: file}, nil
}

func (h Hand) put(ctx context.Context, content io.Reader) (record.File, error) {
	return client.PutEvidence.Do(ctx, h.Service, client.Upload{Hold: h.Hold, Content: content})
}

// Keep puts an artifact in evidence, unless the rules would refuse to have it declared.
func (h Hand) Keep(ctx context.Context, name string, content io.Reader) (artifact record.Artifact, err error) {
	artifact.Name = name
	if err := outbox.CheckArtifact(artifact); err != nil {
		return artifact, err
	}
	artifact.File, err = client.PutEvidence.Do(ctx, h.Service, client.Upload{Hold: h.Hold, Artifact: true, Content: content})
	return artifact, err
}
