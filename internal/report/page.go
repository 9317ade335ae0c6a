// Package report shows an audit as one HTML page, which runs no script and fetches nothing.
//
// [Take] surveys the state that an audit replayed, and [Page.Write] prints it under the verdict.
package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"time"

	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/verify"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
)

// How much of users' text and files a page shows.
const (
	maxTitle     = 140
	maxText      = 2000
	maxArtifacts = 20
)

// A Page is an audit's verdict, and what the chain holds.
type Page struct {
	Verdict  *verify.Report
	Warnings []string
	Survey   *Survey // nil if the chain does not verify
}

// Write prints the page. It parses the template itself, so that no other command pays for that.
func (p *Page) Write(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		// html/template keeps text from becoming markup, and these two keep it from hiding or reordering.
		"line":  func(s string) string { return text.Clip(text.Line(s), maxTitle) },
		"prose": func(s string) string { return text.Clip(text.Block(s), maxText) },

		"time":     func(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.DateTime) },
		"duration": text.Duration,
		"count":    text.Count[int64],
		"some":     func(all []record.Artifact) []record.Artifact { return all[:min(len(all), maxArtifacts)] },

		"style":     func() template.CSS { return template.CSS(style) }, //nolint:gosec // It is the embedded file.
		"styleHash": func() string { sum := sha256.Sum256([]byte(style)); return base64.StdEncoding.EncodeToString(sum[:]) },
	}).Parse(layout)
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}
