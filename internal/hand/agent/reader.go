package agent

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxAnswer bounds an answer, and also one event.
const maxAnswer = 16 << 20

// A Rule says what some events mean. It has one action. A path names a member, as in "item.text".
type Rule struct {
	// When gives the value that each of some paths must have.
	When map[string]jsontext.Value `json:"when"`

	Answer  string `json:"answer"`  // the path of the answer, which replaces any before it
	Append  string `json:"append"`  // the path of the answer's next piece
	Clear   bool   `json:"clear"`   // what was said so far is not the answer
	Failure string `json:"failure"` // the path of the reason why the agent failed
}

func checkRules(rules []Rule) error {
	for i, rule := range rules {
		actions := []bool{rule.Answer != "", rule.Append != "", rule.Clear, rule.Failure != ""}
		if len(slices.DeleteFunc(actions, func(set bool) bool { return !set })) != 1 {
			return fmt.Errorf(`rule %d of "events" needs exactly one of answer, append, clear and failure`, i+1)
		}
		for path, value := range rule.When {
			if kind := value.Kind(); kind == '{' || kind == '[' {
				return fmt.Errorf(`rule %d of "events" must compare %+q with a plain value; write a nested member as "a.b"`, i+1, path)
			}
		}
	}
	if len(rules) > 0 && !slices.ContainsFunc(rules, func(rule Rule) bool { return rule.Answer+rule.Append != "" }) {
		return errors.New(`no rule of "events" has answer or append`)
	}
	return nil
}

// A Reader is written an agent's stdout, and finds how the agent ended.
type Reader struct {
	preset *Preset

	mu      sync.Mutex
	line    []byte // the event so far
	answer  []byte
	cut     bool // An event or a piece was too long, and no whole answer has come since.
	failed  bool
	failure string
}

// Reader returns a reader for one run.
func (p *Preset) Reader() *Reader { return &Reader{preset: p} }

// Write never fails.
func (r *Reader) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.preset.Events) == 0 {
		r.add(p)
		return len(p), nil
	}
	for piece := range bytes.Lines(p) {
		r.line = append(r.line, piece[:min(len(piece), maxAnswer-len(r.line))]...)
		if piece[len(piece)-1] == '\n' {
			r.endLine()
		}
	}
	return len(p), nil
}

func (r *Reader) add(piece []byte) {
	if r.cut = r.cut || len(r.answer)+len(piece) > maxAnswer; !r.cut {
		r.answer = append(r.answer, piece...)
	}
}

func (r *Reader) endLine() {
	event := jsontext.Value(r.line)
	if r.line = r.line[:0]; len(event) == maxAnswer {
		r.cut = true
	}
	for _, rule := range r.preset.Events {
		if rule.matches(event) {
			r.apply(rule, event)
		}
	}
}

func (r *Reader) apply(rule Rule, event jsontext.Value) {
	var text string
	found := json.Unmarshal(member(event, rule.Answer+rule.Append+rule.Failure), &text, lenient()) == nil && text != ""
	switch {
	case rule.Failure != "":
		if r.failed = true; found {
			r.failure = text
		}
	case rule.Clear || rule.Answer != "" && found: // The agent has gone on, so it got over any failure.
		r.answer, r.cut, r.failed, r.failure = []byte(text), false, false, ""
	default:
		r.add([]byte(text))
	}
}

func (rule Rule) matches(event jsontext.Value) bool {
	for path, want := range rule.When {
		got := member(event, path)
		if got == nil || got.Kind() != want.Kind() || !bytes.Equal(canonical(got), canonical(want)) {
			return false
		}
	}
	return true
}

func canonical(value jsontext.Value) jsontext.Value {
	value = value.Clone()
	_ = value.Canonicalize() // If it cannot be, it is compared as it stands.
	return value
}

// lenient takes what JavaScript writes of a text that was cut inside a character.
func lenient() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// member returns the value at a path, or nil. It builds nothing of the rest of the event.
func member(event jsontext.Value, path string) jsontext.Value {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(event), lenient())
	for name := range strings.SplitSeq(path, ".") {
		if start, err := decoder.ReadToken(); err != nil || start.Kind() != '{' {
			return nil
		}
		for {
			key, err := decoder.ReadToken()
			if err != nil || key.Kind() != '"' {
				return nil
			}
			if key.String() == name {
				break
			}
			if decoder.SkipValue() != nil {
				return nil
			}
		}
	}
	value, _ := decoder.ReadValue()
	return value
}

// ErrNoAnswer is what [Reader.Result] wraps if the agent told of no failure either.
var ErrNoAnswer = errors.New("gave no answer")

// Result returns the agent's final answer, or why there is none. Both are the hand's text.
func (r *Reader) Result() (answer string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endLine()
	switch name := r.preset.Name; {
	case r.failed && r.failure != "":
		return "", fmt.Errorf("%s failed: %s", name, r.failure)
	case r.failed:
		return "", fmt.Errorf("%s failed", name)
	case r.cut:
		return "", fmt.Errorf("%s gave an answer of over %d MiB", name, maxAnswer>>20)
	case len(bytes.TrimSpace(r.answer)) == 0:
		return "", fmt.Errorf("%s %w", name, ErrNoAnswer)
	}
	return strings.TrimRight(string(r.answer), "\n") + "\n", nil
}
