package main

import (
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
)

var showCommand = &command{
	Name:    "show",
	Args:    "[ID]",
	Summary: "show one directive",
	About:   "ID may be cut to a unique prefix, or come from IRIN_ID.",
	Example: "irin outbox show 3f9c",
	Run: connected(func(s *session) error {
		entry, err := s.entry()
		if err != nil {
			return err
		}
		return s.showEntry(entry)
	}),
}

func (s *session) entry() (client.Entry, error) {
	target, err := s.workTarget()
	if err != nil {
		return client.Entry{}, err
	}
	return client.Show.Do(s.Ctx, s.ops, client.ShowRequest{Target: target, Handle: s.shownHandle(target.ID)})
}

var resultCommand = &command{
	Name:    "result",
	Args:    "[ID]",
	Summary: "print the accepted report, raw",
	About:   "On a terminal, control characters are escaped. With --json it prints the account.",
	Example: "irin outbox wait 3f9c && irin outbox result 3f9c > report.txt",
	Run:     connected(runResult),
}

func runResult(s *session) error {
	entry, err := s.entry()
	switch row := &entry.Row; {
	case err != nil:
		return err
	case row.Status != client.Acked:
		return fault.Errorf(fault.NotActionable, "directive %s is %s, so it has no accepted report", row.ID, row.Status)
	case s.On("json"):
		return s.JSON(row.Account)
	case row.Account.ReportFile != nil:
		return s.printEvidence(row.ID.String(), *row.Account.ReportFile, 0)
	default:
		return s.raw(strings.NewReader(row.Account.Report))
	}
}
