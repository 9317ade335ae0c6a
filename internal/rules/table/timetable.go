package table

import (
	"bytes"
	"math"
)

// A Timetable is an ordered list in which each entry is valid for a span of time. It can be asked about
// any moment without being updated, so it costs nothing when a million entries expire.
//
// A key is a rank, which may be empty, followed by a number. Keys with a common prefix form a block, and
// blocks nest. Each block stores a summary with bounds on its entries' spans, which lets a search skip
// it. Adding an entry widens the bounds, but removing one does not narrow them. When loose bounds send a
// search into a block that has no match, the search recomputes that summary, so a query may write to the
// tables.
//
//	prefix, the length of the enclosing block's key, key or the start of it → Span or summary
type Timetable struct {
	Prefix Key
	// UsualRank is the rank that most keys have. Those keys are nested two blocks deep. Any other key
	// has one more level for each byte of its rank, so no block has many parts even with a million
	// ranks.
	UsualRank Key
}

// A Span is the time from From on, and before Until.
type Span struct{ From, Until int64 }

// Code implements [Value].
func (s *Span) Code(c *Codec) { c.Ints(&s.From, &s.Until) }

// A block is the entries whose keys begin with its own. The zero block is the whole list.
type block struct {
	key   []byte
	outer int // the length of the enclosing block's key
}

func (l Timetable) isEntry(b block) bool { return len(b.key) == len(l.UsualRank)+8 }

// inner returns the part of b that holds a key.
func (l Timetable) inner(b block, key Key) block {
	size := len(b.key) + 1
	if size >= len(l.UsualRank) || bytes.HasPrefix(key, l.UsualRank) {
		size = max(size, len(key)-2)
	}
	return block{key: key[:size], outer: len(b.key)}
}

func (l Timetable) key(b block) Key {
	return append(append(append(make(Key, 0, len(l.Prefix)+1+len(b.key)), l.Prefix...), byte(b.outer)), b.key...)
}

// Add lists a key that is not there.
func (l Timetable) Add(t Tables, key Key, span Span) {
	Save(t, l.amend(t, key, func(s *summary) { s.add(span) }), &span)
}

// Remove takes out a key that was added with the span.
func (l Timetable) Remove(t Tables, key Key, span Span) {
	t.Delete(l.amend(t, key, func(s *summary) { s.remove(span) }))
}

// amend changes the summary of each block that holds a key, and returns where its entry is.
func (l Timetable) amend(t Tables, key Key, change func(*summary)) Key {
	b, s := l.inner(block{}, key), new(summary)
	for ; !l.isEntry(b); b = l.inner(b, key) {
		at := l.key(b)
		if !Load(t, at, s) {
			*s = summary{}
		}
		if change(s); s.size == 0 {
			t.Delete(at)
		} else {
			Save(t, at, s)
		}
	}
	return l.key(b)
}

// Holding returns up to limit keys whose spans have not ended at now, and begin no later than soon. It
// starts at the key from, which must be nil if the list has ranks.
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

// EndingBetween returns up to limit keys whose spans have not ended at now, but will have by then.
func (l Timetable) EndingBetween(t Tables, now, then int64, limit int) []Key {
	return l.find(t, nil, limit, now, func(s summary) bool { return s.mayHold(now, math.MaxInt64) && s.mayHaveEnded(then) })
}

// CountEnded returns how many spans have ended by now.
func (l Timetable) CountEnded(t Tables, now int64) int64 {
	return l.summarize(t, block{}, now).ended
}

// parts yields what a block is made of, from the part that holds from.
func (l Timetable) parts(t Tables, b block, from Key, yield func(block, summary) bool) {
	var start Key
	if from != nil && bytes.HasPrefix(from, b.key) {
		start = l.key(l.inner(b, from))
	}
	s, span := new(summary), new(Span)
	for key, data := range t.Scan(l.key(block{key: b.key, outer: len(b.key)}), start) {
		part := block{key: key[len(l.Prefix)+1:], outer: len(b.key)}
		if l.isEntry(part) {
			Decode(data, span)
			*s = summaryOf(*span)
		} else {
			Decode(data, s)
		}
		if !yield(part, *s) {
			return
		}
	}
}

// find returns the keys whose spans are wanted. For a block, wanted may wrongly say yes; for the summary
// of a single span it must be exact.
func (l Timetable) find(t Tables, from Key, limit int, now int64, wanted func(summary) bool) (found []Key) {
	var misleading []block
	var search func(block)
	search = func(b block) {
		l.parts(t, b, from, func(part block, s summary) bool {
			if !wanted(s) {
				return true
			}
			part.key = bytes.Clone(part.key)
			if l.isEntry(part) {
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
	search(block{})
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
			unsure = append(unsure, block{key: bytes.Clone(part.key), outer: part.outer})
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

// A summary describes a set of spans. Those that had ended by the moment past are only counted, so that
// they do not widen the bounds of the rest. The counts are exact, but the bounds may be too wide.
type summary struct {
	size  int64
	ended int64 // how many end at or before past
	past  int64
	// Of the other spans, undelayed counts those that begin at 0; the rest begin at or after from. All
	// of them end between soonest and latest.
	undelayed, from, soonest, latest int64
}

func (s *summary) Code(c *Codec) {
	c.Ints(&s.size, &s.ended, &s.past, &s.undelayed, &s.from, &s.soonest, &s.latest)
}

func summaryOf(span Span) summary {
	if span.From == 0 {
		return summary{size: 1, undelayed: 1, from: math.MaxInt64, soonest: span.Until, latest: span.Until}
	}
	return summary{size: 1, from: span.From, soonest: span.Until, latest: span.Until}
}

func (s *summary) allEnded() bool { return s.ended == s.size }

func (s *summary) add(span Span) {
	if span.Until <= s.past {
		s.size, s.ended = s.size+1, s.ended+1
	} else {
		s.join(summaryOf(span))
	}
}

func (s *summary) remove(span Span) {
	if s.size--; span.Until <= s.past {
		s.ended--
	} else if span.From == 0 {
		s.undelayed--
	}
}

// join adds another summary to s. Every ended span of either must end before every unended span of both.
func (s *summary) join(other summary) {
	switch {
	case other.allEnded():
	case s.allEnded():
		s.from, s.soonest, s.latest = other.from, other.soonest, other.latest
	default:
		s.from, s.soonest, s.latest = min(s.from, other.from), min(s.soonest, other.soonest), max(s.latest, other.latest)
	}
	s.size, s.ended, s.undelayed = s.size+other.size, s.ended+other.ended, s.undelayed+other.undelayed
	s.past = max(s.past, other.past)
}

// at returns the summary with its ended spans counted as of now. It reports false if the bounds are too
// wide to tell.
func (s *summary) at(now int64) (summary, bool) {
	switch {
	case now < s.past:
		return summary{}, false
	case s.allEnded() || now < s.soonest:
		return *s, true
	}
	return summary{size: s.size, ended: s.size, past: s.latest}, now >= s.latest
}

func (s *summary) mayHold(now, soon int64) bool {
	return s.ended > 0 && now < s.past || !s.allEnded() && (s.undelayed > 0 || s.from <= soon) && now < s.latest
}

func (s *summary) mayHaveEnded(now int64) bool {
	return s.ended > 0 || !s.allEnded() && s.soonest <= now
}
