package main

import (
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/cli/cmdline"
)

var listCommand = &command{
	Name:    "list",
	Summary: "list a tenant's directives, newest first",
	Example: "irin outbox list --status returned",
	Flags: append([]flag{
		{
			Name: "status", Kind: cmdline.Names,
			Usage: "only this `STATUS`: staged, claimed, acked, returned, dismissed, expired or cancelled",
		},
		{Name: "topic", Usage: "only this `TOPIC`"},
	}, pageFlags...),
	Run: connected(func(s *session) error {
		req := client.ListRequest{Scope: s.scope(), Topic: s.String("topic")}
		for _, status := range s.List("status") {
			req.Statuses = append(req.Statuses, client.Status(status))
		}
		return rowColumns.printPages(s, func(page client.Page) (client.List[client.Row], error) {
			req.Page = page
			return client.ListDirectives.Do(s.Ctx, s.ops, req)
		})
	}),
}
