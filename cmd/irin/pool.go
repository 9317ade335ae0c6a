package main

import (
	"os"
	"slices"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/retry"
	"github.com/irin/irin/internal/hand/supervisor"
)

var poolCommand = &command{
	Name:    "pool",
	Args:    "-- CMD",
	Summary: "keep running a command, one fresh process for each directive",
	About: `It is ` + "`irin run`" + ` in a loop, with as many hands at once as the lanes have slots. It is a development
path, and is off unless WATCH_WORKER_ENABLED is 1 or true.`,
	Example: "WATCH_WORKER_ENABLED=1 irin pool --drain -- ./job.sh",
	Flags: append(slices.Clip(runnerFlags),
		flag{Name: "drain", Kind: cmdline.Switch, Usage: "end when nothing is left to try; exit 7 if any went undelivered"}),
	Run: alone(runPool),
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
	pool := supervisor.Pool{Runner: runner, Drain: s.On("drain"), Report: func(o supervisor.Outcome, err error) {
		s.warnOf(o)
		if o.Row.Run != nil {
			_ = s.showOutcome(o)
			_ = s.Out.Flush()
		}
		if retry.Passing(err) {
			s.Report(fault.Classify(err).WithHint("The pool goes on."))
		}
	}}
	ctx := s.Interruptible()
	switch undelivered, err := pool.Run(ctx); {
	case err != nil:
		return err
	case undelivered > 0:
		return fault.Errorf(fault.Undelivered, "%s went undelivered", text.Count(undelivered, "directive"))
	case pool.Drain && ctx.Err() != nil:
		return fault.Errorf(fault.Undelivered, "the pool was interrupted before it was drained")
	}
	return nil
}
