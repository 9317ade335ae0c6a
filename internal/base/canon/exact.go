package canon

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"reflect"
)

// UnmarshalExact decodes data that must be the RFC 8785 bytes of v, and so its only spelling: a null, a
// missing member or loose base64 is refused too. v points to a zero value.
//
// A type has one such spelling, with its members in a known order, so one pass both reads and judges it.
// The tests hold this to the JSON library: it accepts just what survives decoding and encoding again.
func UnmarshalExact(data []byte, v any) error {
	at, ok := readExact(data, v)
	if ok {
		return nil
	}
	if err := Unmarshal(data, v); err != nil {
		return err // it names the member
	}
	return fmt.Errorf("a member is missing, null or empty, or is not in canonical form, near %+q", data[max(0, at-20):min(len(data), at+20)])
}

// TryExact is [UnmarshalExact] for a caller who needs no reason. If it fails, v is left zero.
func TryExact(data []byte, v any) bool {
	_, ok := readExact(data, v)
	return ok
}

func readExact(data []byte, v any) (at int, ok bool) {
	target := reflect.ValueOf(v).Elem()
	rest, ok := readerOf(target.Type())(data, target)
	if ok = ok && len(rest) == 0; !ok {
		target.SetZero()
	}
	return len(data) - len(rest), ok
}

// A reader decodes the value at the start of data into v, and returns what follows it. If the value is
// not in the one spelling of v's type, it returns what follows the fault.
type reader func(data []byte, v reflect.Value) (rest []byte, ok bool)

func readBool(data []byte, v reflect.Value) ([]byte, bool) {
	if rest, ok := cut(data, "true"); ok {
		v.SetBool(true)
		return rest, true
	}
	return cut(data, "false")
}

func readInt(data []byte, v reflect.Value) ([]byte, bool) {
	number, rest := cutNumber(data)
	n, ok := parseInt(number)
	if !ok || v.OverflowInt(n) {
		return data, false
	}
	v.SetInt(n)
	return rest, true
}

func readString(data []byte, v reflect.Value) ([]byte, bool) {
	text, rest, ok := cutString(data)
	v.SetString(string(text))
	return rest, ok
}

func readBytes(data []byte, v reflect.Value) ([]byte, bool) {
	text, rest, ok := cutString(data)
	value, err := strictBase64.AppendDecode([]byte{}, text)
	// The length rules out line breaks, which even a strict decoder skips.
	if !ok || err != nil || len(text) != strictBase64.EncodedLen(len(value)) {
		return data, false
	}
	v.SetBytes(value)
	return rest, true
}

var strictBase64 = base64.StdEncoding.Strict()

// readHex reads a hash or an ID, which is an array of bytes whose text is in lower-case hex.
func readHex(data []byte, v reflect.Value) ([]byte, bool) {
	text, rest, ok := cutString(data)
	if !ok || !DecodeHex(v.Bytes(), text) {
		return data, false
	}
	return rest, true
}

// DecodeHex fills value from its one spelling in hex, which is in lower case.
func DecodeHex(value, text []byte) bool {
	if len(text) != hex.EncodedLen(len(value)) || bytes.ContainsAny(text, "ABCDEF") {
		return false
	}
	_, err := hex.Decode(value, text)
	return err == nil
}

func readRaw(data []byte, v reflect.Value) ([]byte, bool) {
	rest, ok := cutValue(data, 0)
	v.SetBytes(bytes.Clone(data[:len(data)-len(rest)]))
	return rest, ok
}
