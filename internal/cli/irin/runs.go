package irin

import (
	"bytes"
	"io"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/workspace"
	"github.com/irin/irin/internal/report"
	"github.com/irin/irin/internal/rules/record"
)

var (
	attemptFlag   = &cmdline.Number{Name: "attempt", Positive: true, Usage: "the `N`th run; else the last"}
	followLogFlag = &cmdline.Switch{Name: "follow", Usage: "wait for the run to start, and print until it ends"}
)

var runsCommand = &command{
	Use:     "runs",
	Summary: "see who worked on what, for how long, and how it ended",
	Sub: []*command{runsListCommand, {
		Use:     "show ID",
		Summary: "show one run of a directive",
		Example: "irin runs show 3f9c --attempt 1",
		Flags:   []flag{attemptFlag},
		Run:     connected(runRunsShow),
	}, runLogCommand, runNetCommand, artifactCommand},
}

func (s *session) runRequest() client.RunRequest {
	return client.RunRequest{Target: s.target(), Handle: s.shownHandle(s.Arg(0)), Attempt: attemptFlag.Value()}
}

func runRunsShow(s *session) error {
	r, err := client.ShowRun.Do(s.Ctx, s.conn, s.runRequest())
	if err != nil {
		return err
	}
	return s.show(&r, func(f *text.Fields) {
		f.Add("id", "%s", r.ID)
		f.Add("attempt", "%d", r.Attempt)
		f.Add("run", "%s", summarizeRun(&r.Run))
		f.Add("reason", "%s", r.Reason)
		describeHand(f, r.Hand, r.HandVouchedBy)
		report.DescribeRun(f, &r.Run, s.arguments(&r))
		f.Add("opened", "%s", text.Time(r.OpenedAtMS))
		if r.ClosedAtMS != nil {
			f.Add("closed", "%s", text.Time(*r.ClosedAtMS))
		}
		switch {
		case r.Accepted > 0 && r.Metered:
			f.Add("spent", "%d of %d %s accepted, as irin metered it", r.Spent, r.Accepted, r.BudgetUnit)
		case r.Accepted > 0:
			f.Add("spent", "%d of %d accepted", r.Spent, r.Accepted)
		case r.Spent > 0:
			f.Add("spent", "%d", r.Spent)
		}
		describeOutput(f, r.Output)
		describeVerdicts(f, &r.Run)
		describeAccount(f, r.Account, &r.Run, delivered(&r.Run))
		describeDropped(f, r.Dropped)
	})
}

// arguments returns those of a run's program. If they cannot be read it returns nil, and their hash is shown.
func (s *session) arguments(run *client.RunRow) (args []string) {
	const most = 4 << 20 // more than a kernel passes to a program
	if run.Grant == nil || run.Grant.Args == nil || run.Grant.Args.Size > most {
		return nil
	}
	content, err := s.openEvidence(run.ID.String(), *run.Grant.Args)
	if err != nil {
		s.Notef("the arguments cannot be shown: %v", err)
		return nil
	}
	defer content.Close()
	if json.UnmarshalRead(content, &args) != nil || len(args) == 0 {
		return nil
	}
	return args
}

var runLogCommand = &command{
	Use:     "log ID",
	Summary: "print the output of a command that irin ran",
	Example: "irin runs log 3f9c --follow",
	Flags:   []flag{attemptFlag, followLogFlag},
	Run:     connected(runRunLog),
}

const (
	followEvery = 100 * time.Millisecond
	// A run that others closed gets its output a moment later, once its hand has been stopped.
	outputLag = time.Second
)

func runRunLog(s *session) error {
	if followLogFlag.Value() {
		if err := s.awaitRun(max(1, attemptFlag.Value())); err != nil {
			return err
		}
	}
	req := client.ReadLogRequest{RunRequest: s.runRequest()}
	for lag := outputLag; ; {
		log, err := client.ReadLog.Do(s.Ctx, s.conn, req)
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
		case !followLogFlag.Value() || cause != nil && (lag <= 0 || cause.Outcome() != "stopped"):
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
		entry, err := client.Show.Do(s.Ctx, s.conn, req)
		if err != nil || entry.Row.Attempts >= attempt || !entry.Row.Status.Active() || chainFlag.IsSet() {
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

var artifactCommand = &command{
	Use:     "artifact ID NAME",
	Summary: "print a run's patch or another artifact, checked against its hash",
	About:   "A run with --workspace has the artifact changes.patch, even if it failed. `git apply --3way` merges overlapping patches.",
	Example: `irin runs artifact 3f9c changes.patch | git apply
irin runs artifact 3f9c findings.csv > findings.csv`,
	Guesses: []string{"patch", "diff", "apply"},
	Flags:   []flag{attemptFlag},
	Run: connected(func(s *session) error {
		run, err := client.ShowRun.Do(s.Ctx, s.conn, s.runRequest())
		artifact := findArtifact(run.Artifacts, s.Arg(1))
		if artifact == nil && !attemptFlag.IsSet() && (err == nil || fault.Is(err, fault.NotFound)) {
			if id, file := s.deliveredArtifact(s.Arg(1)); file != nil {
				return s.printEvidence(id, *file, 0)
			}
		}
		if err != nil {
			return err
		}
		if artifact == nil {
			return fault.Errorf(fault.NotFound, "attempt %d has no artifact %+.80q", run.Attempt, s.Arg(1)).
				WithHint("`irin runs show ID` lists them.")
		}
		if artifact.Name == workspace.PatchName {
			s.warnOfPatch(&run.Run, artifact)
		}
		return s.printEvidence(run.ID.String(), artifact.File, 0)
	}),
}

// deliveredArtifact finds an artifact in the account that was accepted. What the operator delivers is in no run.
func (s *session) deliveredArtifact(name string) (id string, _ *record.File) {
	entry, err := client.Show.Do(s.Ctx, s.conn, client.ShowRequest{Target: s.target()})
	if row := entry.Row; err == nil && row.Status == client.Acked && row.Account != nil {
		if artifact := findArtifact(row.Account.Artifacts, name); artifact != nil {
			return row.ID.String(), &artifact.File
		}
	}
	return "", nil
}

func (s *session) openEvidence(id string, file record.File) (io.ReadCloser, error) {
	return client.GetEvidence.Do(s.Ctx, s.conn, client.Download{
		Target: client.Target{Scope: s.scope(), ID: id}, Handle: s.shownHandle(id), File: file,
	})
}

func (s *session) printEvidence(id string, file record.File, from int64) error {
	content, err := s.openEvidence(id, file)
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := io.CopyN(io.Discard, content, min(from, file.Size)); err != nil {
		return err
	}
	return s.raw(content)
}
