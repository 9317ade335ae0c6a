// Package report shows an audit as one HTML page, which runs no script and fetches nothing.
//
// [Take] gathers the inbox, counts and the newest rows from the tables that an audit replayed, and [Page.Write]
// prints them under the audit's result.
package report

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/verify"
)

var (
	//go:embed *.html
	templates embed.FS
	//go:embed page.css
	style string
)

// How much of users' text and files a page shows.
const (
	maxTitle     = 140
	maxRemark    = 400 // of a message, or of a change
	maxText      = 2000
	maxArtifacts = 20
)

// A Page is an audit's verdict, and what the chain holds.
type Page struct {
	Verdict   *verify.Report
	Warnings  []string
	Links     text.Fields // to the logs before and after it
	Witnessed text.Fields // who saw which records, by when
	Survey    *Survey     // nil if the chain does not verify
}

// Write prints the page. It parses the template itself, so that no other command pays for that.
func (p *Page) Write(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		// html/template escapes markup. These three also escape characters that would hide or reorder text.
		"line":   func(s string) string { return text.Clip(text.Line(s), maxTitle) },
		"remark": func(s string) string { return text.Clip(text.Line(s), maxRemark) },
		"prose":  func(s string) string { return text.Clip(text.Block(s), maxText) },

		"time":     func(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.DateTime) },
		"duration": text.Duration,
		"count":    text.Count[int64],
		"facts":    runFacts,
		"fields":   func(f text.Fields) []fact { return factsOf(&f) },
		"items":    CountItems,
		"leftOut":  LeftOut,
		"standing": Standing,
		"linked":   func(id directive.ID, words string) link { return link{id, words, p.Survey.Details(id)} },
		"gone":     func(file record.File) string { return p.Survey.dropped[file.SHA256] },
		"deed":     DescribeDeed,
		"split":    strings.Split,
		"some":     func(all []record.Artifact) []record.Artifact { return all[:min(len(all), maxArtifacts)] },

		"style":     func() template.CSS { return template.CSS(style) }, //nolint:gosec // It is the embedded file.
		"styleHash": func() string { sum := sha256.Sum256([]byte(style)); return base64.StdEncoding.EncodeToString(sum[:]) },
	}).ParseFS(templates, "*.html")
	if err != nil {
		return err
	}
	return t.ExecuteTemplate(w, "page.html", p)
}

// A link is words about a directive, which lead to it if the page shows it.
type link struct {
	ID    directive.ID
	Words string
	Shown bool
}

// A tally counts by name.
type tally[Name ~string] map[Name]int64

// A Bar is one line of a chart. Sizes in charts are SVG percentages, since the page's content
// security policy allows no style attribute.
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

// Timeline lays out the newest runs. There must be at least one.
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
