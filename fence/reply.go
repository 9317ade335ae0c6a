package fence

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/text"
)

// ReadReply returns the one proposal in a model's reply, which has yet to pass [Check]. It is
// [Batch.Read] for input that may not be a batch.
//
// Reasoning, as between <think> and </think>, is never the answer. In the rest a proposal counts
// wherever it stands. The same one twice is one, two that differ are [AmbiguousInput], and a broken
// one is [MalformedJSON] whatever else is there.
func ReadReply(source string, r io.Reader) (Item, error) {
	data, err := io.ReadAll(io.LimitReader(text.Decode(r), MaxReply+1))
	if err == nil {
		err = checkReply(source, data)
	}
	if err != nil {
		return Item{}, err
	}
	return scanReply(source, data).proposal()
}

func checkReply(source string, data []byte) (err error) {
	switch nul := bytes.IndexByte(data, 0); {
	case nul == 0 || nul == 1:
		err = refuse(MalformedJSON, "the input begins with a NUL byte, as UTF-16 without a byte order mark does")
	case len(data) > MaxReply:
		err = refuse(TooLarge, "the reply is over the limit of 1 MiB")
	case nul > 0:
		err = refuse(MalformedJSON, "the input holds a NUL byte, so it is damaged or is not text")
	}
	return Place{Source: source}.Wrap(err)
}

// A reply is a model's text, read once from start to end. At each offset [reply.step] finds a marker of
// reasoning (reasoning.go), JSON that may look like a proposal (likeness.go), or prose (prose.go).
// Well-formed JSON is skipped whole, so nothing in its strings is taken for a tag or another proposal.
type reply struct {
	source    string
	text      []byte
	escapes   []int // the offsets in text at which terminal escapes stood
	reasonTag bool  // the text closes a <reason>, so that is no placeholder
	dec       jsontext.Decoder
	reasoning reasoning
	answer
}

// An answer is what a reply has shown outside its reasoning.
type answer struct {
	proposals   []span
	fault       *fault // the first broken proposal
	brokenBatch bool   // the fault comes before any prose, so the text was meant as JSON Lines
	prose       bool
	loose       likeness // of the keys that are in no well-formed JSON
	syntax      *fault   // why the JSON that those keys are in is not well formed
}

type span struct{ start, end int }

type fault struct {
	offset, item int
	err          error
}

// lenient finds where a value ends. A proposal is then held to all the rules.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

func scanReply(source string, data []byte) *reply {
	r := &reply{source: source}
	r.text, r.escapes = plainText(data)
	r.reasonTag = bytes.Contains(bytes.ToLower(r.text), []byte("/reason"))
	for at := 0; at < len(r.text); {
		at = r.step(at)
	}
	return r
}

// step reads what begins at an offset, and returns where that ends.
func (r *reply) step(at int) int {
	m, ok := markerAt(r.text, at)
	if !ok {
		m, ok = r.reasoning.blockAt(r.text, at)
	}
	if ok && !r.placeholder(m, at) {
		if r.reasoning.follow(m, at) {
			r.answer = answer{}
		}
		r.prose = true
		return at + m.size
	}
	switch c := r.text[at]; c {
	case '{', '[':
		return r.readJSON(at)
	case ' ', '\t', '\r', '\n':
		return at + 1
	case '}', '`':
		r.syntax = nil
	case ':':
		end := skipValue(r.text, at)
		for i := at; i < end; i++ {
			if r.text[i] == ':' {
				r.noteKey(i)
			}
		}
		return end
	}
	r.prose = true
	return at + 1
}

// placeholder reports whether a tag stands for a value, as in "cancel it with --reason <reason>".
func (r *reply) placeholder(m marker, at int) bool {
	return m.role == opens && m.name == "reason" && !r.reasonTag &&
		!startsLine(r.text[:at]) && !endsWithAny(bytes.TrimRight(r.text[:at], " "), ">.:!?")
}

// readJSON reads as far as the text is JSON. It never goes back, which keeps the scan linear.
func (r *reply) readJSON(start int) (end int) {
	r.dec.Reset(bytes.NewBuffer(r.text[start:]), lenient...)
	like, err := readLikeness(&r.dec)
	end = start + max(1, int(r.dec.InputOffset()))
	if _, tag := markerAt(r.text, end-1); tag && err != nil && end-1 > start {
		end-- // the bracket of [THINK] opens no array
	}
	switch {
	case r.reasoning.open():
	case err != nil:
		r.noteBroken(span{start, end}, like, err)
	case like.proposal() || like.verdict && endsLine(r.text[end:]):
		r.noteProposal(span{start, end})
	}
	return end
}

func (r *reply) noteProposal(s span) {
	value := jsontext.Value(r.text[s.start:s.end])
	r.dec.Reset(bytes.NewBuffer(value))
	switch err := r.dec.SkipValue(); {
	case err != nil:
		r.fail(r.syntaxFault(s.start, err))
	case value.Kind() == '[':
		r.fail(&fault{offset: s.start, err: errArray})
	case insideJSON(r.text[:s.start], r.text[s.end:]):
		r.fail(&fault{offset: s.start, err: refuse(MalformedJSON, "the proposal is part of JSON that is not valid")})
	case !withEscapes(r.text, s, r.escapes).IsValid():
		r.fail(&fault{offset: s.start, err: refuse(MalformedJSON, "a terminal escape stands inside one of the proposal's strings")})
	default:
		r.proposals = append(r.proposals, s)
	}
}

// noteBroken judges the valid start of something that turned out not to be JSON.
func (r *reply) noteBroken(s span, like likeness, err error) {
	r.syntax = r.syntaxFault(s.start, err)
	object := r.text[s.start] == '{'
	// A brace that is the reply's last character is prose, unless it stands where an answer would.
	stray := s.start == len(r.text)-1 && r.prose && !endsWithAny(bytes.TrimRight(r.text[:s.start], " \t"), ":\n")
	cut := object && (errors.Is(err, io.ErrUnexpectedEOF) && !stray || startsLine(r.text[:s.start]) && endsBlock(r.text[s.end:]))
	if !r.prose && object && (cut || like.keyed) && r.fault == nil {
		line, _, _ := bytes.Cut(r.text, []byte("\n"))
		r.brokenBatch = s.start > 0 || bytes.HasSuffix(bytes.TrimSpace(line), []byte("}"))
	}
	r.prose = true
	r.loose.keys |= like.keys
	if cut || r.brokenBatch || like.keys&^commonKeys != 0 || like.proposal() {
		r.fail(r.syntax)
	}
}

// noteKey looks for a proposal that is not JSON at all: one in single quotes, say, or in YAML.
func (r *reply) noteKey(colon int) {
	if r.reasoning.open() {
		return
	}
	if r.loose.addLoose(r.text, colon); r.loose.proposal() && r.fault == nil {
		r.fail(cmp.Or(r.syntax, &fault{offset: colon, err: refuse(MalformedJSON, "a proposal's keys stand outside any JSON object")}))
	}
}

func (r *reply) syntaxFault(start int, err error) *fault {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		start += int(syntax.ByteOffset)
	}
	return &fault{offset: start, err: err}
}

func (r *reply) fail(f *fault) {
	if r.fault == nil {
		r.fault, f.item = f, len(r.proposals)+1
	}
}

// proposal returns the one proposal that the scan found.
func (r *reply) proposal() (Item, error) {
	switch {
	case r.reasoning.open():
		return Item{}, r.place(r.reasoning.since, 0).Wrap(
			refuse(MalformedJSON, "the reasoning that opens here is never closed, so the reply was cut off"))
	case r.fault != nil:
		return Item{}, r.place(r.fault.offset, r.fault.item).Wrap(malformed(r.fault.err))
	case hasSuffixFold(r.text, "```json"):
		return Item{}, r.place(len(r.text), 0).Wrap(refuse(MalformedJSON, "the reply is cut off where a code block opens"))
	case len(r.proposals) == 0:
		return r.withoutProposal()
	}
	first := r.item(r.proposals[0])
	want, _ := canon.Normalize(first.Data) // it is valid, and at worst is compared as written
	for _, s := range r.proposals[1:] {
		if got, _ := canon.Normalize(r.text[s.start:s.end]); !bytes.Equal(got, want) {
			return Item{}, r.place(s.start, 0).Wrap(refuse(AmbiguousInput,
				"this proposal differs from the one on line %d; a reply holds one, and a batch holds nothing but JSON", first.Place.Line))
		}
	}
	return first, nil
}

func (r *reply) withoutProposal() (Item, error) {
	whole := jsontext.Value(bytes.TrimSpace(r.text))
	err := refuse(MalformedJSON, "the input is neither a JSON object nor a reply that holds a proposal")
	switch valid := whole.IsValid(); {
	case valid && whole.Kind() == '{' && len(r.escapes) == 0:
		return r.item(span{len(r.text) - len(whole), len(r.text)}), nil // Check says what it lacks
	case valid && whole.Kind() == '[':
		err = errArray
	case len(whole) == 0:
		err = refuse(EmptyInput, "there is no input")
	case r.reasoning.seen:
		err = refuse(MalformedJSON, "the reply holds no proposal outside its reasoning")
	case bytes.Contains(bytes.Join(bytes.Fields(whole), nil), []byte("```json```")):
		err = refuse(EmptyInput, "the reply's code block is empty")
	}
	return Item{}, Place{Source: r.source}.Wrap(err)
}

var errArray = refuse(MalformedJSON, "expected JSON objects, found an array (jq '.[]' unpacks one)")

func (r *reply) item(s span) Item {
	return Item{Place: r.place(s.start, 1), Data: bytes.Clone(r.text[s.start:s.end])}
}

func (r *reply) place(offset, item int) Place {
	return Place{Source: r.source, Item: item, Line: 1 + lineBreaks(r.text[:min(offset, len(r.text))])}
}
