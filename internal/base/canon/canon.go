// Package canon is irin's one way to and from RFC 8785 JSON.
//
// [Marshal] makes the messages that signers and workers sign, with jcs. Records are written with
// the much faster jsontext. [Is] and [UnmarshalExact] judge the form as they read, and rewrite nothing.
// The tests hold all three to each other.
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

// MarshalRecord is a faster [Marshal], for records, whose time is spent under the lock.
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

// Normalize returns the RFC 8785 form of one JSON value. That is data itself if it has the form
// already; data is never changed.
func Normalize(data []byte) ([]byte, error) {
	if Is(data) {
		return data, nil
	}
	value := jsontext.Value(data).Clone()
	err := value.Canonicalize()
	return value, err
}
