package fence

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/text"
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

// maxCase is the most bytes that one case may have as it is written.
const maxCase = 16 << 20

// ReadCorpus reads a corpus. It refuses one that would test nothing, or not what its writer meant,
// at the first case that is wrong.
func ReadCorpus(r io.Reader) (cases []Case, err error) {
	// A proposal's duplicate keys and lone surrogates are the fence's to find, not the reader's.
	in := newStream(text.Decode(r), maxCase, refuse(TooLarge, "a case is over the limit of 16 MiB"), lenient...)
	notCorpus := func(err error) error {
		if in.failure != nil && errors.Is(err, in.failure) || errors.Is(err, in.tooLong) {
			return cmp.Or(in.failure, err)
		}
		return refuse(MalformedJSON, "not a corpus: %v", canon.Explain(err))
	}
	if token, err := in.dec.ReadToken(); err != nil && !in.ended(err) {
		return nil, notCorpus(err)
	} else if token.Kind() != '[' {
		return nil, notCorpus(errors.New("it must be a JSON array of cases"))
	}
	for in.dec.PeekKind() != ']' {
		data, _, err := in.next()
		if err != nil {
			return nil, notCorpus(err)
		}
		if len(cases) == MaxBatchItems || in.start > MaxBatchBytes {
			return nil, refuse(TooLarge, "the corpus is over the limit of 100,000 cases or 256 MiB")
		}
		c, err := parseCase(data, len(cases)+1)
		if err != nil {
			return nil, err
		}
		cases = append(cases, c)
	}
	_, _ = in.dec.ReadToken() // the bracket that was peeked at
	if _, _, err := in.next(); !in.ended(err) {
		return nil, notCorpus(cmp.Or(err, errors.New("text follows the array")))
	}
	if len(cases) == 0 {
		return nil, refuse(EmptyInput, "the corpus has no cases")
	}
	return cases, nil
}

func parseCase(data []byte, number int) (c Case, err error) {
	if err := json.Unmarshal(data, &c, json.RejectUnknownMembers(true), json.JoinOptions(lenient...)); err != nil {
		return c, refuse(MalformedJSON, "not a corpus: case %d: %v", number, canon.Explain(err))
	}
	if fault := c.formFault(); fault != "" {
		return c, refuse(MalformedJSON, "case %d (%s) %s", number, quote(c.Name), fault)
	}
	return c, nil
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
