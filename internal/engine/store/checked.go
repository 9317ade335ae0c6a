package store

import (
	"bytes"

	"github.com/irin/irin/internal/rules/record"
)

// checked remembers the last directives that this process checked. A server sees each one come
// back within moments, to be claimed and then acked, and decoding it and verifying it again would
// be a quarter of the time under the lock. The line is still read and held to its hash each time,
// and the answer is used only for the very bytes that were checked.
type checked map[int64]checkedBody

type checkedBody struct {
	data []byte
	body record.Body
}

const (
	checkedSlots   = 1024
	checkedLargest = 8 << 10
)

func (c checked) note(seq int64, data []byte, body record.Body) {
	if _, ok := body.(*record.Directive); ok && len(data) <= checkedLargest {
		c[seq%checkedSlots] = checkedBody{data, body}
	}
}

// find returns the directive that data encodes, or nil if it is not remembered.
func (c checked) find(seq int64, data []byte) record.Body {
	if known := c[seq%checkedSlots]; bytes.Equal(known.data, data) {
		return known.body
	}
	return nil
}
