package main

import (
	"fmt"

	"github.com/irin/irin/internal/api"
)

var queueCommand = &command{
	Name:    "queue",
	Summary: "see the queues, whose steps pool hands run one at a time",
	About: "`irin submit --queue NAME` adds a step. A queue stops at a step that is returned or expired, and goes on\n" +
		"once that is extended or cancelled.",
	Sub: []*command{{
		Name:    "list",
		Summary: "list a tenant's queues",
		Example: "irin queue list",
		Flags:   pageFlags,
		Run: connected(func(s *session) error {
			return queueColumns.printPages(s, func(page api.Page) (api.List[api.Queue], error) {
				return api.ListQueues.Do(s.Ctx, s.ops, api.QueueRequest{Scope: s.scope(), Page: page})
			})
		}),
	}, {
		Name:    "show",
		Args:    "NAME",
		Summary: "list a queue's steps, in order",
		Example: "irin queue show nightly",
		Flags:   pageFlags,
		Run: connected(func(s *session) error {
			return rowColumns.printPages(s, func(page api.Page) (api.List[api.Row], error) {
				found, err := api.ShowQueue.Do(s.Ctx, s.ops, api.QueueRequest{Scope: s.scope(), Page: page, Name: s.Arg(0)})
				if q := found.Queue; err == nil && !s.On("json") {
					s.Printf("%s is %s in the lane %s; %d of %d steps are final", q.Name, q.State, q.Lane, q.Done, q.Steps)
				}
				return found.Steps, err
			})
		}),
	}},
}

var queueColumns = columns[api.Queue]{"QUEUE,LANE,STATE,STEPS,AT", func(q api.Queue) []string {
	head := "-"
	if q.Head != nil {
		head = q.Head.String()
	}
	return []string{q.Name, string(q.Lane), q.State, fmt.Sprintf("%d of %d", q.Done, q.Steps), head}
}}
