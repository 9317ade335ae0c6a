package gitpatch

import (
	"bytes"
	"encoding/binary"
	"io"
)

// A Delta builds new content from literal bytes and pieces of the old. See gitformat-pack(5).
type Delta struct {
	steps []byte
	size  int
}

const (
	copyStep   = 0xff // followed by all four bytes of an offset, and all three of a length
	maxCopy    = 1<<24 - 1
	maxLiteral = 0x7f
)

// Insert adds literal bytes.
func (d *Delta) Insert(literal []byte) {
	for d.size += len(literal); len(literal) > 0; {
		n := min(len(literal), maxLiteral)
		d.steps, literal = append(append(d.steps, byte(n)), literal[:n]...), literal[n:]
	}
}

// Copy adds a piece from the first 4 GiB of the old content.
func (d *Delta) Copy(offset, length int) {
	for d.size += length; length > 0; {
		n := min(length, maxCopy)
		d.steps = append(binary.LittleEndian.AppendUint32(append(d.steps, copyStep), uint32(offset)), byte(n), byte(n>>8), byte(n>>16))
		offset, length = offset+n, length-n
	}
}

// Delta returns a binary entry of at most limit bytes, for old content of the given size.
func (h Header) Delta(d *Delta, oldSize, limit int) ([]byte, error) {
	sizes := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(oldSize)), uint64(d.size))
	return h.binary(deltaStart, io.MultiReader(bytes.NewReader(sizes), bytes.NewReader(d.steps)), int64(len(sizes)+len(d.steps)), limit)
}

// Rebuild returns the new content of an entry that is a delta, if that has at most limit bytes. Check its ID.
func (e Entry) Rebuild(old []byte, limit int) (out []byte, err error) {
	content, err := e.Content()
	if err != nil {
		return nil, err
	}
	steps, err := io.ReadAll(io.LimitReader(content, min(e.Size, 2*int64(limit))))
	if err != nil {
		return nil, err
	}
	for range 2 { // the sizes, for which the IDs vouch
		_, n := binary.Uvarint(steps)
		steps = steps[max(n, 0):]
	}
	for len(steps) > 0 {
		var piece []byte
		switch step := int(steps[0]); {
		case step == copyStep && len(steps) >= 8:
			offset, length := int64(binary.LittleEndian.Uint32(steps[1:])), int64(binary.LittleEndian.Uint32(steps[4:])>>8)
			if offset+length > int64(len(old)) {
				return nil, ErrConflict
			}
			piece, steps = old[offset:offset+length], steps[8:]
		case step <= maxLiteral && step < len(steps):
			piece, steps = steps[1:1+step], steps[1+step:]
		default:
			return nil, errMalformed
		}
		if len(out)+len(piece) > limit {
			return nil, ErrTooLarge
		}
		out = append(out, piece...)
	}
	return out, nil
}
