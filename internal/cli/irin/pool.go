package irin

import (
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/supervisor"
)

var drainFlag = &cmdline.Switch{Name: "drain", Usage: "end when nothing is left to try; exit 7 if any went undelivered"}

var poolCommand = &command{
	Use:     "pool [-- CMD]",
	Summary: "keep claiming directives, and run a command on each",
	About: `It is ` + "`irin run`" + ` in a loop, with a fresh process for each directive and as many at once as the lanes
have slots. Since it starts work with nobody watching, it is off unless WATCH_WORKER_ENABLED is 1 or true.`,
	Example: `WATCH_WORKER_ENABLED=1 irin pool --drain -- ./job.sh
WATCH_WORKER_ENABLED=1 irin pool --drain --agent claude --workspace --check 'go test ./...'`,
	Flags: append(slices.Clip(runnerFlags), drainFlag),
	Run:   standalone(runPool),
}

func runPool(s *session) error {
	if !guard.Enabled(os.Getenv("WATCH_WORKER_ENABLED")) {
		return fault.Errorf(fault.GateClosed, "the pool is off").
			WithHint("Set WATCH_WORKER_ENABLED=1, or take one directive with `irin run`.")
	}
	if err := s.connect(); err != nil {
		return err
	}
	runner, err := s.runner("")
	if err != nil {
		return err
	}
	var printing sync.Mutex
	runner.Note = func(format string, args ...any) {
		printing.Lock()
		defer printing.Unlock()
		s.Notef(format, args...)
	}
	pool := supervisor.Pool{Runner: runner, Drain: drainFlag.Value(), Report: func(o supervisor.Outcome, err error) {
		printing.Lock()
		defer printing.Unlock()
		s.warnOf(o)
		if o.Row.Run != nil {
			_ = s.showOutcome(o)
			_ = s.Out.Flush()
		}
		if run := o.Row.Run; run != nil && run.Reason != "" && !s.WantsJSON() {
			s.Notef("%s: %s", o.Row.ID, strings.TrimSuffix(run.Reason+"; "+o.Hint, "; "))
		}
		if client.Temporary(err) {
			s.Report(fault.Classify(err).WithHint("The pool goes on."))
		}
	}}
	ctx := s.Interruptible()
	undelivered, err := pool.Run(ctx)
	if err == nil && ctx.Err() == nil && !s.WantsJSON() {
		s.noteLeftOver(runner.Claim)
	}
	switch {
	case err != nil:
		return err
	case undelivered > 0:
		return fault.Errorf(fault.Undelivered, "%s went undelivered", text.Count(undelivered, "directive")).
			WithHint("`%s` lists those that were returned, each with the command that retries it.", forThisStore("irin inbox"))
	case pool.Drain && ctx.Err() != nil:
		return fault.Errorf(fault.Undelivered, "the pool was interrupted before it was drained")
	}
	return nil
}

// noteLeftOver keeps a drained pool from looking as if all work were done. A token that may not list gets no note.
func (s *session) noteLeftOver(claim client.ClaimRequest) {
	if claim.Lane != "" {
		return
	}
	staged, err := client.ListDirectives.Do(s.Ctx, s.conn, client.ListRequest{
		Scope: claim.Scope, Page: client.Page{Limit: 1}, Statuses: []client.Status{client.Staged}, Topic: claim.Topic,
	})
	if err == nil && len(staged.Items) > 0 {
		s.Notef("work is left that is passed over, held up in a queue, or put off, as by the daily cap; `%s` lists it",
			forThisStore("irin outbox list --status staged"))
	}
}
