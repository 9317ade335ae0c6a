package table

import (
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

	key, buffer []byte
}

// Decode reads data into v, which keeps no reference to it.
func Decode(data []byte, v Value) {
	c := borrow()
	c.decode(data, v)
	codecs.Put(c)
}

// What is passed to an interface's method escapes to the heap. So a Codec is pooled, and lends its buffers: a key
// that is copied to one can be built on the stack, and encoding a value allocates nothing.
var codecs = sync.Pool{New: func() any { return new(Codec) }}

func borrow() *Codec {
	c, _ := codecs.Get().(*Codec)
	return c
}

// lend returns a copy of a key, which lasts until the Codec is put back.
func (c *Codec) lend(key Key) Key {
	c.key = append(c.key[:0], key...)
	return c.key
}

func (c *Codec) decode(data []byte, v Value) {
	c.data, c.reading = data, true
	v.Code(c)
	c.data, c.text = nil, ""
}

func (c *Codec) encode(v Value) []byte {
	c.data, c.reading = c.buffer[:0], false
	v.Code(c)
	c.buffer = c.data
	return c.data
}

// Ints codes numbers.
func (c *Codec) Ints(fields ...*int64) {
	data := c.data
	if c.reading {
		for _, n := range fields {
			*n, data = readInt(data)
		}
	} else {
		for _, n := range fields {
			data = binary.AppendVarint(data, *n)
		}
	}
	c.data = data
}

func readInt(data []byte) (n int64, rest []byte) {
	n, size := binary.Varint(data)
	return n, data[size:]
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
	data := c.data
	for _, s := range fields {
		if !c.reading {
			data = append(binary.AppendVarint(data, int64(len(*s))), *s...)
			continue
		}
		size, rest := readInt(data)
		if c.text == "" {
			c.text = string(rest)
		}
		*s, data = S(c.text[len(c.text)-len(rest):][:size]), rest[size:]
	}
	c.data = data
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
