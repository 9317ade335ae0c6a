package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// leastOutput is the smallest cap that every API takes.
const leastOutput = 16

// A request is the body of a call. It is forwarded as the hand wrote it, but for a few edits.
type request struct {
	body    []byte
	decoder *jsontext.Decoder
	marks   map[string]span
	edits   []edit

	output, minOutput int64
	media             int64 // what to add to an estimate that took images and the like for text
	compacts          bool  // the provider may go over the input twice
	refers            bool  // it names items of earlier answers
	hideUsage         bool  // the gateway asked for a chunk that the hand does not expect
}

type span struct{ from, to int }

type edit struct {
	span
	text string
}

// parse checks a body against a shape.
func parse(body []byte, shape rule) (*request, error) {
	// The shape refuses duplicates where they matter. The decoder would remember every name, without bound.
	// JavaScript writes half a surrogate pair when it cuts a text, which is for the provider to judge.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	r := &request{body: body, decoder: decoder, marks: map[string]span{}}
	if decoder.PeekKind() != '{' {
		return nil, errors.New("its body is not a JSON object")
	}
	err := mark("", shape)(r)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fmt.Errorf("its body is not valid JSON at byte %d", syntax.ByteOffset)
	}
	if err != nil {
		return nil, err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("its body goes on after the JSON object")
	}
	return r, nil
}

func (r *request) offset() int { return int(r.decoder.InputOffset()) }

// since returns the place of the value that was read since an offset.
func (r *request) since(from int) span {
	to := r.offset()
	return span{to - len(bytes.TrimLeft(r.body[from:to], ":, \t\r\n")), to}
}

// raw returns a marked value, or nil if it is absent or null.
func (r *request) raw(mark string) []byte {
	at := r.marks[mark]
	if v := r.body[at.from:at.to]; len(v) > 0 && v[0] != 'n' {
		return v
	}
	return nil
}

func (r *request) text(mark string) string { return unquote(r.raw(mark)) }

// count returns a marked number, or 0 if there is none. Parsers differ over signs, fractions and quotes.
func (r *request) count(mark string) (int64, error) {
	v := r.raw(mark)
	if v == nil {
		return 0, nil
	}
	n, err := strconv.ParseUint(string(v[:min(len(v), maxName)]), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s must be a whole number from 0 to 2147483647", mark)
	}
	return int64(n), nil
}

// askOutput takes the lowest of the marked caps for the one that is asked for, or a default.
func (r *request) askOutput(otherwise int64, marks ...string) error {
	for _, mark := range marks {
		n, err := r.count(mark)
		if err != nil {
			return err
		}
		if n > 0 && (r.output == 0 || n < r.output) {
			r.output = n
		}
	}
	if r.output == 0 {
		r.output = otherwise
	}
	r.minOutput = min(r.output, leastOutput)
	return nil
}

// set gives a member a value. The member is marked with its name, and so is the object that it
// belongs in, which is either the whole body ("") or a member of that.
func (r *request) set(parent, name, value string) {
	if at, ok := r.marks[name]; ok {
		r.edits = append(r.edits, edit{at, value})
		return
	}
	member := `"` + name + `":` + value
	object := r.raw(parent)
	if object == nil {
		r.set("", parent, "{"+member+"}")
		return
	}
	if len(bytes.TrimSpace(object[1:len(object)-1])) > 0 {
		member += ","
	}
	at := r.marks[parent].from + 1
	r.edits = append(r.edits, edit{span{at, at}, member})
}

func (r *request) setCount(parent, name string, n int64) {
	r.set(parent, name, strconv.FormatInt(n, 10))
}

// edited returns the body with its edits, and its length. It copies nothing.
func (r *request) edited() (io.ReadCloser, int64) {
	var pieces net.Buffers
	done, length := 0, len(r.body)
	for _, e := range slices.SortedStableFunc(slices.Values(r.edits), func(a, b edit) int { return a.from - b.from }) {
		pieces = append(pieces, r.body[done:e.from], []byte(e.text))
		done, length = e.to, length+len(e.text)-(e.to-e.from)
	}
	pieces = append(pieces, r.body[done:])
	return io.NopCloser(&pieces), int64(length)
}
