// Package gitindex reads and writes git's index, which lists the tracked files of a work tree. It
// reads versions 2 to 4 of gitformat-index(5), split or not, and any input is safe.
package gitindex

import (
	"bytes"
	"crypto"
	_ "crypto/sha1" //nolint:gosec // git's format
	_ "crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
)

// MaxSize bounds an index file, and also the paths in it, which version 4 compresses.
const MaxSize = 256 << 20

const (
	statSize = 40 // the bytes of an entry before its object's name

	extendedFlag = 0x4000
	lengthMask   = 0x0fff

	skipWorktree = 0x4000
	intentToAdd  = 0x2000
)

var errDamaged = errors.New("git's index is damaged, or of an unknown version")

// An Index is a list of entries in the order of their paths.
type Index struct {
	hash       crypto.Hash
	entries    []entry
	extensions []byte // those that stay true in a copy of the work tree
}

type entry struct {
	fixed           []byte // the file's status and its object's name
	flags, extended uint16
	path            string
}

// Read reads the index of a repository whose objects are named by hash. open returns a file of the git folder.
func Read(hash crypto.Hash, open func(name string) ([]byte, error)) (*Index, error) {
	data, err := open("index")
	if err != nil {
		return nil, err
	}
	index, link, err := parse(hash, data)
	if err != nil || len(link) <= hash.Size() {
		return index, err
	}
	if data, err = open("sharedindex." + hex.EncodeToString(link[:hash.Size()])); err != nil {
		return nil, errDamaged
	}
	shared, _, err := parse(hash, data)
	if err != nil {
		return nil, err
	}
	return index, index.merge(shared.entries, &cursor{rest: link[hash.Size():]})
}

// parse also returns the extension that links a split index to its shared part.
func parse(hash crypto.Hash, data []byte) (index *Index, link []byte, err error) {
	c := &cursor{rest: data[:max(0, len(data)-hash.Size())]}
	magic, version, count := string(c.bytes(4)), c.number(4), c.number(4)
	if magic != "DIRC" || version < 2 || version > 4 {
		return nil, nil, errDamaged
	}
	index = &Index{hash: hash}
	previous, room := "", MaxSize
	for ; count > 0 && !c.failed; count-- {
		before := len(c.rest)
		e := entry{fixed: c.bytes(uint64(statSize + hash.Size())), flags: uint16(c.number(2))}
		if e.flags&extendedFlag != 0 {
			e.extended = uint16(c.number(2))
		}
		if version == 4 {
			e.path = previous[:len(previous)-min(len(previous), c.varint())] + c.text()
		} else {
			e.path = c.text()
			c.bytes(uint64(len(c.rest)-before) & 7)
		}
		if room -= len(e.path); room < 0 {
			return nil, nil, errDamaged
		}
		index.entries, previous = append(index.entries, e), e.path
	}
	for len(c.rest) > 0 && !c.failed {
		whole := c.rest
		name, body := string(c.bytes(4)), c.bytes(c.number(4))
		switch name {
		case "link":
			link = body
		case "TREE", "REUC", "sdir":
			index.extensions = append(index.extensions, whole[:len(whole)-len(c.rest)]...)
		}
	}
	if c.failed {
		return nil, nil, errDamaged
	}
	return index, link, nil
}

// merge completes a split index. Its first entries replace some of the shared ones, and the rest are new.
func (x *Index) merge(shared []entry, bitmaps *cursor) error {
	deleted, replaced := bitmaps.bitmap(len(shared)), bitmaps.bitmap(len(shared))
	var merged []entry
	for i, e := range shared {
		if replaced[i] && len(x.entries) > 0 {
			x.entries[0].path = e.path
			e, x.entries = x.entries[0], x.entries[1:]
		}
		if !deleted[i] {
			merged = append(merged, e)
		}
	}
	x.entries = append(merged, x.entries...)
	slices.SortStableFunc(x.entries, func(a, b entry) int { return strings.Compare(a.path, b.path) })
	if bitmaps.failed {
		return errDamaged
	}
	return nil
}

// Tracks reports whether path is in the index, or for a folder, anything under it. A nil index is empty.
func (x *Index) Tracks(path string, isDir bool) bool {
	if x == nil {
		return false
	}
	find := func(path string) (int, bool) {
		return slices.BinarySearchFunc(x.entries, path, func(e entry, path string) int { return strings.Compare(e.path, path) })
	}
	if _, found := find(path); found || !isDir {
		return found
	}
	i, _ := find(path + "/")
	return i < len(x.entries) && strings.HasPrefix(x.entries[i].path, path+"/")
}

// Encode returns the index as a file. Git will not miss the paths that are said to be absent from the work tree.
func (x *Index) Encode(absent func(path string) bool) []byte {
	out, count := []byte("DIRC\x00\x00\x00\x03size"), uint32(0)
	for _, e := range x.entries {
		if absent(e.path) {
			if e.extended&intentToAdd != 0 {
				continue
			}
			e.flags, e.extended = e.flags|extendedFlag, e.extended|skipWorktree
		}
		start := len(out)
		out = binary.BigEndian.AppendUint16(append(out, e.fixed...), e.flags&^lengthMask|uint16(min(len(e.path), lengthMask)))
		if e.flags&extendedFlag != 0 {
			out = binary.BigEndian.AppendUint16(out, e.extended)
		}
		out = append(out, e.path...)
		out = append(out, make([]byte, 8-(len(out)-start)%8)...)
		count++
	}
	binary.BigEndian.PutUint32(out[8:], count)
	out = append(out, x.extensions...)
	sum := x.hash.New()
	sum.Write(out)
	return sum.Sum(out)
}

// A cursor reads fields. Past the end it returns zeros, and notes that it failed.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) bytes(n uint64) (field []byte) {
	if n > uint64(len(c.rest)) {
		c.rest, c.failed = nil, true
		return nil
	}
	field, c.rest = c.rest[:n], c.rest[n:]
	return field
}

func (c *cursor) number(size uint64) (n uint64) {
	for _, b := range c.bytes(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

// text reads a string that ends in NUL.
func (c *cursor) text() string {
	text := string(c.bytes(uint64(bytes.IndexByte(c.rest, 0))))
	c.bytes(1)
	return text
}

// varint reads git's own form of a number, in which each further byte also adds one.
func (c *cursor) varint() int {
	b := c.number(1)
	n := b & 127
	for b&128 != 0 && n < MaxSize {
		b = c.number(1)
		n = (n+1)<<7 | b&127
	}
	return int(n)
}

// bitmap reads the first size bits of an EWAH bitmap: runs of equal words, each followed by literal words.
func (c *cursor) bitmap(size int) []bool {
	c.number(4)
	words := cursor{rest: c.bytes(8 * c.number(4))}
	c.number(4)
	bits := make([]bool, 0, size)
	for len(words.rest) > 0 {
		marker := words.number(8)
		for run := (marker >> 1 & (1<<32 - 1)) * 64; run > 0 && len(bits) < size; run-- {
			bits = append(bits, marker&1 != 0)
		}
		for literals := marker >> 33; literals > 0 && !words.failed; literals-- {
			word := words.number(8)
			for i := 0; i < 64 && len(bits) < size; i++ {
				bits = append(bits, word>>i&1 != 0)
			}
		}
	}
	return bits[:size]
}
