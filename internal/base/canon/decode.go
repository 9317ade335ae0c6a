package canon

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Unmarshal decodes data into v. Names match by case, and unknown or repeated ones are refused.
func Unmarshal(data []byte, v any) error {
	return Explain(json.Unmarshal(data, v, json.RejectUnknownMembers(true)))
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
