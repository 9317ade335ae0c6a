package fence

import (
	"fmt"
	"strconv"
	"strings"
)

// A Code names a kind of refusal. Codes are stable; messages are not.
type Code string

// The refusals.
const (
	BadSchema         Code = "bad_schema"
	BadAuthority      Code = "bad_authority"
	BadVerdict        Code = "bad_verdict"
	MissingField      Code = "missing_field"
	ActFieldOnDismiss Code = "act_field_on_dismiss"
	TenantMismatch    Code = "tenant_mismatch"
	DisallowedVerb    Code = "disallowed_verb"
	UnexpectedKey     Code = "unexpected_key"
	ForbiddenGrant    Code = "forbidden_grant"
	MalformedJSON     Code = "malformed_json"
	AmbiguousInput    Code = "ambiguous_input"
	EmptyInput        Code = "empty_input"
	TooLarge          Code = "too_large"
)

// An Error is a refusal. Input that its message quotes is cut short and escaped to ASCII.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }

func refuse(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// quote shows text with its hidden and look-alike characters spelled out.
func quote(text string) string {
	const most = 80
	if len(text) > most {
		return strconv.QuoteToASCII(strings.ToValidUTF8(text[:most], "")) + "..."
	}
	return strconv.QuoteToASCII(text)
}

// A Place says where in the input something stands. Its zero fields are unknown.
type Place struct {
	Source string // the file's name
	Item   int    // which JSON object of that file, from 1
	Line   int    // from 1
}

func (p Place) String() string {
	var parts []string
	if p.Source != "" {
		parts = append(parts, p.Source)
	}
	if p.Item > 0 {
		parts = append(parts, "item "+strconv.Itoa(p.Item))
	}
	if p.Line > 0 {
		parts = append(parts, "line "+strconv.Itoa(p.Line))
	}
	return strings.Join(parts, ", ")
}

// Wrap puts the place before err's message. It returns nil for nil.
func (p Place) Wrap(err error) error {
	if err == nil || p == (Place{}) {
		return err
	}
	return fmt.Errorf("%s: %w", p, err)
}
