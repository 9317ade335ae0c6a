package irin

import (
	"os"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/hand/supervisor"
)

// What to do in a run, where making a store would be of no use.
const (
	poolHint = "In a run, only `irin hand` reaches the store, and only while IRIN_HANDLE is unset. The job is in $IRIN_JOB. " +
		"To deliver, print the report and exit with 0."
	cutOffHint = "In a run, only `irin hand` reaches the store, and it needs IRIN_HAND, which did not reach this process. A check never has it."
	claimHint  = "The claim in IRIN_HANDLE is another store's. Name that with --dir or IRIN_DIR, or its server with --server or IRIN_SERVER."
)

// hintInPool returns what does work under `irin run`, or "" if this process is not under it.
func hintInPool() string {
	switch {
	case os.Getenv(supervisor.MailboxVariable) != "":
		return poolHint
	case os.Getenv("IRIN_ID") != "" && os.Getenv("IRIN_JOB") != "":
		return cutOffHint
	}
	return ""
}

// hintInRun is [hintInPool] for a free hand too, whose store is missing.
func hintInRun() string {
	if hint := hintInPool(); hint != "" || handleFlag.Value() == "" {
		return hint
	}
	return claimHint
}

// noteNextSteps says what to type after a claim. The handle is secret, so it is not repeated where stderr may be logged.
func (s *session) noteNextSteps(claimed []client.Entry) {
	row, irin := &claimed[0].Row, forThisStore("irin")
	id, handle, from := shortID(row.ID), "HANDLE", "  # the handle above"
	switch {
	case len(claimed) > 1:
		id, from = "ID", "  # of each in turn"
	case cmdline.ToTerminal() && cmdline.IsTerminal(os.Stderr):
		handle, from = text.ShellWord(row.WorkerProvenance.OpaqueHandle), ""
	}
	s.Notef("Next, before the lease ends at %s:", text.Time(row.Run.LeaseUntilMS))
	s.Notef("  export IRIN_ID=%s IRIN_HANDLE=%s%s", id, handle, from)
	s.Notef("  %s outbox ack --report TEXT   # to deliver", irin)
	s.Notef("  %s outbox nack --reason TEXT  # to give it back", irin)
	s.Notef("  %s outbox heartbeat           # for more time", irin)
	s.Notef("`eval \"$(irin claim --export)\"` claims and exports in one step.")
}
