package irin

import (
	"cmp"
	"fmt"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

var outboxCommand = &command{
	Use:     "outbox",
	Summary: "list, claim, deliver and manage directives",
	Sub: []*command{
		listCommand, showCommand, waitCommand, resultCommand,
		claimCommand, heartbeatCommand, ackCommand, nackCommand, cancelCommand, extendCommand,
	},
}

var (
	waitTimeoutFlag = &cmdline.Duration{Name: "timeout", Usage: "give up after `D`; else wait for ever"}
	reasonFlag      = &cmdline.String{Name: "reason", Usage: "`WHY`, for the record"}
	addAttemptsFlag = &cmdline.Number{Name: "attempts", Usage: "allow `+N` more claims"}
	addBudgetFlag   = &cmdline.Number{Name: "budget", Usage: "add `+N` to the budget"}
	addCeilingFlag  = &cmdline.Duration{Name: "ceiling", Usage: "add `+D` to the ceiling, leaving at most 30m of it"}
	addSilenceFlag  = &cmdline.Duration{Name: "silence", Usage: "add `+D` to the silence allowed"}
	addTTLFlag      = &cmdline.Duration{Name: "ttl", Usage: "postpone the expiry by `+D`, from now if it has passed"}
)

var showCommand = &command{
	Use:     "show [ID]",
	Summary: "show one directive",
	About:   "ID may be cut to a unique prefix, or come from IRIN_ID.",
	Example: "irin outbox show 3f9c",
	Run: connected(func(s *session) error {
		entry, err := s.entry(client.ShowRequest{History: true})
		if err != nil {
			return err
		}
		return s.showEntry(entry)
	}),
}

// entry reads the directive that the command names, with whatever more req asks for.
func (s *session) entry(req client.ShowRequest) (_ client.Entry, err error) {
	if req.Target, err = s.workTarget(); err != nil {
		return client.Entry{}, err
	}
	req.Handle = s.shownHandle(req.ID)
	return client.Show.Do(s.Ctx, s.conn, req)
}

var resultCommand = &command{
	Use:     "result [ID]",
	Summary: "print the report of finished work, exactly as it was delivered",
	About:   "On a terminal, control characters are escaped. With --json it prints the account.",
	Example: "irin outbox wait 3f9c && irin outbox result 3f9c > report.txt",
	Run: connected(func(s *session) error {
		entry, err := s.entry(client.ShowRequest{})
		switch row := &entry.Row; {
		case err != nil:
			return err
		case row.Status != client.Acked:
			return fault.Errorf(fault.NotActionable, "directive %s is %s, so it has no accepted report", row.ID, row.Status)
		case row.Account.ReportFile != nil && !s.WantsJSON():
			return s.printEvidence(row.ID.String(), *row.Account.ReportFile, 0)
		default:
			return s.showText(row.Account, row.Account.Report)
		}
	}),
}

var waitCommand = &command{
	Use:     "wait ID...",
	Summary: "wait for directives to finish",
	About:   "The exit status is 0 if all are acked, 7 if any ended otherwise, and 4 on a timeout.",
	Example: "irin outbox wait 3f9c --timeout 10m",
	Flags:   []flag{waitTimeoutFlag},
	Run:     connected(runWait),
}

// longPoll is how long one request waits before it is made again.
const longPoll = client.MaxWait

func runWait(s *session) error {
	deadline := time.Now().Add(waitTimeoutFlag.Value())
	entries := make([]client.Entry, len(s.Args))
	look := func(i int, wait time.Duration) (err error) {
		target := client.Target{Scope: s.scope(), ID: s.Args[i]}
		entries[i], err = client.Show.Do(s.Ctx, s.conn, client.ShowRequest{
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
			if waitTimeoutFlag.IsSet() {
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
	return cmp.Or(rowColumns.print(s, rows), failure)
}

var cancelCommand = &command{
	Use:     "cancel ID",
	Summary: "withdraw a directive permanently, and stop its run",
	Example: `irin outbox cancel 3f9c --reason "wrong host"`,
	Flags:   []flag{reasonFlag},
	Run: connected(func(s *session) error {
		return s.showChange(client.Cancel.Do(s.Ctx, s.conn, client.CancelRequest{Target: s.target(), Reason: reasonFlag.Value()}))
	}),
}

var extendCommand = &command{
	Use:     "extend ID",
	Summary: "raise a directive's limits, and requeue it if it was returned or expired",
	About:   "This is how to retry a directive. It starts no worker: that takes `irin run` or `irin pool`.",
	Example: "irin outbox extend 3f9c --attempts +2 --ceiling +10m",
	Guesses: []string{"retry", "requeue", "rerun"},
	Flags:   []flag{addAttemptsFlag, addBudgetFlag, addCeilingFlag, addSilenceFlag, addTTLFlag},
	Hints: hints{
		fault.NotActionable: "`irin outbox show ID` says where it stands. Add to every limit that is used up, in one command.",
		fault.OutOfRange:    "Add to a limit within its range, as in --attempts +1. `irin inbox` has the whole command for each returned directive.",
	},
	Run: connected(func(s *session) error {
		return s.showChange(client.Extend.Do(s.Ctx, s.conn, client.ExtendRequest{Target: s.target(), Extension: record.Extension{
			Attempts: addAttemptsFlag.Value(), Budget: addBudgetFlag.Value(),
			CeilingMS: addCeilingFlag.Value().Milliseconds(), SilenceMS: addSilenceFlag.Value().Milliseconds(), TTLMS: addTTLFlag.Value().Milliseconds(),
		}}))
	}),
}

var queueCommand = &command{
	Use:     "queue",
	Summary: "see the queues, whose directives run one at a time and in order",
	About: "`irin submit --queue NAME` adds a step. A queue stops at a step that is returned or expired, and goes on\n" +
		"once that is extended or cancelled.",
	Sub: []*command{{
		Use:     "list",
		Summary: "list a tenant's queues",
		Flags:   pageFlags,
		Run: queueColumns.paged(func(s *session, page client.Page) (client.List[client.Queue], error) {
			return client.ListQueues.Do(s.Ctx, s.conn, client.QueueRequest{Scope: s.scope(), Page: page})
		}),
	}, {
		Use:     "show NAME",
		Summary: "list a queue's steps, in order",
		Example: "irin queue show nightly",
		Flags:   pageFlags,
		Run: rowColumns.paged(func(s *session, page client.Page) (client.List[client.Row], error) {
			found, err := client.ShowQueue.Do(s.Ctx, s.conn, client.QueueRequest{Scope: s.scope(), Page: page, Name: s.Arg(0)})
			if q := found.Queue; err == nil && !s.WantsJSON() {
				s.Printf("%s is %s in the lane %s; %d of %d steps are final", q.Name, q.State, q.Lane, q.Done, q.Steps)
			}
			return found.Steps, err
		}),
	}},
}

var queueColumns = columns[client.Queue]{"QUEUE,LANE,STATE,STEPS,AT", func(q client.Queue) []string {
	head := "-"
	if q.Head != nil {
		head = shortID(*q.Head)
	}
	return []string{q.Name, string(q.Lane), q.State, fmt.Sprintf("%d of %d", q.Done, q.Steps), head}
}}
