// Package canon is irin's one way to and from RFC 8785 JSON.
//
// [Marshal] makes the messages that signers and workers sign, with jcs. All else is written and
// judged with the much faster jsontext; the tests hold the two to each other.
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

// namesChecked spares a pass the search for repeated names, where another has refused them.
var namesChecked = jsontext.AllowDuplicateNames(true)

// Marshal returns the RFC 8785 bytes of v. It refuses a number that those would round.
func Marshal(v any) ([]byte, error) {
	data, err := marshalExact(v)
	if err != nil {
		return nil, err
	}
	return jcs.Transform(data)
}

// MarshalRecord is [Marshal] by the code that an audit will judge the record with. It is faster,
// and its time is spent under the lock.
func MarshalRecord(v any) ([]byte, error) {
	data, err := marshalExact(v)
	if err != nil {
		return nil, err
	}
	value := jsontext.Value(data)
	err = value.Canonicalize(namesChecked)
	return value, err
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

func marshalExact(v any) ([]byte, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	dec, _ := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	dec.Reset(bytes.NewBuffer(data), namesChecked)
	for {
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return data, nil
		}
		if err != nil {
			return nil, err
		}
		if token.Kind() != '0' {
			continue
		}
		if n, err := token.Float(); err != nil || math.Abs(n) > MaxInt {
			return nil, fmt.Errorf("the number %s is too large to sign exactly", token)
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
