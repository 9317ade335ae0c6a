package main

import (
	"strconv"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/rules/record"
)

var attemptFlag = flag{Name: "attempt", Kind: cmdline.Number, Usage: "the `N`th run; else the last"}

var runsCommand = &command{
	Name:    "runs",
	Summary: "see who worked on what, for how long, and how it ended",
	Sub: []*command{{
		Name:    "list",
		Summary: "list a tenant's runs, newest first",
		Example: "irin runs list",
		Flags:   pageFlags,
		Run: connected(func(s *session) error {
			return runColumns.printPages(s, func(page client.Page) (client.List[client.RunRow], error) {
				return client.ListRuns.Do(s.Ctx, s.ops, client.RunsRequest{Scope: s.scope(), Page: page})
			})
		}),
	}, {
		Name:    "show",
		Args:    "ID",
		Summary: "show one run of a directive",
		Example: "irin runs show 3f9c --attempt 1",
		Flags:   []flag{attemptFlag},
		Run:     connected(runRunsShow),
	}, runLogCommand, artifactCommand},
}

var runColumns = columns[client.RunRow]{"ID,ATTEMPT,WORKER,OPENED,DURATION,OUTCOME,END CAUSE", func(r client.RunRow) []string {
	return []string{
		r.ID.String(), strconv.FormatInt(r.Attempt, 10), text.Clip(r.Worker, 30), text.Time(r.OpenedAtMS),
		text.Duration(r.DurationMS), orDash(r.Outcome), orDash(r.EndCause),
	}
}}

func (s *session) run() (client.RunRow, error) {
	if err := s.positive("attempt"); err != nil {
		return client.RunRow{}, err
	}
	return client.ShowRun.Do(s.Ctx, s.ops, s.runRequest())
}

func (s *session) runRequest() client.RunRequest {
	return client.RunRequest{Target: s.target(), Handle: s.shownHandle(s.Arg(0)), Attempt: s.Number("attempt")}
}

func runRunsShow(s *session) error {
	r, err := s.run()
	if err != nil {
		return err
	}
	return s.show(&r, func(f *text.Fields) {
		f.Add("id", "%s", r.ID)
		f.Add("attempt", "%d", r.Attempt)
		f.Add("run", "%s", summarizeRun(&r.Run))
		f.Add("reason", "%s", r.Reason)
		describeHand(f, r.Hand, r.HandVouchedBy)
		f.Add("opened", "%s", text.Time(r.OpenedAtMS))
		if r.ClosedAtMS != nil {
			f.Add("closed", "%s", text.Time(*r.ClosedAtMS))
		}
		if r.Accepted > 0 {
			f.Add("spent", "%d of %d accepted", r.Spent, r.Accepted)
		} else if r.Spent > 0 {
			f.Add("spent", "%d", r.Spent)
		}
		describeOutput(f, r.Output)
		describeVerdict(f, r.Gate)
		describeAccount(f, r.Account, &r.Run, r.EndCause != nil && *r.EndCause == record.Delivered)
	})
}
