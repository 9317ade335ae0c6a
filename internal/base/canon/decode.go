package canon

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Unmarshal decodes data into v. Names match by case, and unknown or repeated ones are refused.
func Unmarshal(data []byte, v any) error {
	return Explain(json.Unmarshal(data, v, json.RejectUnknownMembers(true)))
}

// UnmarshalUnchecked is [Unmarshal] without the search for repeated names. It is for data that was
// checked before, or that will be compared with v's own encoding.
func UnmarshalUnchecked(data []byte, v any) error {
	return Explain(json.Unmarshal(data, v, json.RejectUnknownMembers(true), namesChecked))
}

// UnmarshalExact is [Unmarshal] for data that must be the RFC 8785 bytes of v, and so its only
// spelling: a null, a missing member or loose base64 is refused too.
func UnmarshalExact(data []byte, v any) error {
	if err := UnmarshalUnchecked(data, v); err != nil {
		return err
	}
	buffer := borrow()
	defer scratch.Put(buffer)
	err := json.MarshalWrite(buffer, v, namesChecked)
	again := jsontext.Value(buffer.Bytes())
	if err == nil {
		// Raw JSON in v may repeat a name, and only this pass would see that.
		err = again.Canonicalize()
	}
	if err != nil {
		return Explain(err)
	}
	return Match(again, data)
}

// Match refuses data unless it is want, which is the encoding of what was decoded from it.
func Match(want, data []byte) error {
	if bytes.Equal(want, data) {
		return nil
	}
	at := 0
	for at < min(len(want), len(data)) && want[at] == data[at] {
		at++
	}
	return fmt.Errorf("a member is missing, null or empty near %+q", want[max(0, at-20):min(len(want), at+20)])
}

// Explain rewords an error in decoding for whoever wrote the JSON. The library's own words name Go
// types, and differ on purpose from one run to the next.
func Explain(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("not valid JSON after %d bytes: %w", syntax.ByteOffset, syntax.Err)
	}
	fault, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	where := "it"
	if fault.JSONPointer != "" {
		where = fmt.Sprintf("%+.80q", fault.JSONPointer[1:])
	}
	switch {
	case errors.Is(fault.Err, json.ErrUnknownName):
		return fmt.Errorf("unknown object member %s", where)
	case fault.Err != nil:
		return fmt.Errorf("%s is wrong: %w", where, fault.Err)
	}
	kinds := map[jsontext.Kind]string{'{': "an object", '[': "an array", '"': "a string", '0': "a number", 't': "true", 'f': "false", 'n': "null"}
	return fmt.Errorf("%s cannot be %s", where, kinds[fault.JSONKind])
}
