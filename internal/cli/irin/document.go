package irin

import (
	"strconv"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/docs"
)

var (
	docVersionFlag   = &cmdline.Number{Name: "version", Positive: true, Usage: "print version `N`; else the latest"}
	memoryStatusFlag = &cmdline.String{Name: "status", Default: client.Pending, Usage: "those with this `STATUS`: pending, approved or rejected"}
)

var docCommand = &command{
	Use:     "doc",
	Summary: "keep the plan, roadmap and progress documents that workers read",
	Sub: []*command{{
		Use:     "put NAME [FILE]",
		Summary: "add a version of plan, roadmap or progress",
		Example: "irin doc put plan plan.md",
		Hints:   hints{fault.OutOfRange: "Put UTF-8 text in plan, roadmap or progress. Identity and recall grow only by `irin hand remember`."},
		Run: connected(func(s *session) error {
			content, err := s.readText(s.Arg(1), docs.MaxText)
			if err != nil {
				return err
			}
			doc, err := client.PutDoc.Do(s.Ctx, s.conn, client.PutDocRequest{Scope: s.scope(), Name: s.Arg(0), Text: content})
			if err != nil {
				return err
			}
			return s.say(doc, "%s is at version %d", doc.Name, doc.Version)
		}),
	}, {
		Use:     "show NAME",
		Summary: "print a document, or all that is approved in identity or recall",
		Example: "irin doc show progress",
		Flags:   []flag{docVersionFlag},
		Run: connected(func(s *session) error {
			doc, err := client.ShowDoc.Do(s.Ctx, s.conn, client.DocRequest{Scope: s.scope(), Name: s.Arg(0), Version: docVersionFlag.Value()})
			if err != nil {
				return err
			}
			return s.showDoc(doc)
		}),
	}, {
		Use:     "log NAME",
		Summary: "list a document's versions, newest first",
		Example: "irin doc log progress",
		Flags:   pageFlags,
		Run: versionColumns.paged(func(s *session, page client.Page) (client.List[client.Doc], error) {
			return client.ListDocVersions.Do(s.Ctx, s.conn, client.DocLogRequest{Scope: s.scope(), Page: page, Name: s.Arg(0)})
		}),
	}},
}

var versionColumns = columns[client.Doc]{"VERSION,WRITTEN,BY,BYTES,HASH", func(d client.Doc) []string {
	by, hash := "the operator", d.File.SHA256.String()[:12]
	if d.Dropped != nil {
		hash = "(dropped)"
	}
	if d.By != nil {
		by = "the hand of " + shortID(*d.By)
	}
	return []string{strconv.FormatInt(d.Version, 10), text.Time(d.AtMS), by, strconv.FormatInt(d.File.Size, 10), hash}
}}

func (s *session) showDoc(doc client.Doc) error {
	if s.WantsJSON() || doc.Text == nil {
		return s.JSON(doc)
	}
	return s.raw(strings.NewReader(*doc.Text))
}

var librarianCommand = &command{
	Use:     "librarian",
	Summary: "approve or reject what workers ask to have remembered",
	Hints:   hints{fault.NotActionable: "`irin librarian list` shows what is pending."},
	Sub: []*command{{
		Use:     "list",
		Summary: "list a tenant's requests, oldest first",
		Flags:   append([]flag{memoryStatusFlag}, pageFlags...),
		Run: memoryColumns.paged(func(s *session, page client.Page) (client.List[client.Memory], error) {
			return client.ListMemories.Do(s.Ctx, s.conn, client.MemoriesRequest{Scope: s.scope(), Page: page, Status: memoryStatusFlag.Value()})
		}),
	}, {
		Use:     "show REQUEST",
		Summary: "show a request, with its text",
		Example: "irin librarian show 57",
		Run: connected(func(s *session) error {
			req, err := s.memoryRequest()
			if err != nil {
				return err
			}
			m, err := client.ShowMemory.Do(s.Ctx, s.conn, req)
			if err != nil {
				return err
			}
			return s.show(m, func(f *text.Fields) {
				f.Add("request", "%d, to %s of %s", m.Request, m.Shelf, m.Tenant)
				f.Add("status", "%s", m.Status)
				f.Add("asked", "%s by the hand of %s", text.Time(m.AtMS), m.Directive)
				f.Add("text", "%s", orDash(m.Text))
			})
		}),
	}, {
		Use:     "approve REQUEST",
		Summary: "approve a request, so that the tenant's workers can read its text",
		Example: "irin librarian approve 57",
		Run:     connected(func(s *session) error { return s.decide(true) }),
	}, {
		Use:     "reject REQUEST",
		Summary: "reject a request and delete its text, even if it was approved",
		Example: "irin librarian reject 57",
		Run:     connected(func(s *session) error { return s.decide(false) }),
	}},
}

var memoryColumns = columns[client.Memory]{"REQUEST,SHELF,STATUS,ASKED,BY THE HAND OF", func(m client.Memory) []string {
	return []string{strconv.FormatInt(m.Request, 10), m.Shelf, m.Status, text.Time(m.AtMS), shortID(m.Directive)}
}}

func (s *session) memoryRequest() (client.MemoryRequest, error) {
	number, err := strconv.ParseInt(s.Arg(0), 10, 64)
	if err != nil {
		return client.MemoryRequest{}, s.Usage("%+q is not a request's number", s.Arg(0))
	}
	return client.MemoryRequest{Scope: s.scope(), Request: number}, nil
}

func (s *session) decide(approve bool) error {
	req, err := s.memoryRequest()
	if err != nil {
		return err
	}
	m, err := client.DecideMemory.Do(s.Ctx, s.conn, client.DecideRequest{MemoryRequest: req, Approve: approve})
	if err != nil {
		return err
	}
	return s.say(m, "request %d is %s", m.Request, m.Status)
}
