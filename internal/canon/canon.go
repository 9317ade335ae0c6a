// Package canon is irin's one way to and from RFC 8785 JSON.
//
// [Marshal] makes bytes that will be signed, with jcs. [Normalize] and [Is] judge bytes that
// somebody else made, with the much faster jsontext; the tests hold the two to each other.
package canon

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"
)

// MaxInt is the largest integer that every RFC 8785 implementation keeps exact.
const MaxInt = 1<<53 - 1

// Marshal returns the RFC 8785 bytes of v. It refuses a number that those would round.
func Marshal(v any) ([]byte, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	if err := checkNumbers(data); err != nil {
		return nil, err
	}
	return jcs.Transform(data)
}

func checkNumbers(data []byte) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true)) // encoding has refused them
	for {
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if token.Kind() != '0' {
			continue
		}
		if n, err := token.Float(); err != nil || math.Abs(n) > MaxInt {
			return fmt.Errorf("the number %s is too large to sign exactly", token)
		}
	}
}

// scratch holds the copies that are made only to be compared, several for each record.
var scratch = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func borrow() *bytes.Buffer {
	buffer, _ := scratch.Get().(*bytes.Buffer)
	buffer.Reset()
	return buffer
}

// Normalize returns the RFC 8785 form of one JSON value. That is data itself if it has the form
// already; data is never changed.
func Normalize(data []byte) ([]byte, error) {
	buffer := borrow()
	defer scratch.Put(buffer)
	buffer.Write(data)
	value := jsontext.Value(buffer.Bytes())
	if err := value.Canonicalize(); err != nil || bytes.Equal(value, data) {
		return data, err
	}
	return value.Clone(), nil
}

// Is reports whether data is one JSON value in RFC 8785 form.
func Is(data []byte) bool {
	normal, err := Normalize(data)
	return err == nil && bytes.Equal(normal, data)
}

// Unmarshal decodes data into v. Names match by case, and unknown or repeated ones are refused.
func Unmarshal(data []byte, v any) error {
	return Explain(json.Unmarshal(data, v, json.RejectUnknownMembers(true)))
}

// UnmarshalExact is [Unmarshal] for canonical data that must be the only spelling of v: a null, a
// missing member or loose base64 is refused too. It is fastest if v's fields are in sorted order.
func UnmarshalExact(data []byte, v any) error {
	if err := Unmarshal(data, v); err != nil {
		return err
	}
	buffer := borrow()
	defer scratch.Put(buffer)
	// Decoding has refused repeated names, so encoding need not look for them.
	err := json.MarshalWrite(buffer, v, jsontext.AllowDuplicateNames(true))
	again := buffer.Bytes()
	if err == nil && !bytes.Equal(again, data) {
		again, err = Normalize(again)
	}
	if err != nil || bytes.Equal(again, data) {
		return err
	}
	at := 0
	for at < min(len(again), len(data)) && again[at] == data[at] {
		at++
	}
	from := max(0, at-20)
	return fmt.Errorf("a member is missing, null or empty near %+q", again[from:min(len(again), at+20)])
}
