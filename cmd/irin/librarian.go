package main

import (
	"strconv"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
)

var librarianCommand = &command{
	Name:    "librarian",
	Summary: "decide what hands may add to identity and recall",
	Sub: []*command{{
		Name:    "list",
		Summary: "list a tenant's requests, oldest first",
		Example: "irin librarian list",
		Flags: append([]flag{
			{Name: "status", Default: client.Pending, Usage: "those with this `STATUS`: pending, approved or rejected"},
		}, pageFlags...),
		Run: connected(func(s *session) error {
			return memoryColumns.printPages(s, func(page client.Page) (client.List[client.Memory], error) {
				return client.ListMemories.Do(s.Ctx, s.ops, client.MemoriesRequest{Scope: s.scope(), Page: page, Status: s.String("status")})
			})
		}),
	}, {
		Name:    "show",
		Args:    "REQUEST",
		Summary: "show a request, with its text",
		Example: "irin librarian show 57",
		Run:     connected(runLibrarianShow),
	}, {
		Name:    "approve",
		Args:    "REQUEST",
		Summary: "let the tenant's hands read it",
		Example: "irin librarian approve 57",
		Run:     connected(func(s *session) error { return s.rule(true) }),
	}, {
		Name:    "reject",
		Args:    "REQUEST",
		Summary: "delete its text, even if it was approved",
		Example: "irin librarian reject 57",
		Run:     connected(func(s *session) error { return s.rule(false) }),
	}},
}

var memoryColumns = columns[client.Memory]{"REQUEST,SHELF,STATUS,ASKED,BY THE HAND OF", func(m client.Memory) []string {
	return []string{strconv.FormatInt(m.Request, 10), m.Shelf, m.Status, text.Time(m.AtMS), m.Directive.String()}
}}

func (s *session) memoryRequest() (client.MemoryRequest, error) {
	number, err := strconv.ParseInt(s.Arg(0), 10, 64)
	if err != nil {
		return client.MemoryRequest{}, s.Usage("%+.40q is not a request's number", s.Arg(0))
	}
	return client.MemoryRequest{Scope: s.scope(), Request: number}, nil
}

func runLibrarianShow(s *session) error {
	req, err := s.memoryRequest()
	if err != nil {
		return err
	}
	m, err := client.ShowMemory.Do(s.Ctx, s.ops, req)
	if err != nil {
		return err
	}
	return s.show(m, func(f *text.Fields) {
		f.Add("request", "%d, to %s of %s", m.Request, m.Shelf, m.Tenant)
		f.Add("status", "%s", m.Status)
		f.Add("asked", "%s by the hand of %s", text.Time(m.AtMS), m.Directive)
		f.Add("text", "%s", orDash(m.Text))
	})
}

func (s *session) rule(approve bool) error {
	req, err := s.memoryRequest()
	if err != nil {
		return err
	}
	m, err := client.DecideMemory.Do(s.Ctx, s.ops, client.DecideRequest{MemoryRequest: req, Approve: approve})
	if err != nil {
		return err
	}
	return s.say(m, "request %d is %s", m.Request, m.Status)
}
