package main

import (
	"strconv"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/rules/docs"
)

var docCommand = &command{
	Name:    "doc",
	Summary: "keep a tenant's plan, roadmap and progress, which hands can read",
	Sub: []*command{{
		Name:    "put",
		Args:    "NAME [FILE]",
		Summary: "add a version of plan, roadmap or progress",
		Example: "irin doc put plan plan.md",
		Run: connected(func(s *session) error {
			content, err := s.readText(s.Arg(1), docs.MaxText)
			if err != nil {
				return err
			}
			doc, err := client.PutDoc.Do(s.Ctx, s.ops, client.PutDocRequest{Scope: s.scope(), Name: s.Arg(0), Text: content})
			if err != nil {
				return err
			}
			return s.say(doc, "%s is at version %d", doc.Name, doc.Version)
		}),
	}, {
		Name:    "show",
		Args:    "NAME",
		Summary: "print a document, or all that is approved in identity or recall",
		Example: "irin doc show progress",
		Flags:   []flag{{Name: "version", Kind: cmdline.Number, Usage: "version `N`; else the latest"}},
		Run: connected(func(s *session) error {
			if err := s.positive("version"); err != nil {
				return err
			}
			doc, err := client.ShowDoc.Do(s.Ctx, s.ops, client.DocRequest{Scope: s.scope(), Name: s.Arg(0), Version: s.Number("version")})
			if err != nil {
				return err
			}
			return s.showDoc(doc)
		}),
	}, {
		Name:    "log",
		Args:    "NAME",
		Summary: "list a document's versions, newest first",
		Example: "irin doc log progress",
		Flags:   pageFlags,
		Run: connected(func(s *session) error {
			return versionColumns.printPages(s, func(page client.Page) (client.List[client.Doc], error) {
				return client.ListDocVersions.Do(s.Ctx, s.ops, client.DocLogRequest{Scope: s.scope(), Page: page, Name: s.Arg(0)})
			})
		}),
	}},
}

var versionColumns = columns[client.Doc]{"VERSION,WRITTEN,BY,BYTES", func(d client.Doc) []string {
	by := "the operator"
	if d.By != nil {
		by = "the hand of " + d.By.String()
	}
	return []string{strconv.FormatInt(d.Version, 10), text.Time(d.AtMS), by, strconv.FormatInt(d.File.Size, 10)}
}}

func (s *session) showDoc(doc client.Doc) error {
	if s.On("json") || doc.Text == nil {
		return s.JSON(doc)
	}
	return s.raw(strings.NewReader(*doc.Text))
}
