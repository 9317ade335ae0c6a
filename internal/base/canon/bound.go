package canon

import (
	"errors"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ErrTooMany is the cause when [UnmarshalBounded] meets more array elements than it may take.
var ErrTooMany = errors.New("its arrays are too long")

const smallElement = 128 // bytes

// UnmarshalBounded decodes JSON that may have members which v lacks, in memory that is in proportion
// to data. It takes only so many array elements in all, since the three bytes of "{}," make a whole
// struct, and a large struct counts as several. It does not search for repeated names, which takes
// ten times their size.
func UnmarshalBounded(data []byte, v any, elements int) error {
	if len(data) > maxString {
		if _, err := new(StringGuard).Write(data); err != nil {
			return err
		}
	}
	return Explain(json.Unmarshal(data, v, namesChecked, json.WithUnmarshalers(CountElements(elements))))
}

// CountElements is the limit on array elements of [UnmarshalBounded], for one decoding of a stream.
func CountElements(elements int) *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(dec *jsontext.Decoder, element any) error {
		if kind, _ := dec.StackIndex(dec.StackDepth()); kind == '[' {
			if elements -= 1 + int(reflect.TypeOf(element).Elem().Size())/smallElement; elements < 0 {
				return ErrTooMany
			}
		}
		return errors.ErrUnsupported // so it is decoded as usual
	})
}

// ErrLongString is the error of a [StringGuard].
var ErrLongString = errors.New("a string, with the names that lead to it, is over the limit of 12 MiB")

const (
	maxString = 12 << 20
	maxDepth  = 10_000 // jsontext's own
)

// A StringGuard is written JSON ahead of a decoder, and refuses a string that is very long, with the
// names that lead to it. A decoder copies those names many times over to say where an error is.
type StringGuard struct {
	outer           []int // for each open bracket, the value of path before it
	path, length    int   // the bytes of the names that lead here, and of the latest string
	quoted, escaped bool
}

func (g *StringGuard) Write(p []byte) (int, error) {
	for i, c := range p {
		switch {
		case g.quoted:
			g.quoted, g.escaped = g.escaped || c != '"', !g.escaped && c == '\\'
			if g.length++; g.path+g.length > maxString {
				return i, ErrLongString
			}
		case c == '"':
			g.quoted, g.length = true, 0
		case (c == '{' || c == '[') && len(g.outer) <= maxDepth:
			g.outer, g.path, g.length = append(g.outer, g.path), g.path+g.length, 0
		case (c == '}' || c == ']') && len(g.outer) > 0:
			g.outer, g.path, g.length = g.outer[:len(g.outer)-1], g.outer[len(g.outer)-1], 0
		}
	}
	return len(p), nil
}
