package main

import (
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
)

var waitCommand = &command{
	Name:    "wait",
	Args:    "ID...",
	Summary: "wait until directives are no longer staged or claimed",
	About:   "The exit status is 0 if all are acked, 7 if any ended otherwise, and 4 on a timeout.",
	Example: "irin outbox wait 3f9c --timeout 10m",
	Flags:   []flag{{Name: "timeout", Kind: cmdline.Duration, Usage: "give up after `D`; else wait for ever"}},
	Run:     connected(runWait),
}

// longPoll is how long one request waits before it is made again.
const longPoll = client.MaxWait

func runWait(s *session) error {
	deadline := time.Now().Add(s.Duration("timeout"))
	entries := make([]client.Entry, len(s.Args))
	look := func(i int, wait time.Duration) (err error) {
		target := client.Target{Scope: s.scope(), ID: s.Args[i]}
		entries[i], err = client.Show.Do(s.Ctx, s.ops, client.ShowRequest{
			Target: target, AfterSeq: entries[i].LastSeq, WaitMS: wait.Milliseconds(),
		})
		// A prefix that is unique now may not stay so.
		s.Args[i] = entries[i].Row.ID.String()
		return err
	}
	// All are looked up first, so that a wrong ID fails at once.
	for i := range entries {
		if err := look(i, 0); err != nil {
			return err
		}
	}
	for i := range entries {
		for more := true; more && entries[i].Row.Status.Active(); {
			wait := longPoll
			if s.Given("timeout") {
				wait = min(wait, time.Until(deadline))
			}
			if err := look(i, wait); err != nil {
				return err
			}
			more = wait > 0
		}
	}
	return s.concludeWait(entries)
}

func (s *session) concludeWait(entries []client.Entry) error {
	var failure error
	rows := make([]client.Row, len(entries))
	for i, entry := range entries {
		rows[i] = entry.Row
		if rows[i].Status.Active() {
			failure = fault.Errorf(fault.Timeout, "directive %s is still %s", rows[i].ID, rows[i].Status)
		} else if rows[i].Status != client.Acked && failure == nil {
			failure = fault.Errorf(fault.Undelivered, "directive %s is %s", rows[i].ID, rows[i].Status)
		}
	}
	if err := rowColumns.print(s, rows); err != nil {
		return err
	}
	return failure
}
