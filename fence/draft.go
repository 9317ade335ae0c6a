package fence

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// A draft is a proposal as it was written. Decoding into a [Proposal] would lose the difference
// between absent, null, empty and the wrong type, which the rules and their messages need.
type draft struct {
	schema, authority, verdict, inResponseTo, rationale value
	job, stopCondition, returnExpectation, scope        value
	tenant, subject, actions                            value
	verbs                                               []value
	carrierTenant                                       value
	unexpected                                          error
}

// A value is a member's JSON kind (0 when absent) and, for a string, its text.
type value struct {
	kind jsontext.Kind
	text string
}

func (v value) given() bool { return v.kind != 0 && v.kind != 'n' }

func (v value) String() string {
	switch v.kind {
	case 0:
		return "absent"
	case '"':
		return quote(v.text)
	case 'n':
		return "null"
	case 't', 'f':
		return "a boolean"
	case '0':
		return "a number"
	case '[':
		return "an array"
	default:
		return "an object"
	}
}

// written returns the member that would hold text.
func written(text string) value {
	if text == "" {
		return value{}
	}
	return value{kind: '"', text: text}
}

// draftOf returns the draft that p's JSON would give.
func draftOf(p Proposal) draft {
	d := draft{
		schema: written(p.Schema), authority: written(p.Authority), verdict: written(string(p.Verdict)),
		inResponseTo: written(p.InResponseTo), rationale: written(p.Rationale), job: written(p.Job),
		stopCondition: written(p.StopCondition), returnExpectation: written(p.ReturnExpectation),
	}
	if p.Scope != nil {
		d.scope, d.actions = value{kind: '{'}, value{kind: '['}
		d.tenant, d.subject = written(p.Scope.Tenant), written(p.Scope.Subject)
		for _, verb := range p.Scope.AllowedActions {
			d.verbs = append(d.verbs, written(string(verb)))
		}
	}
	return d
}

// Growing a new decoder's stacks costs a third as much as reading a proposal.
var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

func (c Carrier) parse(data []byte) (*draft, error) {
	dec, _ := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	dec.Reset(bytes.NewBuffer(data))
	d := new(draft)
	top, err := readValue(dec, '{', func() error { return d.readMember(dec, c) })
	if errors.Is(err, io.EOF) {
		return nil, refuse(EmptyInput, "there is no input")
	}
	if err != nil {
		return nil, malformed(err)
	}
	if top.kind != '{' {
		return nil, refuse(MalformedJSON, "expected a JSON object, found %s", top)
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, refuse(MalformedJSON, "text follows the JSON object")
	}
	return d, d.unexpected
}

// readValue reads one value. If it opens with the given bracket, each reads what is inside.
func readValue(dec *jsontext.Decoder, open jsontext.Kind, each func() error) (value, error) {
	v := value{kind: dec.PeekKind()}
	if (v.kind == '{' || v.kind == '[') && v.kind != open {
		return v, dec.SkipValue()
	}
	token, err := dec.ReadToken()
	if err != nil {
		return v, err
	}
	if v.kind == '"' {
		v.text = token.String()
	}
	if v.kind != open {
		return v, nil
	}
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		if err := each(); err != nil {
			return v, err
		}
	}
	_, err = dec.ReadToken()
	return v, err
}

func readScalar(dec *jsontext.Decoder) (value, error) { return readValue(dec, 0, nil) }

func (d *draft) readMember(dec *jsontext.Decoder, c Carrier) error {
	name, err := readScalar(dec)
	if err != nil {
		return err
	}
	switch key := name.text; {
	case key == "scope":
		d.scope, err = readValue(dec, '{', func() error { return d.readScopeMember(dec) })
	case d.field(key) != nil:
		*d.field(key), err = readScalar(dec)
	case key != "" && key == c.TenantKey:
		d.carrierTenant, err = readScalar(dec)
	case slices.Contains(c.Keys, key):
		err = dec.SkipValue()
	default:
		err = d.skipUnexpected(dec, "top-level", key)
	}
	return err
}

func (d *draft) field(key string) *value {
	switch key {
	case "schema":
		return &d.schema
	case "authority":
		return &d.authority
	case "verdict":
		return &d.verdict
	case "in_response_to":
		return &d.inResponseTo
	case "rationale":
		return &d.rationale
	case "job":
		return &d.job
	case "stop_condition":
		return &d.stopCondition
	case "return_expectation":
		return &d.returnExpectation
	}
	return nil
}

func (d *draft) readScopeMember(dec *jsontext.Decoder) error {
	name, err := readScalar(dec)
	if err != nil {
		return err
	}
	switch name.text {
	case "tenant":
		d.tenant, err = readScalar(dec)
	case "subject":
		d.subject, err = readScalar(dec)
	case "allowed_actions":
		d.actions, err = readValue(dec, '[', func() error {
			verb, err := readScalar(dec)
			d.verbs = append(d.verbs, verb)
			return err
		})
	default:
		err = d.skipUnexpected(dec, "scope", name.text)
	}
	return err
}

// skipUnexpected notes the first unknown key and reads on, so that broken JSON is named before it.
func (d *draft) skipUnexpected(dec *jsontext.Decoder, level, key string) error {
	switch {
	case d.unexpected != nil:
	case asksToPersist(key):
		d.unexpected = refuse(ForbiddenGrant,
			"unexpected %s key %s asks for a lasting or recurring worker", level, quote(key))
	default:
		d.unexpected = refuse(UnexpectedKey, "unexpected %s key %s", level, quote(key))
	}
	return dec.SkipValue()
}

var lastingWords = []string{
	"autostart", "background", "cron", "crontab", "daemon", "daemonize", "every", "forever",
	"interval", "keepalive", "loop", "periodic", "persist", "persistence", "persistent", "recur",
	"recurrence", "recurring", "repeat", "repeating", "repeats", "respawn", "restart", "rrule",
	"schedule", "scheduled",
}

// asksToPersist reports whether an unknown key asks for a lasting worker. It only picks the error code.
func asksToPersist(key string) bool {
	return slices.ContainsFunc(append(wordsOf(key), strings.ToLower(key)), func(word string) bool {
		return slices.Contains(lastingWords, word)
	})
}

func malformed(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, jsontext.ErrDuplicateName):
		return refuse(MalformedJSON, "duplicate key %s", quote(syntax.JSONPointer.LastToken()))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return refuse(MalformedJSON, "the JSON ends before it is complete")
	case syntax.JSONPointer == "":
		return refuse(MalformedJSON, "not valid JSON: %v", syntax.Err)
	}
	return refuse(MalformedJSON, "not valid JSON near %s: %v", quote(string(syntax.JSONPointer)), syntax.Err)
}
