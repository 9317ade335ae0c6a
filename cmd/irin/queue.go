package main

import (
	"fmt"

	"github.com/irin/irin/client"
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
			return queueColumns.printPages(s, func(page client.Page) (client.List[client.Queue], error) {
				return client.ListQueues.Do(s.Ctx, s.ops, client.QueueRequest{Scope: s.scope(), Page: page})
			})
		}),
	}, {
		Name:    "show",
		Args:    "NAME",
		Summary: "list a queue's steps, in order",
		Example: "irin queue show nightly",
		Flags:   pageFlags,
		Run: connected(func(s *session) error {
			return rowColumns.printPages(s, func(page client.Page) (client.List[client.Row], error) {
				found, err := client.ShowQueue.Do(s.Ctx, s.ops, client.QueueRequest{Scope: s.scope(), Page: page, Name: s.Arg(0)})
				if q := found.Queue; err == nil && !s.On("json") {
					s.Printf("%s is %s in the lane %s; %d of %d steps are final", q.Name, q.State, q.Lane, q.Done, q.Steps)
				}
				return found.Steps, err
			})
		}),
	}},
}

var queueColumns = columns[client.Queue]{"QUEUE,LANE,STATE,STEPS,AT", func(q client.Queue) []string {
	head := "-"
	if q.Head != nil {
		head = q.Head.String()
	}
	return []string{q.Name, string(q.Lane), q.State, fmt.Sprintf("%d of %d", q.Done, q.Steps), head}
}}
