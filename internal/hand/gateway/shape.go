package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/internal/base/text"
)

// A rule reads the next value of a request, and refuses what the gateway does not forward. The
// rules of a route make up its shape, and go over the body once.
type rule func(*request) error

// members gives the rule for each member of an object.
type members map[string]rule

// with adds members that may hold anything.
func (m members) with(names string) members {
	for name := range strings.FieldsSeq(names) {
		m[name] = anything
	}
	return m
}

// Why a part of a request is refused.
const (
	fetches = "it makes the provider fetch something"
	stored  = "it uses what is stored in the provider's account"
	several = "it asks for more than one answer"
)

// refused returns an error about the value that was read last.
func (r *request) refused(why string) error {
	return fmt.Errorf("%s is not forwarded: %s", text.Clip(string(r.decoder.StackPointer()), 80), why)
}

func anything(r *request) error { return r.decoder.SkipValue() }

// value is the rule for a value that is null, or of which check has no complaint.
func value(check func(jsontext.Value) (complaint string)) rule {
	return func(r *request) error {
		v, err := r.decoder.ReadValue()
		if err != nil || v.Kind() == 'n' {
			return err
		}
		if why := check(v); why != "" {
			return r.refused(why)
		}
		return nil
	}
}

// only is the rule for a value that must be written as one of those given.
func only(why string, literals ...string) rule {
	return value(func(v jsontext.Value) string {
		if slices.Contains(literals, string(v[:min(len(v), maxName)])) {
			return ""
		}
		return why
	})
}

func never(why string) rule { return only(why, "[]") }

// oneOf is the rule for a string from a list. A name that ends in * may have any date there.
func oneOf(list string) rule {
	names := strings.Fields(list)
	return value(func(v jsontext.Value) string {
		name := unquote(v)
		undated := strings.TrimRight(name, "0123456789")
		if slices.Contains(names, name) || undated != name && slices.Contains(names, undated+"*") {
			return ""
		}
		return text.Clip(string(v[:min(len(v), maxName)]), 50) + " is not on the gateway's list"
	})
}

// unquote returns a short JSON string's text, and "" for any other value.
func unquote(v []byte) string {
	if len(v) > 8*maxName {
		return ""
	}
	s, err := jsontext.AppendUnquote(nil, v)
	if err != nil {
		return ""
	}
	return string(s)
}

// each applies a rule to every element of an array, or to a value that stands alone in its place.
func each(element rule) rule {
	return func(r *request) error {
		if r.decoder.PeekKind() != '[' {
			return element(r)
		}
		_, err := r.decoder.ReadToken()
		for err == nil && r.decoder.PeekKind() != ']' {
			err = element(r)
		}
		if err == nil {
			_, err = r.decoder.ReadToken()
		}
		return err
	}
}

// textOr lets a string stand in place of what a rule describes.
func textOr(other rule) rule {
	return func(r *request) error {
		if r.decoder.PeekKind() == '"' {
			return anything(r)
		}
		return other(r)
	}
}

// mark notes where a value is, so that it can be read or replaced afterwards.
func mark(name string, inner rule) rule {
	return func(r *request) error {
		from := r.offset()
		err := inner(r)
		r.marks[name] = r.since(from)
		return err
	}
}

// closed is the rule for an object that has no members but these.
func closed(m members) rule { return object(m, false) }

// open is the rule for an object whose other members are of no concern.
func open(m members) rule { return object(m, true) }

// object refuses a member that it knows if that comes twice, or in a spelling that some parsers
// take for it and others do not. Gemini's names have two spellings that are both official.
func object(m members, others bool) rule {
	type member struct {
		name, snake string
		rule        rule
	}
	known := make(map[string]*member, len(m))
	for name, rule := range m {
		known[fold(name)] = &member{name, snakeCase(name), rule}
	}
	return func(r *request) error {
		token, err := r.decoder.ReadToken()
		if err != nil || token.Kind() == 'n' {
			return err
		}
		if token.Kind() != '{' {
			return r.refused("it must be an object")
		}
		seen := make([]*member, 0, 8)
		for r.decoder.PeekKind() != '}' {
			quoted, err := r.decoder.ReadValue()
			if err != nil {
				return err
			}
			name := unquote(quoted)
			if !isName(name, "_-$") {
				return errors.New("the request has a member with an odd name, " + text.Clip(string(quoted[:min(len(quoted), maxName)]), 50))
			}
			switch found := known[fold(name)]; {
			case found == nil && others:
				err = anything(r)
			case found == nil:
				err = r.refused("it is not on the gateway's list")
			case name != found.name && name != found.snake:
				err = r.refused("it must be spelled " + found.name)
			case slices.Contains(seen, found):
				err = r.refused("it is given twice")
			default:
				seen = append(seen, found)
				err = found.rule(r)
			}
			if err != nil {
				return err
			}
		}
		_, err = r.decoder.ReadToken()
		return err
	}
}

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func snakeCase(name string) string {
	var snake strings.Builder
	for _, r := range name {
		if unicode.IsUpper(r) {
			snake.WriteByte('_')
		}
		snake.WriteRune(unicode.ToLower(r))
	}
	return snake.String()
}

// dataURL is the rule for a URL that must hold its content itself.
func dataURL(r *request) error {
	v, err := r.decoder.ReadValue()
	if err != nil || v.Kind() == 'n' {
		return err
	}
	content, ok := bytes.CutPrefix(v, []byte(`"data:`))
	if !ok {
		return r.refused(fetches)
	}
	r.noteMedium(content, v)
	return nil
}

// inline is the rule for an object with members that are marked "media type" and "media data".
func inline(object rule) rule {
	return func(r *request) error {
		err := object(r)
		r.noteMedium([]byte(r.text("media type")), r.raw("media data"))
		delete(r.marks, "media type")
		delete(r.marks, "media data")
		return err
	}
}
