package table

import (
	"bytes"
	"math"
	"slices"
)

// A Timetable is the key prefix of an ordered list whose entries each hold for a span of time. It
// answers for any moment without being changed, so a million entries end at no cost.
//
// Keys end in a number. Those that differ only in its last byte form a block, 256 blocks form a
// larger one, and each block has a summary by which a search can pass over it. Summaries are widened
// at once and narrowed only by a search that they misled, which is why questions may write.
//
//	prefix, 0, key            → Span
//	prefix, 1, key less 1 byte → summary
//	prefix, 2, key less 2     → summary
type Timetable Key

const topLevel = 2

// A Span is the time from From on, and before Until.
type Span struct{ From, Until int64 }

// Code implements [Value].
func (s *Span) Code(c *Codec) { c.Ints(&s.From, &s.Until) }

// A block is an entry, at level 0, or the entries whose keys begin with its own.
type block struct {
	level byte
	key   []byte
}

func (l Timetable) key(b block) Key {
	return append(append(append(make(Key, 0, len(l)+1+len(b.key)), l...), b.level), b.key...)
}

// Add lists a key that is not there.
func (l Timetable) Add(t Tables, key Key, span Span) {
	Save(t, l.key(block{0, key}), &span)
	l.amend(t, key, func(s *summary) { s.add(span) })
}

// Remove takes out a key that was added with the span.
func (l Timetable) Remove(t Tables, key Key, span Span) {
	t.Delete(l.key(block{0, key}))
	l.amend(t, key, func(s *summary) { s.remove(span) })
}

func (l Timetable) amend(t Tables, key Key, change func(*summary)) {
	s := new(summary)
	for level := byte(1); level <= topLevel; level++ {
		at := l.key(block{level, key[:len(key)-int(level)]})
		if !Load(t, at, s) {
			*s = summary{}
		}
		if change(s); s.size == 0 {
			t.Delete(at)
		} else {
			Save(t, at, s)
		}
	}
}

// Holding returns up to limit keys, starting at from, whose spans hold at now or begin by soon.
func (l Timetable) Holding(t Tables, from Key, limit int, now, soon int64) []Key {
	return l.find(t, from, limit, now, func(s summary) bool { return s.mayHold(now, soon) })
}

// Unended is [Timetable.Holding] for spans that begin at any time.
func (l Timetable) Unended(t Tables, from Key, limit int, now int64) []Key {
	return l.Holding(t, from, limit, now, math.MaxInt64)
}

// Ended returns up to limit keys, starting at from, whose spans have ended by now.
func (l Timetable) Ended(t Tables, from Key, limit int, now int64) []Key {
	return l.find(t, from, limit, now, func(s summary) bool { return s.mayHaveEnded(now) })
}

// CountEnded returns how many spans have ended by now.
func (l Timetable) CountEnded(t Tables, now int64) int64 {
	return l.summarize(t, block{level: topLevel + 1}, now).ended
}

// parts yields what a block is made of, from the part that holds from.
func (l Timetable) parts(t Tables, b block, from Key, yield func(block, summary) bool) {
	level := b.level - 1
	var start Key
	if from != nil && bytes.HasPrefix(from, b.key) {
		start = l.key(block{level, from[:len(from)-int(level)]})
	}
	s, span := new(summary), new(Span)
	for key, data := range t.Scan(l.key(block{level, b.key}), start) {
		if level > 0 {
			Decode(data, s)
		} else {
			Decode(data, span)
			*s = summaryOf(*span)
		}
		if !yield(block{level, key[len(l)+1:]}, *s) {
			return
		}
	}
}

// find relies on wanted being exact for the summary of one span.
func (l Timetable) find(t Tables, from Key, limit int, now int64, wanted func(summary) bool) (found []Key) {
	var misleading []block
	var search func(block)
	search = func(b block) {
		l.parts(t, b, from, func(part block, s summary) bool {
			if !wanted(s) {
				return true
			}
			part.key = bytes.Clone(part.key)
			if part.level == 0 {
				found = append(found, part.key)
				return len(found) < limit
			}
			before := len(found)
			if search(part); len(found) == before && !bytes.HasPrefix(from, part.key) {
				misleading = append(misleading, part)
			}
			return len(found) < limit
		})
	}
	search(block{level: topLevel + 1})
	for _, b := range misleading {
		l.narrow(t, b, now)
	}
	return found
}

// summarize sums up a block's parts as they stand at now.
func (l Timetable) summarize(t Tables, b block, now int64) (sum summary) {
	var unsure []block
	l.parts(t, b, nil, func(part block, s summary) bool {
		if known, ok := s.at(now); ok {
			sum.join(known)
		} else {
			unsure = append(unsure, block{part.level, slices.Clone(part.key)})
		}
		return true
	})
	for _, part := range unsure {
		sum.join(l.narrow(t, part, now))
	}
	return sum
}

func (l Timetable) narrow(t Tables, b block, now int64) summary {
	s := l.summarize(t, b, now)
	Save(t, l.key(b), &s)
	return s
}
