package main

import (
	"bytes"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
)

var runLogCommand = &command{
	Name:    "log",
	Args:    "ID",
	Summary: "print what a pool hand printed",
	Example: "irin runs log 3f9c --follow",
	Flags: []flag{
		attemptFlag, {Name: "follow", Kind: cmdline.Switch, Usage: "wait for the run to start, and print until it ends"},
	},
	Run: connected(runRunLog),
}

const (
	followEvery = 100 * time.Millisecond
	// A run that others closed gets its output a moment later, once its hand has been stopped.
	outputLag = time.Second
)

func runRunLog(s *session) error {
	if err := s.positive("attempt"); err != nil {
		return err
	}
	if s.On("follow") {
		if err := s.awaitRun(max(1, s.Number("attempt"))); err != nil {
			return err
		}
	}
	req := client.ReadLogRequest{RunRequest: s.runRequest()}
	for lag := outputLag; ; {
		log, err := client.ReadLog.Do(s.Ctx, s.ops, req)
		if err != nil {
			return err
		}
		req.Attempt = log.Run.Attempt
		switch cause := log.Run.EndCause; {
		case log.Run.Output != nil:
			return s.printOutput(log.Run, req.Offset)
		case len(log.Data) > 0:
			req.Offset += int64(len(log.Data))
			err = s.raw(bytes.NewReader(log.Data))
		case !s.On("follow") || cause != nil && (lag <= 0 || cause.Outcome() != "stopped"):
			return nil
		default:
			err = s.Out.Flush()
			if cause != nil {
				lag -= followEvery
			}
			time.Sleep(followEvery)
		}
		if err != nil {
			return err
		}
	}
}

// awaitRun waits until a directive has had so many attempts, or never will.
func (s *session) awaitRun(attempt int64) error {
	req := client.ShowRequest{Target: s.target(), Handle: s.shownHandle(s.Arg(0)), WaitMS: longPoll.Milliseconds()}
	for {
		entry, err := client.Show.Do(s.Ctx, s.ops, req)
		if err != nil || entry.Row.Attempts >= attempt || !entry.Row.Status.Active() || s.Given("chain") {
			return err
		}
		req.AfterSeq = entry.LastSeq
	}
}

func (s *session) printOutput(run client.RunRow, from int64) (err error) {
	if run.Output.Log != nil {
		err = s.printEvidence(run.ID.String(), *run.Output.Log, from)
	}
	if run.Output.Cut > 0 {
		s.Notef("the output is cut: %s of it were not kept", text.Count(run.Output.Cut, "byte"))
	}
	return err
}
