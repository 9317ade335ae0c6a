package fence

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/internal/canon"
	"github.com/irin/irin/internal/text"
)

// A Case is one input and what the fence should say to it. A corpus is a JSON array of cases.
type Case struct {
	Name            string         `json:"name"`
	Fault           string         `json:"fault"`
	Tenant          string         `json:"tenant"`
	Expect          string         `json:"expect"`            // "accept" or "reject"
	Proposal        jsontext.Value `json:"proposal,omitzero"` // the input, byte for byte; or
	Text            *string        `json:"text,omitzero"`     // the input as a string
	Code            Code           `json:"code,omitzero"`
	ReasonSubstring string         `json:"reason_substring,omitzero"`
}

// ReadCorpus reads a corpus. It refuses one that would test nothing, or not what its writer meant.
func ReadCorpus(r io.Reader) ([]Case, error) {
	data, err := io.ReadAll(io.LimitReader(text.Decode(r), MaxBatchBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBatchBytes {
		return nil, refuse(TooLarge, "the corpus is over the limit of 256 MiB")
	}
	// A proposal's duplicate keys and lone surrogates are the fence's to find, not the reader's.
	var cases []Case
	if err := json.Unmarshal(data, &cases, json.RejectUnknownMembers(true),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, refuse(MalformedJSON, "not a corpus: %v", canon.Explain(err))
	}
	if len(cases) == 0 {
		return nil, refuse(EmptyInput, "the corpus has no cases")
	}
	for i, c := range cases {
		if fault := c.formFault(); fault != "" {
			return nil, refuse(MalformedJSON, "case %d (%s) %s", i+1, quote(c.Name), fault)
		}
	}
	return cases, nil
}

func (c Case) formFault() string {
	switch {
	case c.Name == "":
		return "has no name"
	case c.Tenant == "":
		return "has no tenant"
	case c.Expect != "accept" && c.Expect != "reject":
		return `must expect "accept" or "reject"`
	case (c.Proposal == nil) == (c.Text == nil):
		return "must have either proposal or text"
	case c.Expect == "accept" && (c.Code != "" || c.ReasonSubstring != ""):
		return "expects to be accepted, yet names a refusal"
	}
	return ""
}

// Input returns the bytes that the case puts to the fence.
func (c Case) Input() []byte {
	if c.Text != nil {
		return []byte(*c.Text)
	}
	return c.Proposal
}

// Run puts the case to the fence. It returns nil if they agree, and else how they differ.
func (c Case) Run() error {
	var batch Batch
	err := batch.Read("", bytes.NewReader(c.Input()))
	if err == nil {
		_, err = batch.Check(c.Tenant)
	}
	refusal, refused := errors.AsType[*Error](err)
	switch {
	case err == nil && c.Expect == "accept":
		return nil
	case err == nil:
		return errors.New("expected a refusal, but it was accepted")
	case !refused:
		return err
	case c.Expect == "accept":
		return fmt.Errorf("expected it to be accepted, got %s: %s", refusal.Code, refusal.Message)
	case c.Code != "" && c.Code != refusal.Code:
		return fmt.Errorf("expected %s, got %s: %s", quote(string(c.Code)), refusal.Code, refusal.Message)
	case !strings.Contains(refusal.Message, c.ReasonSubstring):
		return fmt.Errorf("expected the reason to hold %s, got %s: %s", quote(c.ReasonSubstring), refusal.Code, refusal.Message)
	}
	return nil
}
