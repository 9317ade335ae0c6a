package table

import (
	"bytes"
	"encoding/binary"
	"sync"
)

// A Value lists its fields to a [Codec], once for both reading and writing. A change to any such
// list needs a new index.Version.
type Value interface {
	Code(c *Codec)
}

// A Codec packs or unpacks the fields that it is shown. It trusts its input, which is checksummed.
type Codec struct {
	data    []byte
	reading bool
	text    string // a copy of the data from the first text on, which all the texts share
}

// Decode reads data into v, which keeps no reference to it.
func Decode(data []byte, v Value) {
	c, _ := readers.Get().(*Codec)
	*c = Codec{data: data, reading: true}
	v.Code(c)
	*c = Codec{}
	readers.Put(c)
}

// A Codec escapes to the heap through [Value.Code], so they are pooled. A writer keeps its buffer, so
// that encoding a value allocates only the result.
var readers, writers = sync.Pool{New: newCodec}, sync.Pool{New: newCodec}

func newCodec() any { return new(Codec) }

func encode(v Value) []byte {
	c, _ := writers.Get().(*Codec)
	defer writers.Put(c)
	c.data = c.data[:0]
	v.Code(c)
	return bytes.Clone(c.data)
}

// Ints codes numbers.
func (c *Codec) Ints(fields ...*int64) {
	data := c.data
	for _, n := range fields {
		if !c.reading {
			data = binary.AppendVarint(data, *n)
			continue
		}
		value, size := binary.Varint(data)
		*n, data = value, data[size:]
	}
	c.data = data
}

// Bools codes flags.
func (c *Codec) Bools(fields ...*bool) {
	for _, b := range fields {
		var n int64
		if *b {
			n = 1
		}
		c.Ints(&n)
		*b = n == 1
	}
}

// Fixed codes bytes whose length the reader knows.
func (c *Codec) Fixed(b []byte) {
	if c.reading {
		c.data = c.data[copy(b, c.data):]
	} else {
		c.data = append(c.data, b...)
	}
}

// Texts codes strings.
func Texts[S ~string](c *Codec, fields ...*S) {
	for _, s := range fields {
		size := int64(len(*s))
		c.Ints(&size)
		if !c.reading {
			c.data = append(c.data, *s...)
			continue
		}
		if c.text == "" {
			c.text = string(c.data)
		}
		*s, c.data = S(c.text[len(c.text)-len(c.data):][:size]), c.data[size:]
	}
}

// List codes a slice, each element through code.
func List[S ~[]E, E any](c *Codec, list *S, code func(*E)) {
	size := int64(len(*list))
	c.Ints(&size)
	if c.reading {
		*list = nil
		if size > 0 {
			*list = make(S, size)
		}
	}
	for i := range *list {
		code(&(*list)[i])
	}
}
