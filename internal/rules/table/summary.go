package table

import "math"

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
