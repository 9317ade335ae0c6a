package outbox

import (
	"slices"

	"github.com/irin/irin/internal/rules/chaintime"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// A Query says which of a tenant's directives or runs to find. What it leaves out rules nothing out.
type Query struct {
	Filter                 // whose topic and statuses are for directives
	Causes  []record.Cause // for runs
	Subject string         // or a folder that has the subject
	Text    string
	Span    *table.Span // of the append, or of the claim
}

// Sifts reports whether the query may have to pass over many entries, and so may stop short.
func (q *Query) Sifts() bool {
	return len(q.Causes) > 0 || q.Subject != "" || q.Text != "" || q.Span != nil
}

// A Chain reads the records that tables were made from.
type Chain interface {
	Records() int64
	TimeOf(seq int64) (int64, error)
	Body(seq int64) (record.Body, error)
	// HasText reports whether a report that is a file has the query's text.
	HasText(report record.File) bool
}

// A query stops once it has made this effort, which takes about 10 ms, so that it never holds a store for long.
const (
	maxEffort = 60_000

	entryEffort    = 1  // the next entry of a scan
	seekEffort     = 10 // the first
	lineEffort     = 50 // a record from the chain
	bytesPerEffort = 16 // of such a record's texts
)

// A sieve is one condition of a query. It returns top if that seq meets the condition. Otherwise it returns a lower
// seq, such that none in between does, or 0 if none is left.
type sieve func(top int64) int64

// A sifter finds the seqs that all its sieves pass. Each sieve skips ahead for the others, so a query costs
// about as much as its narrowest condition.
type sifter struct {
	Query
	t      table.Tables
	chain  Chain
	sought []byte
	effort int // that is left
	err    error
}

func newSifter(t table.Tables, chain Chain, q Query) *sifter {
	return &sifter{Query: q, t: t, chain: chain, sought: fold(nil, q.Text), effort: maxEffort}
}

// sift returns up to limit seqs below before, highest first. If it stops short, rest is the next call's before.
func (s *sifter) sift(sieves []sieve, before int64, limit int) (found []int64, rest int64) {
	if s.Span != nil {
		sieves = slices.Insert(sieves, 0, s.inSpan())
	}
	for top := min(before, s.chain.Records()) - 1; top > 0 && len(found) < limit && s.err == nil; {
		if s.effort <= 0 {
			return found, top + 1
		}
		next := top
		for i := 0; i < len(sieves) && next == top; i++ {
			s.effort -= seekEffort
			next = sieves[i](top)
		}
		if next == top {
			found, next = append(found, top), top-1
		}
		top = next
	}
	return found, 0
}

// inSpan passes the records that were written in the query's span.
func (s *sifter) inSpan() sieve {
	timeOf := func(seq int64) int64 {
		at, err := s.chain.TimeOf(seq)
		if s.effort -= lineEffort; err != nil {
			s.err = err
		}
		return at
	}
	first, last := s.chain.Records(), int64(0)
	return func(top int64) int64 {
		if top < first {
			first, last = chaintime.Within(s.t, *s.Span, top, timeOf)
		}
		return min(top, last)
	}
}

// ofCauses passes the runs that ended for one of the query's causes.
func (s *sifter) ofCauses(top int64) (highest int64) {
	for _, cause := range s.Causes {
		s.effort -= seekEffort
		highest = max(highest, causeList(s.Tenant, cause).Floor(s.t, top))
	}
	return highest
}

// anyRun passes the tenant's runs.
func (s *sifter) anyRun(top int64) int64 {
	list := runOrder.Key().Text(s.Tenant)
	for key := range s.t.Scan(list, list.Desc(top)) {
		return key.DescAt(2)
	}
	return 0
}

// Sift returns up to limit directives that are older than before, newest first. If it stops short of both the
// limit and the end, rest is the before at which to go on.
func Sift(t table.Tables, chain Chain, q Query, before int64, limit int, now int64) (seqs []int64, rest int64, err error) {
	if !q.Sifts() {
		return List(t, q.Filter, before, limit, now), 0, nil
	}
	s := newSifter(t, chain, q)
	var sieves []sieve
	if q.Subject != "" {
		sieves = append(sieves, s.ofSubject(bySubject, func(seq int64) int64 { return seq }))
	}
	if q.Topic != "" || len(q.Statuses) < len(record.Statuses()) || q.Subject+q.Text == "" {
		sieves = append(sieves, func(top int64) int64 {
			s.effort -= seekEffort * len(q.Statuses)
			return slices.Max(append(List(t, q.Filter, top+1, 1, now), 0))
		})
	}
	if q.Text != "" {
		sieves = append(sieves, s.directivesWithText)
	}
	seqs, rest = s.sift(sieves, before, limit)
	return seqs, rest, s.err
}

// SiftRuns is [Sift] for runs, which go by the seqs of their claims.
func SiftRuns(t table.Tables, chain Chain, q Query, before int64, limit int) (runs []RunRef, rest int64, err error) {
	if !q.Sifts() {
		return Runs(t, q.Tenant, before, limit), 0, nil
	}
	s, runAt := newSifter(t, chain, q), func(claim int64) RunRef { return Runs(t, q.Tenant, claim+1, 1)[0] }
	var sieves []sieve
	if q.Subject != "" {
		sieves = append(sieves, s.ofSubject(runsBySubject, func(claim int64) int64 { return runAt(claim).Seq }))
	}
	if len(q.Causes) > 0 {
		sieves = append(sieves, s.ofCauses)
	}
	if q.Text != "" {
		sieves = append(sieves, s.runsWithText)
	} else {
		sieves = append(sieves, s.anyRun)
	}
	claims, rest := s.sift(sieves, before, limit)
	for _, claim := range claims {
		runs = append(runs, runAt(claim))
	}
	return runs, rest, s.err
}
