package report

import (
	"cmp"
	"fmt"
	"slices"
)

// A tally counts by name.
type tally[Name ~string] map[Name]int64

// A Bar is one line of a chart. Places in charts are SVG percentages, since the page's policy
// allows no style attribute.
type Bar struct {
	Name  string
	Count int64
	Width string
}

// Bars returns the counts, the largest first.
func (t tally[Name]) Bars() (bars []Bar) {
	var total int64
	for _, count := range t {
		total += count
	}
	for name, count := range t {
		bars = append(bars, Bar{Name: string(name), Count: count, Width: percent(count, total)})
	}
	slices.SortFunc(bars, func(a, b Bar) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name)) })
	return bars
}

// A Timeline lays runs along one axis.
type Timeline struct {
	FromMS, ToMS int64
	Spans        []Span
}

// A Span is a run's place on the axis.
type Span struct {
	Run
	From, To string
}

// Timeline returns the newest runs, of which there must be one.
func (v *Survey) Timeline() Timeline {
	t := Timeline{FromMS: v.NewestRuns[len(v.NewestRuns)-1].OpenedAtMS}
	for _, r := range v.NewestRuns {
		t.ToMS = max(t.ToMS, r.OpenedAtMS+r.DurationMS)
	}
	for _, r := range v.NewestRuns {
		from, length := r.OpenedAtMS-t.FromMS, t.ToMS-t.FromMS
		t.Spans = append(t.Spans, Span{Run: r, From: percent(from, length), To: percent(from+r.DurationMS, length)})
	}
	return t
}

func percent(part, whole int64) string {
	return fmt.Sprintf("%.2f%%", 100*float64(part)/float64(max(whole, 1)))
}
